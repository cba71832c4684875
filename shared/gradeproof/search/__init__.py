"""Mutates a task's reference, and searches for an input on which a mutant that passes the grader is wrong."""
