import time
from dataclasses import dataclass

import pytest

from gradeproof.workers import idle_time, scheduler
from gradeproof.workers.scheduler import Scheduler

pytestmark = pytest.mark.quick


@dataclass
class Nap:
    may_sleep: bool
    owner = None

    def __call__(self):
        began = time.monotonic()
        time.sleep(1)
        return began, time.monotonic()

    def starved(self, outcome):
        return False


@pytest.mark.parametrize(
    ("jobs", "may_sleep", "idle_cores", "overlap"),
    [(None, True, 1, True), (None, True, 0.2, False), (None, False, 1, False), (1, True, 1, False)],
)
def test_only_container_trials_overlap_and_only_on_an_idle_core_with_no_jobs_given(
    monkeypatch, jobs, may_sleep, idle_cores, overlap
):
    monkeypatch.setattr(scheduler, "cores", lambda: 1)
    monkeypatch.setattr(idle_time, "_idle_seconds", lambda: time.monotonic() * idle_cores)

    async def both(pool):
        futures = [pool.submit(Nap(may_sleep), (0,)) for _ in range(2)]
        return [await future for future in futures]

    with Scheduler(jobs) as pool:
        first, second = pool.complete(both(pool))
    assert (second[0] < first[1]) == overlap
