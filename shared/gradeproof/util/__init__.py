"""General helpers for files, text, errors, signals and statistics."""
