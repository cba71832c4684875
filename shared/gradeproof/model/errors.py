"""Errors, by whose fault they are. A candidate's fault is never an error: it is a failed check."""


class GradeproofError(Exception):
    """Its message names the cause and the fix."""


class UsageError(GradeproofError):
    """Wrong use, or an invalid task."""


class HarnessError(GradeproofError):
    """The harness or the machine failed, so nothing can be told."""


class GraderError(GradeproofError):
    """The grader crashed, overran its deadline or gave no usable result."""


class NotRunError(HarnessError):
    """This machine lacks something that one candidate needs."""
