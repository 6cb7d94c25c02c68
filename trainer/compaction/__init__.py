"""A Model with few learned centres that behaves like a larger one."""
