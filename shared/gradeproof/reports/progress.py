"""Shows progress on stderr: one line that is rewritten on a terminal, and plain lines elsewhere."""

import os
import shutil
import sys
from typing import Self

from gradeproof.util.text import for_terminal

CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __enter__(self) -> Self:
        return self

    def __call__(self, message: str) -> None:
        text = for_terminal(message)
        if sys.stderr.isatty():
            line = text.replace("\n", " ")[: shutil.get_terminal_size().columns - 1]
            _write(CLEAR_LINE + line)
        else:
            _write(text + "\n")

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            _write(CLEAR_LINE)


def _write(text: str) -> None:
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:  # Nobody reads the progress any more, which is no reason to stop the run.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
