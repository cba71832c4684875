"""The debug log of a run: what each trial scored, and the whole traceback of every error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradeproof.util.errors import log

DEBUG_LOG = "debug.log"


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
