FROM gradeproof-observer

# It can copy only TASK.md, starter/ and environment/, so the grader and the solutions stay out.
