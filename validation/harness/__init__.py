"""Building generated code with a test harness, making inputs for it, and reading its replies."""
