"""Helpers for the shapes of task, so that a grader holds only what is particular to its task."""
