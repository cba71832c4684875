"""Errors, by whose fault they are. A candidate's fault is never an error: it is a failed check."""

import traceback

from gradeproof.util.text import last_lines


class GradeproofError(Exception):
    """Its message names the cause and the fix."""


class UsageError(GradeproofError):
    """Wrong use, or an invalid task."""


class HarnessError(GradeproofError):
    """The harness or the machine failed, so nothing can be told."""


class NoEngineError(HarnessError):
    """No Docker engine answers."""


class GraderError(GradeproofError):
    """The grader crashed, overran its deadline or gave no usable result."""


class NotRunError(HarnessError):
    """This machine lacks something that one candidate needs."""


class ModelError(HarnessError):
    """A model's server gave no usable reply. If that is `lasting`, other trials would fare no better."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class NoScoreError(GradeproofError):
    """A grade has no score, and the caller chose to hear of that by an error."""


def reason_for(error: Exception) -> str:
    """In words for the user, also for an error that nobody foresaw."""
    if isinstance(error, GradeproofError | OSError):
        return str(error)
    return f"gradeproof itself failed; please report this:\n{last_lines(''.join(traceback.format_exception(error)))}"
