"""gradeproof's own format: a program's folder, graded by `grader.py`."""
