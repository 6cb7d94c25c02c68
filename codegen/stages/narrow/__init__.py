"""Integer code for a Gaussian model whose numbers lie on a grid: tables of bytes, and no number wider than 32 bits."""
