"""A native task as a Harbor task with a separate verifier and the same grader."""
