"""Prints a WarmGrader's grades a second as JSON: warm_rates.py TASK PROGRAM GRADES GROUP...

It uses only the public API, so that any release can run it.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradeproof

UNTIMED = 8


def per_second(grader: gradeproof.WarmGrader, source: str, grades: int, group: int) -> float:
    """Grade unique replies. Each `group` of them shares a seed, as the samples for one prompt do."""

    def grade(number: int) -> None:
        graded = grader.grade(reply=f"```python\n{source}\n# {number}\n```", seed=number // group)
        assert graded.reward == 1, graded

    with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as threads:
        list(threads.map(grade, range(UNTIMED)))
        started = time.perf_counter()
        list(threads.map(grade, range(UNTIMED, UNTIMED + grades)))
    return grades / (time.perf_counter() - started)


def main(task: str, program: str, grades: str, *groups: str) -> None:
    source = Path(program).read_text()
    with gradeproof.WarmGrader(task, if_null="raise") as grader:
        print(json.dumps([per_second(grader, source, int(grades), int(group)) for group in groups]))


if __name__ == "__main__":
    main(*sys.argv[1:])
