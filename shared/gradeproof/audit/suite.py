"""The tasks of one run, examined in their order while their trials share one pool."""

import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gradeproof.audit.bench import Bench, Terms
from gradeproof.audit.certifying import certificate_for
from gradeproof.audit.examination import examine
from gradeproof.audit.options import progress_line
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.run_folder import RunFolder
from gradeproof.audit.scheduler import Pending, Scheduler
from gradeproof.audit.standard import Standard
from gradeproof.audit.trial import Job
from gradeproof.formats import load_task, name_of
from gradeproof.images.pruning import remove_built
from gradeproof.model.errors import HarnessError, UsageError, reason_for
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Probe
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import Setup


@dataclass
class Suite:
    places: list[Path]
    probes: list[Probe]
    standard: Standard
    terms: Terms
    setup: Setup
    seeds: Sequence[int]
    run: RunFolder
    progress: Callable[[str], None]
    certifies: bool
    prunes: bool
    _results: dict[Path, TaskResult] = field(default_factory=dict)
    _planned: int = 0
    _done: int = 0

    def report(self) -> ProbeReport:
        tasks = tuple(self._results[place] for place in self.places if place in self._results)
        return ProbeReport(run=str(self.run.path), tasks=tasks)

    def examine(self, scheduler: Scheduler, scratch: Path) -> None:
        waiting, running, next_keep = deque(enumerate(self.places)), dict[Path, Pending[TaskResult]](), 0.0
        while waiting or running:
            if waiting and scheduler.has_room:
                rank, place = waiting.popleft()
                running[place] = scheduler.spawn(self._examine(place, rank, scheduler, scratch / str(rank)))
            scheduler.turn()
            ended = [place for place, pending in running.items() if pending.done]
            self._results |= {place: running.pop(place).result() for place in ended}
            if ended and (began := time.monotonic()) >= next_keep:
                self.run.keep_results(self.report())
                # Writing them all after each task would take a time that grows with the square of their number.
                next_keep = began + 30 * (time.monotonic() - began)

    async def _examine(self, place: Path, rank: int, scheduler: Scheduler, scratch: Path) -> TaskResult:
        try:
            task = load_task(place)
            self.standard.acceptances(task.facts)  # A mistake in the settings shows before any trial.
            prepared = PreparedTask(task, self.setup, self.seeds, self.run, self.progress)
            scratch.mkdir()
            bench = Bench(prepared, scheduler, self.terms, rank, scratch, self._on_trial)
            result = await examine(bench, self.probes, self.standard)
            if self.certifies and (certificate := certificate_for(result, prepared.provenance)):
                prepared.keep("certificate.json", certificate)
                result = result.model_copy(update={"certificate": certificate})
            if self.prunes and prepared.environment not in self.setup.shared.values():
                with suppress(HarnessError):  # The result is worth more than the room.
                    remove_built(prepared.environment.images)
        except Exception as error:  # One task never stops the others.
            invalid = isinstance(error, UsageError)
            result = TaskResult(
                name=name_of(place), path=str(place), verdict="unknown", reason=reason_for(error), invalid=invalid
            )
        shutil.rmtree(scratch, ignore_errors=True)
        return result.model_copy(update={"in_baseline": self.standard.is_known(result)})

    def _on_trial(self, job: Job | None, grade: Grade | None) -> None:
        if job and grade:
            self._done += 1
            self.progress(progress_line(job, grade, self._done, self._planned))
        else:
            self._planned += 1
