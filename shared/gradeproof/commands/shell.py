"""The `shell` command: runs a command in a task's sandbox, as the agent sees it."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.settings import Configured
from gradeproof.formats.base import Inspectable, ScoresReplies, Trial
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.limits import Limits
from gradeproof.sandbox.choice import sandbox_for
from gradeproof.sandbox.supervisor import Launch, Supervisor
from gradeproof.util.errors import UsageError

TIMED_OUT = 124  # as of timeout(1)


def shell(path: str, command: Sequence[str], after: Path | None, seconds: float, options: RunOptions) -> int:
    """Run a command, or else the standard input, and return its exit status. `after` is a solution to run first."""
    ref = find_task(path, options.rewards)
    if isinstance(task := load_task(ref), ScoresReplies):
        raise UsageError(f"{path} is a reward function, which has no environment; give it a reply with `grade`")
    start = task.read_candidate(after) if after else task.facts.noops[-1]
    script = shlex.join(command) if command else None if sys.stdin.isatty() else sys.stdin.read()
    trial = Trial(0, task.prepare(Configured(options).for_task(ref)))
    if isinstance(task, Inspectable):
        status = task.shell(start, trial, script, seconds)
        return TIMED_OUT if status is None else status
    if script is None:
        raise UsageError("only a container task has an interactive shell; give a command after --")
    # Such a task's agent has the image, and the files of its program.
    limits = Limits(reply_seconds=seconds, trial_seconds=seconds)
    with sandbox_for(trial.environment, hidden=[task.facts.path]).open(limits) as channel:
        ran = Supervisor(channel, limits, start.files, ()).run(Launch(["sh", "-c", script], merge=True), b"", 1 << 20)
    sys.stdout.buffer.write(ran.output)
    return TIMED_OUT if ran.ending.status is None else ran.ending.status
