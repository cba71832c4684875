"""Measures the warm grader's grades a second beside an earlier release's. Each has its own task, and the same reply."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from bench.measuring import ROOT, ROUNDS, measured, say, spread
from bench.peers import release
from gradeproof.formats.native.grader import Grader
from gradeproof.sandbox.protocol import ENVIRONMENT, OBSERVER_HOME, caller
from gradeproof.workers.pool import cores

RELEASE = "aaf3127"
TASKS = ("split_jsonl", "parse_item")
GRADES = 64
GROUPS = {"one seed": 1 << 30, "a new seed for every 8": 8, "a new seed for each": 1}


def main(folder: Path) -> None:
    pythons = (release(RELEASE), sys.executable)
    for task in TASKS:
        asked = (ROOT / "bench/warm_rates.py", task, ROOT / "tasks" / task / "reference/main.py", GRADES)
        # -P keeps this folder's modules from hiding any others.
        rounds = [
            [measured(python, "-P", *asked, *GROUPS.values()).document for python in pythons] for _ in range(ROUNDS)
        ]
        for column, words in enumerate(GROUPS):
            old, new = ([rates[which][column] for rates in rounds] for which in (0, 1))
            ratios = spread(ours / theirs for ours, theirs in zip(new, old, strict=True))
            say(f"{task}, {words}: {median(new):.1f} a second; {RELEASE} {median(old):.1f}; times as many: {ratios}")
        bare = median(_bare_rate(task, folder) for _ in range(ROUNDS))
        say(f"{task}, the reply alone, with no sandbox and no grader: {bare:.1f} a second")
    say("the target is 2")


def _bare_rate(task: str, folder: Path) -> float:
    """Return how often a second all cores start the system's Python, and run one seed's calls of the reference."""
    cases = Grader(ROOT / "tasks" / task, 60).cases(0)[0]
    calls = "".join(f"{json.dumps(case.data)}\n" for case in cases).encode()
    shutil.copytree(ROOT / "observer/supervisor", folder / "supervisor", dirs_exist_ok=True)
    subprocess.run(["python3", "-m", "compileall", "-q", folder], env=ENVIRONMENT, check=True)  # as the image does
    command = [word.replace(OBSERVER_HOME, str(folder)) for word in caller(task)]

    def run(_: int) -> None:
        options: dict[str, Any] = {"cwd": ROOT / "tasks" / task / "reference", "stdout": subprocess.DEVNULL}
        subprocess.run(command, input=calls, env=ENVIRONMENT, check=True, **options)

    with ThreadPoolExecutor(2 * cores()) as threads:
        began = time.perf_counter()
        list(threads.map(run, range(GRADES)))
    return GRADES / (time.perf_counter() - began)
