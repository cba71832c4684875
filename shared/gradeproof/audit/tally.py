"""Counts a run's trials and tasks, to tell how far it has come."""

from collections import Counter
from dataclasses import dataclass, field

from gradeproof.model.setup import Advance

# A task's probes plan more trials as they go, so one whose trials have all ended so far is not yet at its end.
UNPLANNED = 10


@dataclass
class Tally:
    tasks: int = 1
    ended: int = 0  # tasks
    _planned: Counter[str] = field(default_factory=Counter)  # trials, by the folder of a task that is running
    _done: Counter[str] = field(default_factory=Counter)
    _earlier: int = 0  # the trials of the tasks that have ended

    def plan(self, task: str) -> None:
        self._planned[task] += 1

    def trial_ended(self, task: str, message: str) -> Advance:
        """Count a trial, and return the progress message for it."""
        self._done[task] += 1
        usual = self._earlier / self.ended if self.ended else 0
        running = sum(done / max(usual, self._planned[each] + UNPLANNED) for each, done in self._done.items())
        counts = f"[{self._earlier + self._done.total()}/{self._earlier + self._planned.total()}]"
        return Advance(f"{counts} {message}", (self.ended + running) / self.tasks)

    def task_ended(self, task: str) -> None:
        self.ended += 1
        self._earlier += self._done.pop(task, 0)
        self._planned.pop(task, None)
