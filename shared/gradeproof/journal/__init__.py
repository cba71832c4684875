"""Journals: how events are stored, and how a grader reads them."""
