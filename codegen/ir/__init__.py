"""The typed representation of a Program, and the means to write and run one."""
