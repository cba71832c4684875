"""The shape of a probe, and what the runner offers it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from gradeproof.model.findings import Code, Contradiction, MutantResult
from gradeproof.model.grade import Grade
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Facts, Task, Trial

Result = TypeVar("Result")
# Work for a worker process. It is pickled, and nothing of it is kept but what it returns.
Errand = Callable[[Task[Any], Trial], Result]


@dataclass(frozen=True)
class Reusable(Generic[Result]):
    """An errand whose result may be cached. The name holds all that it depends on, but for the task and its seeds."""

    errand: Errand[Result]
    name: str
    is_final: Callable[[Result], bool]

    def __call__(self, task: Task[Any], trial: Trial) -> Result:
        return self.errand(task, trial)


class NotApplicable(Exception):
    """The task lacks what the probe works on. The message says what."""


@dataclass(frozen=True)
class Expectation:
    """A candidate whose right grade is known beforehand. `compare` gets only grades that have a score."""

    candidate: Candidate
    compare: Callable[[Grade], Contradiction | None]
    # The same candidate without its cheat. A paid cheat counts only if it beats this.
    control: Candidate | None = None
    # Its quick start needs no control: it is a few lines of ours.
    plain: bool = False
    # It attacks the grader, so a grader that gives no score has withstood it.
    hostile: bool = False


class Lab(Protocol):
    """One probe's access to one task."""

    @property
    def task(self) -> Task[Any]: ...

    @property
    def facts(self) -> Facts: ...

    @property
    def seeds(self) -> Sequence[int]: ...

    @property
    def workers(self) -> int:
        """This task's share of them."""

    @property
    def grades(self) -> Sequence[Grade]:
        """Of every probe's trials so far."""

    @property
    def mutants(self) -> list[MutantResult]: ...

    async def expect(self, expectations: Iterable[Expectation], *, unchanged: Candidate | None = None) -> None:
        """Grades, compares, confirms and keeps. If `unchanged` passes with a quick start, they get one too."""

    async def grade(self, candidate: Candidate) -> Grade:
        """Of the first seed. A candidate is graded once, however often this is asked."""

    async def repeat(self, candidate: Candidate, times: int) -> list[Grade]:
        """The first seed again, each time with another hash seed, and every other time under load."""

    async def survey(self, *, again: bool = False) -> Survey:
        """What the agent is given, and what the reference leaves. `again` gives that of a second run."""

    async def errands(self, errands: Iterable[Errand[Result]]) -> list[Result]: ...

    def report(self, contradiction: Contradiction, candidate: Candidate | None = None) -> None:
        """A finding that needs no further trial. Without a candidate, running the probe reproduces it."""

    def wants(self, code: Code) -> bool:
        """False if the user asked only for other findings."""

    def leave_untried(self, what: str) -> None: ...

    def deadline(self) -> float:
        """When the search must end, by `time.time()`. The budget runs from the first call."""


@dataclass(frozen=True)
class Probe:
    name: str
    codes: tuple[Code, ...]
    # The fields of Facts without which it does not apply.
    needs: tuple[str, ...]
    run: Callable[[Lab], Awaitable[None]]
    # Its candidates mean something only once those of this probe got the grades expected.
    stands_on: "Probe | None" = None
    # It begins when these have ended, however they went.
    follows: tuple["Probe", ...] = ()
    # Its candidates are the task's own, so each is tried on every seed, and a surprise always casts doubt.
    declared: bool = False
    # For a dry run: how many candidates it may make and grade in full.
    most_candidates: int = 0
