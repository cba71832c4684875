"""One module for each command. The public functions of the library are here."""
