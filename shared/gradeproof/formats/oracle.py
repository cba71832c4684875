"""What a format provides so that its reference can be mutated, and a witness found against a surviving mutant."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from gradeproof.code.languages import Source
from gradeproof.model.findings import MutantOutcome, Witness
from gradeproof.model.task import Candidate

# A mutant that ends with one of these errors never ran far enough to give a wrong answer.
UNVIABLE = re.compile(
    r"\b(NameError|UnboundLocalError|SyntaxError|IndentationError|ImportError|ReferenceError)\b"  # Python, JavaScript
    r"|: (syntax error|unbound variable)|\bSyntax error: "  # shell
    r"|\bsyntax error at or near\b|\b(no such (column|function)|ambiguous column name|misuse of aggregate)\b"  # SQL
    r"|\.[ch]:\d+(:\d+)?: (fatal )?error: |\bundefined reference to\b"  # C
)


@dataclass(frozen=True, eq=False)
class Input:
    """One input to a candidate, taken or varied from the grader's case `case`."""

    case: str
    value: Any  # plain Python values, which the search varies by type
    call: bool = False  # the value is a list of arguments, whose number is fixed
    target: str = ""  # what gets it, if the tests run several functions or programs. Each has invariants of its own.


class Screened(NamedTuple):
    """How the grader treated a mutant, and the checks that the mutant failed."""

    outcome: MutantOutcome
    failed: tuple[str, ...] = ()


class Refuted(NamedTuple):
    """An input on which a mutant is wrong."""

    given: Input
    witness: Witness
    raised: bool = False  # a wrong answer makes a better witness than an exception does
    doubt: str | None = None  # why its other answer may be right too, which makes this a question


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
    # Whether `accepted` applies the task's own rule for valid inputs. If not, the search infers one from `recorded`.
    knows_validity: bool
    # Whether a witness must stay within the ranges and the alphabets of `recorded` to be proof. Where tests try a
    # prompt's whole range, the mutants that survive are just those that differ outside it.
    stays_within: bool

    def recorded(self) -> list[Input]:
        """Return the inputs that the grader uses."""

    def drawn(self, number: int) -> list[Input]:
        """Return more inputs that are known to be valid: another seed's, or the prompt's. Empty after the last."""

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        """Return the inputs that the task does not call invalid, and on which the reference is right."""

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        """Return the first of these accepted inputs on which the mutant is wrong. A timeout is not a wrong answer."""

    def read(self, witness: Witness) -> Input:
        """Return the input that a stored witness holds."""


class Answered(NamedTuple):
    """Calls of the reference's code, and its answers."""

    path: str
    function: str | None  # None for a program, whose last argument is its standard input
    pairs: list[tuple[Any, Any]]  # the arguments of each call, with its answer


@runtime_checkable
class ShowsAnswers(Protocol):
    def answered(self, inputs: Sequence[Input]) -> Answered | None:
        """Call the reference on inputs that have one target. Return None if it fails on any."""


@runtime_checkable
class ShowsErrors(Protocol):
    """An Oracle that can show what a candidate prints. Where a run is costly, that lets the search be guided."""

    def errors(self, candidate: Candidate, inputs: Sequence[Input]) -> dict[Input, str]:
        """Run a candidate on each input that the task does not call invalid, and return its standard error."""
