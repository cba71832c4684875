"""A verifiers task set whose tasks reward any reply, and whose environment adds the reward for the answer."""

import verifiers.v1 as vf

__all__ = ["Checked", "Sums"]


class SumData(vf.TaskData):
    answer: str


class Sum(vf.Task[SumData]):
    @vf.reward
    async def replied(self, trace: vf.Trace) -> float:
        return 1.0


class Sums(vf.Taskset[Sum]):
    def load(self):
        return (Sum(SumData(prompt=f"What is {n} + {n}?", answer=str(2 * n))) for n in range(11, 19))


class Checked(vf.SingleAgentEnv):
    async def finalize(self, task, episode):
        (trace,) = episode.traces
        trace.record_reward("correct", float(trace.last_reply == task.data.answer))
