"""Measures how `probe` grows from 100 generated tasks to 1,000, and times the unchanged 1,000 beside a release.

The tasks share no trial. They do share one image, since to build a thousand would take most of the time.
"""

import shutil
from pathlib import Path

from bench.cached import unchanged_beside_release
from bench.measuring import GRADEPROOF, ROOT, ROUNDS, measured, median, say

FEW, MANY = 100, 1000
HOME = ROOT / ".venv/peers/generated"  # A task's path is in its key, and the release's cache is worth keeping.


def main(folder: Path) -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    few, many = ((_generated(count), "--seed", 1) for count in (FEW, MANY))
    measured(*GRADEPROOF, "probe", few[0] / "0", "--only", "noop-rewarded")  # This builds the image.
    uncached = [measured(*GRADEPROOF, "probe", *arguments, "--no-cache") for arguments in (few, many)]
    unchanged = [median(measured(*GRADEPROOF, "probe", *few) for _ in range(ROUNDS))]
    say(f"{FEW:,} tasks: {uncached[0]}; unchanged {unchanged[0]}")
    say(f"{MANY:,} tasks: {uncached[1]}")
    unchanged.append(unchanged_beside_release(*many))
    for what, (small, large) in (("uncached", uncached), ("unchanged", unchanged)):
        time, memory = large.seconds / small.seconds, large.mib / small.mib
        say(f"{what}: {time:.1f} times the time, and {memory:.2f} times the memory")


def _generated(count: int) -> Path:
    for number in range(count):
        task = shutil.copytree(ROOT / "templates/function", HOME / f"{count}/{number}/generated")
        with (task / "grader.py").open("a") as grader:
            grader.write(f"# {count} {number}\n")
    return HOME / str(count)
