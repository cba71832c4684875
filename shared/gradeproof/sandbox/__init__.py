"""Hermetic places to run a candidate. Both back ends hold the same supervisor, so they grade alike."""
