"""Process 1 of every sandbox: starts the candidate, talks to it, holds it to its caps and clears up.

Standard library only, and few modules of it, since it starts once for every trial.
"""
