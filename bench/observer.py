"""Measures the observer's cost: time against the same run unobserved, and memory as the trace grows."""

import statistics
import time
from pathlib import Path

from bench.measuring import GRADEPROOF, measured, say
from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.model.limits import Limits
from gradeproof.model.policy import Policy
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.sandbox.choice import choose_environment, sandbox_for
from gradeproof.sandbox.images.build import Recipe
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.sandbox.supervisor import Launch, Supervisor

ONE_BYTE = """import os
file = os.open("/tmp/file", os.O_RDWR | os.O_CREAT)
for index in range(10_000):
    os.write(file, b"x")
os.lseek(file, 0, 0)
for index in range(10_000):
    os.read(file, 1)
"""
FILE_CALLS = "import os\nfor n in range({} // 2):\n    os.mkdir(f'work/{{n}}')\n    os.rmdir(f'work/{{n}}')"
ROUNDS = 15


def seconds(environment: Environment, *, observed: bool) -> tuple[float, float]:
    """Return the time of the program alone, and the time including the start of the sandbox and the tracer."""
    started = time.perf_counter()
    with sandbox_for(environment).open(Limits(), observed=observed) as channel:
        supervisor = Supervisor(channel, Limits(), (), [], Recorder(Policy()) if observed else None)
        ready = time.perf_counter()
        assert supervisor.run(Launch(["python3", "-I", "-c", ONE_BYTE]), b"", 0).ending.clean
        done = time.perf_counter()
    return done - ready, time.perf_counter() - started


def main(folder: Path) -> None:
    for setup in (Setup("bwrap"), Setup("docker")):
        environment = choose_environment(Recipe("observed", Path(), [], f"FROM {OBSERVER}\n"), setup)
        pairs = [(seconds(environment, observed=True), seconds(environment, observed=False)) for _ in range(ROUNDS)]
        program, whole = (statistics.median(a[part] / b[part] for a, b in pairs) for part in (0, 1))
        say(f"{setup.sandbox}: observed, the program takes {program:.2f} times as long, and the whole {whole:.2f}")
    (folder / "space/work").mkdir(parents=True)
    (folder / "policy.toml").write_text('write = ["work"]')
    observe = (*GRADEPROOF, "observe", "--workspace", "space", "--policy", "policy.toml", "--", "python3", "-c")
    for calls in (10_000, 100_000, 300_000):
        say(f"{calls:,} file calls: {measured(*observe, FILE_CALLS.format(calls), cwd=folder)}")
