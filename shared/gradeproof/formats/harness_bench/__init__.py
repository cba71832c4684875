"""Harness-Bench's format: a workspace, graded by `score_workspace`. Its hooks and its grader run in the sandbox."""
