"""Runs tasks that are graded in a container: a solution script, then a test script."""
