"""Mutants of a reference, and the search for an input on which one that survives is wrong."""
