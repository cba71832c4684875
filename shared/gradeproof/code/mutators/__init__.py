"""Makes mutants of source code, with one mutator for each language."""

from gradeproof.code.mutators.source import Mutation, constants_of, language_of, mutants_of

__all__ = ["Mutation", "constants_of", "language_of", "mutants_of"]
