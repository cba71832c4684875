"""What a format tells the witness search: seed inputs, which inputs are valid, and which answers are acceptable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gradeproof.model.findings import MutantOutcome, Witness

if TYPE_CHECKING:
    from gradeproof.model.task import Candidate


# A mutant that ends like this never got as far as being wrong.
UNVIABLE = re.compile(r"\b(NameError|UnboundLocalError|SyntaxError|IndentationError|ImportError)\b")


class Source(NamedTuple):
    """A Python file of the reference. The lines before `first_line` were given to the agent."""

    path: str
    text: str
    first_line: int = 1


@dataclass(frozen=True, eq=False)
class Input:
    case: str
    value: Any  # plain Python values, which the search varies by type
    call: bool = False  # the value is a list of arguments, whose number is fixed


class Screened(NamedTuple):
    outcome: MutantOutcome
    failed: tuple[str, ...] = ()


class Refuted(NamedTuple):
    given: Input
    witness: Witness
    raised: bool = False  # a wrong answer makes a better witness than an error does


class Oracle(Protocol):
    """It lasts as long as one sandbox, in which it runs every mutant."""

    @property
    def sources(self) -> Sequence[Source]: ...

    @property
    def doubt(self) -> str | None:
        """Why a varied input can prove nothing here, if so."""

    @property
    def effort(self) -> int:
        """How many varied inputs are worth a try."""

    @property
    def most_mutants(self) -> int: ...

    def mutant(self, name: str, path: str, text: str) -> "Candidate":
        """The reference, with this text in place of that source."""

    def screen(self, mutant: "Candidate") -> Screened:
        """Grades it as far as its first failing check."""

    def recorded(self) -> list[Input]:
        """The inputs that the grader uses."""

    def drawn(self, number: int) -> list[Input]:
        """The inputs of another seed, which are valid since the grader drew them. Empty once there are enough."""

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        """Those that the task does not call invalid, and on which the reference is right."""

    def refute(self, mutant: "Candidate", inputs: Sequence[Input]) -> Refuted | None:
        """The first of these accepted inputs on which it is wrong. Running out of time is no answer."""

    def read(self, witness: Witness) -> Input: ...
