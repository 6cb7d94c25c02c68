"""The proof by Frama-C's Eva that the C has no overflow, wrap, bad index or other undefined behaviour."""
