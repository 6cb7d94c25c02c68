"""From a window of samples to its features, given whole or sample by sample."""
