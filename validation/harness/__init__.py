"""Building generated code with a test harness, and reading its replies."""
