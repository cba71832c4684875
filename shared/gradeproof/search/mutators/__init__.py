"""Makes mutants of source code, with one mutator for each language."""
