"""Source code: which language a file is in, its mutants, and the calls and programs in a text."""
