"""Probes: sources of candidates whose right grade is known. `registry` lists them."""
