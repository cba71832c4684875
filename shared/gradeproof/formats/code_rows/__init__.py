"""HumanEval-style JSON Lines: one task a row, graded by the row's own `check`."""
