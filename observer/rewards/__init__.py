"""The program that calls a reward function inside the sandbox, with one adapter for each ecosystem.

It runs in the user's interpreter, which may be Python 3.9, so it imports only the standard library.
"""
