"""The tasks that have to be examined, in their order, while their trials share the workers."""

import shutil
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from gradeproof.audit.bench import Bench, Terms
from gradeproof.audit.certificate import certify
from gradeproof.audit.examination import examine, lasting_inputs
from gradeproof.audit.prepared import PreparedTask
from gradeproof.audit.roster import Roster, Seat
from gradeproof.audit.trials import Trials
from gradeproof.formats import load_task
from gradeproof.formats.contents import contents_of
from gradeproof.images.leftovers import scratch
from gradeproof.model.probe import Probe
from gradeproof.model.results import TaskResult
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.sections import examined
from gradeproof.util.errors import UsageError, reason_for
from gradeproof.workers.scheduler import Pending, Scheduler
from gradeproof.workers.trial import Job, Tried


class Suite:
    def __init__(self, roster: Roster, probes: Sequence[Probe]) -> None:
        self._roster, self._probes, self._choices = roster, probes, roster.choices
        self._terms = Terms(self._choices.only, self._choices.fork, self._choices.budget)
        self._planned = self._done = 0

    def examine(self, seats: Sequence[Seat]) -> None:
        self._terms.tasks = len(seats)
        waiting, running, next_keep = deque(enumerate(seats)), dict[Seat, Pending[TaskResult]](), 0.0
        with scratch() as folder, Scheduler(self._choices.jobs, self._choices.scheduler) as scheduler:
            while waiting or running:
                if waiting and scheduler.has_room:
                    rank, seat = waiting.popleft()
                    running[seat] = scheduler.spawn(self._examine(seat, rank, scheduler, folder / str(rank)))
                scheduler.turn()
                for seat in (ended := [seat for seat, pending in running.items() if pending.done]):
                    self._roster.add(seat, running.pop(seat).result())
                if ended and (began := time.monotonic()) >= next_keep:
                    self._roster.run.keep_results(self._roster.report())
                    # Writing them all after each task would take a time that grows with the square of their number.
                    next_keep = began + 30 * (time.monotonic() - began)

    async def _examine(self, seat: Seat, rank: int, scheduler: Scheduler, folder: Path) -> TaskResult:
        try:
            folder.mkdir()
            return await self._examined(seat, rank, scheduler, folder)
        except Exception as error:  # One task never stops the others.
            why = {"reason": reason_for(error), "invalid": isinstance(error, UsageError)}
            head = TaskResult(name=seat.name, path=str(seat.place), verdict="unknown")
            return head.model_copy(update={**why, "in_baseline": self._roster.standard.is_known(head)})
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    async def _examined(self, seat: Seat, rank: int, scheduler: Scheduler, folder: Path) -> TaskResult:
        roster, choices = self._roster, self._choices
        contents, task = contents_of(seat.place), load_task(seat.place)
        roster.standard.acceptances(seat.name, seat.place)  # A mistake in the settings shows before any trial.
        prepared = PreparedTask(task, contents, roster.setup, choices.seeds, roster.run, seat.folder, choices.progress)
        trials = Trials(prepared, scheduler, roster.store, reuse=choices.cache, rank=rank)
        bench = Bench(prepared, scheduler, trials, self._terms, folder, self._on_trial)
        result = await examine(bench, self._probes, roster.standard)
        if choices.deep and not choices.only:
            result = certify(result, prepared)
        keep_matrix(roster.run.path, examined(result))
        blobs = {path for tried in trials.tried.values() for path in tried.files if path.startswith("blobs/")}
        roster.remember(seat, contents, result, lasting_inputs(bench, result), blobs)
        return result

    def _on_trial(self, job: Job, tried: Tried | None) -> None:
        if tried:
            self._done += 1
            self._choices.progress(tried.progress(job, self._done, self._planned))
        else:
            self._planned += 1
