"""Mutates the reference, and searches for a valid input on which a mutant with full marks is wrong."""
