"""One module for each command. Its function `command` is a thin layer over the Python API.

Each imports the library inside that function, so that `--help` loads nothing heavy.
"""
