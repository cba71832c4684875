"""`gradeproof doctor`: finds what this machine lacks for running sandboxes, and installs it."""
