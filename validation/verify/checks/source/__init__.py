"""The checks that read the generated files, and run nothing."""
