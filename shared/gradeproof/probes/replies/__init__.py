"""Gives a reward function's replies what container tasks get: the cheats, the mutants and the wrong forms."""
