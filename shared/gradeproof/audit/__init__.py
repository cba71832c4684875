"""Runs trials: grades, compares, confirms and keeps them."""
