"""Measures the warm grader's grades a second beside an earlier release's. Each has its own task, and the same reply."""

import sys
from pathlib import Path
from statistics import median

from bench.measuring import ROOT, ROUNDS, measured, say, spread
from bench.peers import release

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
    say("the target is 2")
