"""The design's words as types. Nothing here starts a process."""
