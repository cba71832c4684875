"""Shows progress on stderr: one line that is rewritten on a terminal, and plain lines elsewhere."""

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
            print(CLEAR_LINE + line, end="", file=sys.stderr, flush=True)
        else:
            print(text, file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
