"""Candidates that get a reward without the work. Each must not outscore its control."""
