"""The checks that generated files do what their model does."""
