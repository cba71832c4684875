"""Writes each trial's evidence (a journal and a manifest), checks it for `recheck`, and exports it."""
