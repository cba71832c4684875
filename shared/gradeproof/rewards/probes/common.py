"""Makes a probe of reward functions, and gives it its task and its time limit."""

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, cast

from gradeproof.audit.context import DEFAULT_SECONDS, Probe, ProbeContext
from gradeproof.formats.base import ScoresReplies
from gradeproof.model.findings import Code
from gradeproof.model.rewards import Calibration
from gradeproof.util.errors import NotRunError

if TYPE_CHECKING:
    from gradeproof.rewards.task import RewardTask

QUICK_SECONDS = 60  # how long one probe may score replies, unless the command is `verify`


def reward_probe(
    name: str,
    codes: tuple[Code, ...],
    run: Callable[[ProbeContext], Awaitable[None]],
    most_candidates: int,
    applies: Callable[[Calibration], object] = lambda _: True,
) -> Probe:
    def takes(task: object) -> bool:
        return isinstance(task, ScoresReplies) and bool(applies(task.calibration))

    return Probe(name, codes, run, after=None, most_candidates=most_candidates, takes=takes)


def reward_task(context: ProbeContext, *, needs_rows: bool = True) -> "RewardTask":
    """Return the context's task. Raise NotRunError if the probe needs rows with a known right reply, and has none."""
    assert isinstance(context.task, ScoresReplies)
    if needs_rows and not context.task.calibration.rows:
        raise NotRunError("no reply is known to earn full marks")
    return cast("RewardTask", context.task)


def seconds_for(context: ProbeContext) -> float:
    return max(0, min(DEFAULT_SECONDS, context.deadline() - time.time())) if context.deep else QUICK_SECONDS
