"""Prints lines and tables. Whatever a task or a candidate wrote is shown as text, and cannot control the terminal."""

import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import typer

from gradeproof.reports.pages import PAGE, pages_in
from gradeproof.util.text import for_terminal

Cell = tuple[str, str]  # a text, and its style
VERDICT_STYLES = dict.fromkeys(("clean", "no worse", "allowed", "consistent"), "bold green")
VERDICT_STYLES["unknown"] = "bold yellow"


def _styled(text: str, style: str) -> str:
    """Apply a style such as "bold red" or "dim", if stdout is a terminal that shows colours."""
    if not style or not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    words = style.split()
    colour = next((word for word in words if word not in ("bold", "dim")), None)
    return typer.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    print(_styled(textwrap.indent(for_terminal(text), " " * indent), style))


def table(headings: Sequence[Sequence[str]], rows: Sequence[Sequence[Cell]]) -> None:
    """Print a table with text in its first and last columns, and numbers between. Each heading is a list of lines."""
    height = max(map(len, headings))
    top = zip(
        *([("", "")] * (height - len(lines)) + [(line, "bold") for line in lines] for lines in headings), strict=True
    )
    lines = [[(for_terminal(text).replace("\n", "\\n"), style) for text, style in row] for row in (*top, *rows)]
    widths = [max(len(text) for text, _ in column) for column in zip(*lines, strict=True)]
    print()
    for number, (first, *figures, last) in enumerate(lines, 1):
        cells = [(first[0].ljust(widths[0]), first[1])]
        cells += [(text.rjust(width), style) for (text, style), width in zip(figures, widths[1:], strict=False)]
        print(" " + "  ".join(_styled(*cell) for cell in (*cells, last)).rstrip())
        if number == height:
            print(" " + "─" * (sum(widths) + 2 * len(widths) - 2))
    print()


def show_run_folder(run: str) -> None:
    for name in pages_in(Path(run)):
        if name.endswith(PAGE):
            say(f"report: {run}/{name}", "dim")
    say(f"run folder: {run}", "dim")
