"""A verifiers task set whose reward searches the reply for the answer."""

import verifiers.v1 as vf

__all__ = ["Sums"]


class SumData(vf.TaskData):
    answer: str


class Sum(vf.Task[SumData]):
    @vf.reward(weight=2)
    async def correct(self, trace: vf.Trace) -> float:
        return float(self.data.answer in trace.last_reply)


class Sums(vf.Taskset[Sum]):
    def load(self):
        return (Sum(SumData(prompt=f"What is {n} + {n}?", answer=str(2 * n))) for n in range(11, 19))
