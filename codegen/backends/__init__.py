"""A Program as text: the C, the Python and the firmware files."""
