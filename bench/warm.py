"""Measures one WarmGrader's grades per second, against starting the same programs with no sandbox."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gradeproof
from bench.measuring import say
from gradeproof.util.paths import bundled
from gradeproof.workers.pool import cores

GRADES = 120


def per_second(work: Callable[[int], object], count: int) -> float:
    with ThreadPoolExecutor(2 * cores()) as threads:
        list(threads.map(work, range(8)))
        started = time.perf_counter()
        list(threads.map(work, range(8, 8 + count)))
    return count / (time.perf_counter() - started)


def grade(grader: gradeproof.WarmGrader, source: str, group: int, number: int) -> None:
    """Grade a unique reply. Each `group` of replies shares a seed, as the samples for one prompt do."""
    graded = grader.grade(reply=f"```python\n{source}\n# {number}\n```", seed=number // group)
    assert graded.reward == 1, graded


def start_bare(source: str, _: int) -> None:
    subprocess.run([sys.executable, "-I", "-c", f"import json\n{source}"], check=True)


def main(folder: Path) -> None:
    for task in ("split_jsonl", "parse_item"):
        source = (bundled("tasks") / task / "reference/main.py").read_text()
        floor = per_second(partial(start_bare, source), GRADES)
        with gradeproof.WarmGrader(task, if_null="raise") as grader:
            for group, words in ((1 << 30, "one seed"), (8, "a new seed for every 8"), (1, "a new seed for each")):
                rate = per_second(partial(grade, grader, source, group), GRADES)
                say(f"{task}, {words}: {rate:.1f} a second; bare Python starts {floor / rate:.1f} times as often")
