"""Times `probe tasks/` when every result is cached, and `--help`."""

import sys
from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, measured, median, say


def main(folder: Path) -> None:
    first = measured(*GRADEPROOF, "probe", ROOT / "tasks", "--no-cache")
    again = median(measured(*GRADEPROOF, "probe", ROOT / "tasks") for _ in range(5))
    say(f"probe tasks/: {first}; unchanged {again}: {first.seconds / again.seconds:.0f} times as fast")
    usage, bare = (
        median(measured(*c) for _ in range(9)) for c in ((*GRADEPROOF, "--help"), (sys.executable, "-c", ""))
    )
    say(f"--help: {usage}: {usage.seconds / bare.seconds:.1f} times a start of Python")
