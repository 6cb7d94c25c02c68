"""Running every possible input through the C, against the oracle."""
