"""Shows progress on stderr: on a terminal one line with a bar and the time left, and elsewhere plain lines."""

import shutil
import sys
import time
from typing import Self

from gradeproof.model.setup import Advance, Notice
from gradeproof.util.text import for_terminal

CLEAR_LINE = "\r\x1b[K"
WIDTH = 20


def bar(share: float, seconds: float) -> str:
    """Return the bar for a run that has done this share in this time."""
    left = round(seconds * (1 - share) / share)
    filled = int(WIDTH * share)
    time_left = f"{left} s" if left < 90 else f"{round(left / 60)} min"
    return f"[{'#' * filled}{'-' * (WIDTH - filled)}] {share:4.0%}, about {time_left} left"


class Progress:
    def __enter__(self) -> Self:
        self._began, self._share = time.monotonic(), 0.0
        return self

    def __call__(self, message: str) -> None:
        text = for_terminal(message)
        if not sys.stderr.isatty():
            print(text, file=sys.stderr, flush=True)
        elif isinstance(message, Notice):
            print(CLEAR_LINE + text, file=sys.stderr, flush=True)
        else:
            if isinstance(message, Advance):
                self._share = max(self._share, message.share)
            text = f"{bar(self._share, time.monotonic() - self._began)}  {text}" if self._share else text
            line = text.replace("\n", " ")[: shutil.get_terminal_size().columns - 1]
            print(CLEAR_LINE + line, end="", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
