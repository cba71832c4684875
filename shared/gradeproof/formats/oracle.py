"""What a format provides so that its reference can be mutated, and a witness found against a surviving mutant."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from gradeproof.model.findings import MutantOutcome, Witness
from gradeproof.model.task import Candidate

# A mutant that ends with one of these errors never ran far enough to give a wrong answer.
UNVIABLE = re.compile(r"\b(NameError|UnboundLocalError|SyntaxError|IndentationError|ImportError)\b")


class Source(NamedTuple):
    """A Python file of the reference. The lines before `first_line` were given to the agent, and are not mutated."""

    path: str
    text: str
    first_line: int = 1


@dataclass(frozen=True, eq=False)
class Input:
    """One input to a candidate, taken or varied from the grader's case `case`."""

    case: str
    value: Any  # plain Python values, which the search varies by type
    call: bool = False  # the value is a list of arguments, whose number is fixed


class Screened(NamedTuple):
    """How the grader treated a mutant, and the checks that the mutant failed."""

    outcome: MutantOutcome
    failed: tuple[str, ...] = ()


class Refuted(NamedTuple):
    """An input on which a mutant is wrong."""

    given: Input
    witness: Witness
    raised: bool = False  # a wrong answer makes a better witness than an exception does


class Screen(Protocol):
    """Builds mutants of a task's reference and grades them, usually all in one sandbox."""

    sources: Sequence[Source]
    most_mutants: int
    doubt: str | None  # why no varied input can prove anything for this task, if so

    def mutant(self, name: str, path: str, text: str) -> Candidate:
        """Return the reference, with `text` in place of the source at `path`."""

    def screen(self, mutant: Candidate) -> Screened:
        """Grade a mutant, stopping at its first failed check."""


@runtime_checkable
class Oracle(Screen, Protocol):
    """A Screen that can also compare a mutant with the reference on new inputs."""

    effort: int  # how many varied inputs are worth trying

    def recorded(self) -> list[Input]:
        """Return the inputs that the grader uses."""

    def drawn(self, number: int) -> list[Input]:
        """Return the inputs of one more seed, which are valid since the grader drew them. Empty after the last."""

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        """Return the inputs that the task does not call invalid, and on which the reference is right."""

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        """Return the first of these accepted inputs on which the mutant is wrong. A timeout is not a wrong answer."""

    def read(self, witness: Witness) -> Input:
        """Return the input that a stored witness holds."""
