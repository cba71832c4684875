"""Writing what makes a trial checkable, checking it, and exporting it."""
