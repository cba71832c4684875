"""The map of what a task's grader checks: each output file and field, as measured by changing it."""

from typing import Literal

from gradeproof.model.frozen import Frozen

# Loose: some other values pass, and no tolerance describes them. Partly: it is checked in some rows only.
Strictness = Literal["exact", "tolerance", "loose", "partly", "unchecked", "untried"]


class Margin(Frozen):
    """How far a number can move one way from the reference's value. The grader's limit is between the two."""

    accepted: float  # the largest move that kept full marks
    rejected: float | None  # the smallest that did not, or None if every move passed


class Tolerance(Frozen):
    value: float  # the reference's value, from which the moves were made
    below: Margin
    above: Margin
    relative: bool | None = None  # whether it grows with the value; None if no other row could tell


class FieldCheck(Frozen):
    name: str  # such as `total`, `orders[].price` or `line 2`
    check: Strictness
    detail: str = ""  # the measurement in words
    values: int = 1  # how many values of the file it stands for
    changed: int = 0  # how many of those were changed, each in a trial of its own
    tolerance: Tolerance | None = None
    stated: str | None = None  # the prompt's words on its precision, in the runs of earlier releases
    accepts: tuple[str, ...] = ()  # the other wrong forms that kept full marks
    crashes: tuple[str, ...] = ()  # the forms for which the grader gave no score


class FileCheck(Frozen):
    path: str
    round: int = 1
    type: str | None = None  # None if no codec reads it
    check: Literal["required", "optional", "unchecked", "untried"]
    detail: str = ""
    fields: tuple[FieldCheck, ...] = ()


class OutputMap(Frozen):
    budget: int  # how many changes could be tried
    tried: int
    files: tuple[FileCheck, ...]
