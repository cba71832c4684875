"""Data files: reading, editing and comparing them, whatever their type. Nothing here runs a trial."""
