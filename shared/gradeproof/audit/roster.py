"""The tasks of one run of `probe` or `verify`, and their results so far, some of them from the cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gradeproof.audit.choices import Choices
from gradeproof.audit.waivers import Waivers
from gradeproof.cache.store import Store
from gradeproof.cache.task_results import TaskResults
from gradeproof.formats import name_of
from gradeproof.formats.contents import Contents, contents_of
from gradeproof.model.inputs import Inputs
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import Setup
from gradeproof.runs.folder import RunFolder
from gradeproof.runs.options import this_program
from gradeproof.util import paths
from gradeproof.util.errors import GradeproofError
from gradeproof.util.files import walk
from gradeproof.util.text import counted


class Seat(NamedTuple):
    place: Path
    name: str
    folder: str  # within the run


class Roster:
    def __init__(self, run: RunFolder, setup: Setup, standard: Waivers, choices: Choices) -> None:
        self.run, self.setup, self.standard, self.choices = run, setup, standard, choices
        self.store = Store(paths.results_cache(), choices.progress)
        asked = [choices.deep, choices.budget, sorted(choices.only), list(choices.seeds), choices.fork, choices.network]
        self._examinations = TaskResults(self.store, setup, run.path, [asked, this_program()])
        self._results: dict[Path, TaskResult | None] = {}

    def enrol(self, tasks: Sequence[Path]) -> list[Seat]:
        """Gives those that have to be examined."""
        left = []
        for place in tasks:
            seat = Seat(place, name := name_of(place), self.run.claim("tasks", name))
            self._results[place] = None  # It keeps its place in the order.
            if self.choices.cache and (result := self._recall(seat)):
                self.add(seat, result)
            else:
                left.append(seat)
        if unchanged := len(tasks) - len(left):
            self.choices.progress(f"{counted(unchanged, 'task')} unchanged, and taken from the cache")
        return left

    def add(self, seat: Seat, result: TaskResult) -> None:
        result.compact()
        self._results[seat.place] = result
        if self.choices.prune and result.environment:
            from gradeproof.images.pruning import remove_built

            remove_built(result.environment.images)

    def remember(self, seat: Seat, contents: Contents, result: TaskResult, inputs: Inputs, blobs: set[str]) -> None:
        """With no `inputs`, what the cache had is dropped."""
        if inputs is None or not contents.is_current():
            self.store.drop(self._key(seat, contents))
            return
        paths = [f"{seat.folder}/{path}" for path in walk(self.run.path / seat.folder, left_out=())]
        self._examinations.keep(self._key(seat, contents), result, inputs, [*paths, *sorted(blobs)])

    def report(self) -> ProbeReport:
        return ProbeReport(run=str(self.run.path), tasks=tuple(filter(None, self._results.values())))

    def _key(self, seat: Seat, contents: Contents) -> str:
        terms = self.standard.terms_for(seat.name, seat.place)
        return self._examinations.key(str(seat.place), seat.folder, contents.digest, terms)

    def _recall(self, seat: Seat) -> TaskResult | None:
        try:
            return self._examinations.recall(self._key(seat, contents_of(seat.place)))
        except GradeproofError:
            return None  # The examination meets it again, and reports it.
