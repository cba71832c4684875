FROM gradeproof-observer

# The build context has only TASK.md, starter/ and environment/, which keeps the grader and solutions out of the image.
