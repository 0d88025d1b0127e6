"""One module for each kind of input file, and one function for each dialect."""
