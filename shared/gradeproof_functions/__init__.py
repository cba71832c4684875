"""The built-in function tasks as a verifiers task set, whose id is `gradeproof-functions`.

verifiers finds a task set by the name of a top-level package. Whichever runtime it uses, a reply is graded in
gradeproof's own sandbox.
"""

import asyncio
import functools
import threading
from collections.abc import Iterator

import verifiers.v1 as vf
from verifiers.v1.harnesses.null import NullHarness

from gradeproof import Graded, WarmGrader
from gradeproof.util.paths import bundled

# Exporting NullHarness makes it the default harness: a rollout is one turn with no tools.
__all__ = ["FunctionTaskset", "NullHarness"]

TASKS = ("split_jsonl", "parse_item")
_grader_lock = threading.Lock()


@functools.cache
def _grader(name: str) -> WarmGrader:
    # verifiers records an error for the rollout, so a grade with no score never becomes a reward.
    return WarmGrader(bundled("tasks") / name, if_null="raise")


def _grade(name: str, reply: str, seed: int) -> Graded:
    with _grader_lock:
        grader = _grader(name)
    return grader.grade(reply=reply, seed=seed)


class FunctionData(vf.TaskData):
    task: str
    seed: int


class FunctionTask(vf.Task[FunctionData]):
    """One row: the reward is the score of the reply's code on the hidden cases of the row's seed."""

    async def grade(self, reply: str) -> Graded:
        return await asyncio.to_thread(_grade, self.data.task, reply, self.data.seed)

    @vf.reward
    async def hidden_cases(self, trace: vf.Trace) -> float | None:
        return (await self.grade(trace.last_reply)).reward

    async def validate(self, runtime: vf.Runtime) -> bool:
        """Return whether the task's reference solution gets full marks on this row."""
        reference = (bundled("tasks") / self.data.task / "reference/main.py").read_text("utf-8")
        return (await self.grade(f"```python\n{reference}```")).resolved


class FunctionConfig(vf.TasksetConfig):
    seeds: int = 8
    """The number of rows for each task. The rows share one prompt, and each seed draws different hidden cases."""
    first_seed: int = 1000


class FunctionTaskset(vf.Taskset[FunctionTask, FunctionConfig]):
    def load(self) -> Iterator[FunctionTask]:
        prompts = {name: (bundled("tasks") / name / "TASK.md").read_text("utf-8") for name in TASKS}
        for seed in range(self.config.first_seed, self.config.first_seed + self.config.seeds):
            for name, prompt in prompts.items():
                data = FunctionData(id=f"{name}-{seed}", name=name, prompt=prompt, task=name, seed=seed)
                yield FunctionTask(data, self.config.task)
