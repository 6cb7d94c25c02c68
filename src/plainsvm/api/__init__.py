"""The public functions that join training, generated code and validation."""
