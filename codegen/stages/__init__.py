"""Each stage of the path from the inputs to a class, as functions of the Program with their error bounds."""
