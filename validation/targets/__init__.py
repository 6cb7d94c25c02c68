"""Compilers and machines that build and run the generated C."""
