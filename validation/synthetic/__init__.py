"""The inputs and runs that a verification makes up. The same module always gets the same ones."""
