"""Error classes, by whose fault an error is, and the debug log that gets each error's traceback.

A candidate's fault is never an error: it is a failed check.
"""

import errno
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from gradeproof.util.text import last_lines

Cause = Literal["time limit", "missing file", "busy machine"]
DISK_FIXES = {
    errno.ENOSPC: "free some space there (`gradeproof prune` removes cached results and images)",
    errno.EDQUOT: "free some space there, or raise the quota",
    errno.EROFS: "make that folder writable",
    errno.EACCES: "give your user access to it",
}
OTHER_FOLDERS = "--out, GRADEPROOF_CACHE and TMPDIR choose the run folder, the cache and temporary files"

# Each run folder attaches a handler for its debug.log. Nothing reaches an application's own logs unless it adds one.
log = logging.getLogger("gradeproof")
log.setLevel(logging.DEBUG)
log.addHandler(logging.NullHandler())
log.propagate = False
DEBUG_LOG = "debug.log"


class GradeproofError(Exception):
    """The base class of gradeproof's errors. The message names the cause and the fix."""


class UsageError(GradeproofError):
    """The arguments are wrong, or a task is invalid."""


class HarnessError(GradeproofError):
    """gradeproof or the machine failed, so nothing can be concluded about the task."""


class NoEngineError(HarnessError):
    """No Docker engine answers."""


class MachineBusyError(HarnessError):
    """Other processes took so much of the CPUs that a trial's result may be their doing."""

    def __str__(self) -> str:
        return f"the machine was too busy: {self.args[0]}; stop other work, and run it again"


class OutOfTime(Exception):
    """Raised for a trial that was not started, since --budget was used up."""


class NotRunError(HarnessError):
    """This machine lacks something that one candidate needs."""


class GraderError(GradeproofError):
    """The grader crashed, exceeded its time limit or gave no usable result."""

    def __init__(self, message: str, *, cause: Cause | None = None) -> None:
        super().__init__(message)
        self.cause = cause


class ModelError(HarnessError):
    """A model's server gave no usable reply. If the failure is `lasting`, other trials would meet it too."""

    def __init__(self, message: str, *, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class NoScoreError(GradeproofError):
    """A grade has no score, and the caller asked for an error in that case."""


def reason_for(error: Exception) -> str:
    """Describe any error for the user, and write its whole traceback to the debug log."""
    log.debug("%s", type(error).__name__, exc_info=error)
    if isinstance(error, OSError) and error.errno in DISK_FIXES:
        path = error.filename2 or error.filename or "a file"
        return (
            f"cannot use {path}: {error.strerror}; {DISK_FIXES[error.errno]}, or use another folder ({OTHER_FOLDERS})"
        )
    if isinstance(error, GradeproofError | OSError):
        return str(error)
    tail = last_lines("".join(traceback.format_exception(error)))
    return f"gradeproof itself failed; please report this, with the run folder's debug.log:\n{tail}"


class DebugLog(logging.FileHandler):
    """Appends to a log file, which several processes may share."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, encoding="utf-8", errors="backslashreplace")
        self.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(message)s"))

    def handleError(self, record: logging.LogRecord) -> None:
        """Ignore a failed write. Whatever needed that disk reports it with the fix."""


@contextmanager
def debug_log(folder: Path) -> Iterator[None]:
    """Write gradeproof's log to debug.log in the folder, with the traceback of an error that ends the block."""
    log.addHandler(handler := DebugLog(folder / DEBUG_LOG))
    try:
        yield
    except Exception:
        log.exception("the run failed")
        raise
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
