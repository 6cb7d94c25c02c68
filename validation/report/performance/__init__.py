"""The sections on how the deployed code did on the test data."""
