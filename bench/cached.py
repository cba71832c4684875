"""Times `probe` of the built-in tasks when every result is cached, beside an earlier release, and `--help`."""

import os
import sys
from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, ROUNDS, Measured, measured, median, say, spread
from bench.peers import release

RELEASE = "663f813"
TASKS = sorted(path.name for path in (ROOT / "tasks").iterdir())  # By these names, each release finds its own.


def main(folder: Path) -> None:
    say(f"the built-in tasks, uncached: {measured(*GRADEPROOF, 'probe', *TASKS, '--no-cache')}")
    unchanged_beside_release(*TASKS)
    usage, bare = (
        median(measured(*c) for _ in range(9)) for c in ((*GRADEPROOF, "--help"), (sys.executable, "-c", ""))
    )
    say(f"--help: {usage}: {usage.seconds / bare.seconds:.1f} times a start of Python")


def unchanged_beside_release(*arguments: object) -> Measured:
    """Time an unchanged `probe` in turn with the release's, and return the median.

    The release fills its cache only the first time, since its code and so its keys stay the same.
    """
    commands = [(*program, "probe", *arguments) for program in ((release(RELEASE), "-m", "gradeproof"), GRADEPROOF)]
    for command in commands:
        measured(*command)
    for command in commands:
        if not all(task["cached"] for task in measured(*command, "--json").document["tasks"]):
            sys.exit(f"{command} did not take every task from the cache")
    rounds = [[_on_idle_disk(command) for command in commands] for _ in range(ROUNDS)]
    old, new = map(median, zip(*rounds, strict=True))
    ratios = spread(theirs.seconds / ours.seconds for theirs, ours in rounds)
    say(f"unchanged: {new}; {RELEASE} {old}; times as fast: {ratios}; the target is 1")
    return new


def _on_idle_disk(command: tuple[object, ...]) -> Measured:
    os.sync()  # Or it would pay for what the run before it wrote.
    return measured(*command)
