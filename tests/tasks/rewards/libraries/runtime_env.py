"""A verifiers task set whose reward reads a file of the agent's runtime."""

import verifiers.v1 as vf

__all__ = ["Files"]


class Write(vf.Task[vf.TaskData]):
    @vf.reward
    async def written(self, runtime: vf.Runtime) -> float:
        return float(bool(await runtime.read("out.txt")))


class Files(vf.Taskset[Write]):
    def load(self):
        return [Write(vf.TaskData(prompt="Write out.txt."))]
