"""Writing to the terminal. Whatever a task or a candidate wrote is shown as text, never as markup."""

import sys
import textwrap

from rich.console import Console
from rich.text import Text

from gradeproof.model.task import Environment, Image
from gradeproof.model.text import printable


def console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 240)


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    console().print(Text(textwrap.indent(printable(text), " " * indent), style), soft_wrap=True)


def number(value: float | None) -> str:
    """Only 0 and 1 themselves are shown as 0.00 and 1.00."""
    if value is None:
        return "-"
    return f"{value if value in (0, 1) else min(max(value, 0.01), 0.99):.2f}"


def image_words(image: Image) -> str:
    swapped = "".join(f", {new} standing in for {old}" for old, new in image.substituted.items())
    return f"{image.name} on {image.base} ({image.base_digest[:19]}){swapped}"


def environment_words(environment: Environment) -> str:
    if environment.image:
        return f"{environment.sandbox}, image {image_words(environment.image)}"
    return f"{environment.sandbox}, unpinned: this machine's system folders stand in for the task's image"
