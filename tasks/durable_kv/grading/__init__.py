"""The parts of this task's grader."""
