"""What is worked out from a finished Program: ranges, overflow, conditioning and operation counts."""
