"""Measures how time and memory grow from 100 generated tasks to 1,000, uncached and then cached."""

import shutil
from contextlib import suppress
from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, measured, median, say
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import NoEngineError


def main(folder: Path) -> None:
    runs = []
    try:
        for count in (100, 1000):
            for number in range(count):
                task = shutil.copytree(ROOT / "templates/function", folder / f"{count}/generated_{count}_{number}")
                with (task / "grader.py").open("a") as grader:
                    grader.write(f"# {number}\n")  # No two share a trial.
            command = (*GRADEPROOF, "probe", folder / str(count), "--seed", 1)
            runs.append((measured(*command, "--no-cache"), median(measured(*command) for _ in range(3))))
            say(f"{count:,} tasks: {runs[-1][0]}; unchanged {runs[-1][1]}")
    finally:
        with suppress(NoEngineError), Engine() as engine:
            for name in (name for name in engine.names() if name.startswith("gradeproof-generated-")):
                engine.remove(name)
    for what, few, many in zip(("uncached", "unchanged"), *runs, strict=True):
        say(f"{what}: {many.seconds / few.seconds:.1f} times the time, and {many.mib / few.mib:.2f} times the memory")
