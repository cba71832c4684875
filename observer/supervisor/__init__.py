"""The supervisor: process 1 of every sandbox. It starts the candidate, talks to it, enforces its limits and cleans up.

It uses only the standard library, and few modules of that, since it starts once for every trial.
"""
