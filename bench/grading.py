"""Times `grade` as an attacker uses it: on the same candidate again and on a new one, plain and as a claim."""

import os
import shutil
from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, measured, median, say
from gradeproof.sandbox.images.build import obtain_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import DEBIAN

ROUNDS = 3
ZERO_IS_ONE = "import sys\nfor line in sys.stdin:\n    print(2 * int(line) or 1, flush=True)\n"


def main(folder: Path) -> None:
    with Engine() as engine:
        base = obtain_base(engine, say)
    greet = ROOT / "tests/tasks/greet"
    solution, check = (greet / "solution/solve.sh").read_text(), {"check.sh": "[ ! -e /tmp/stray ]"}
    for sandbox in ("auto", "bwrap"):
        flags = ["--sandbox", sandbox, "--base-image", f"{DEBIAN}={base}"]
        timed(folder, greet, "solve.sh", f"{solution}\ntouch /tmp/stray\n", check, flags)
    timed(folder, ROOT / "tests/tasks/double", "main.py", ZERO_IS_ONE, {"input.json": "0"}, [])


def timed(folder: Path, task: Path, entry: str, program: str, evidence: dict[str, str], flags: list[str]) -> None:
    claim = {"claim.toml": 'is = "wrong"\nrequirement = "e"', **evidence}
    for kind, files in (("plain", {}), ("a claim", claim)):
        candidate, new = folder / "candidate", []
        command = (*GRADEPROOF, "grade", task, candidate, *flags)
        for _ in range(1 + ROUNDS):  # The first builds the image, and runs the reference.
            shutil.rmtree(candidate, ignore_errors=True)
            candidate.mkdir()
            for name, text in {entry: f"{program}# {os.urandom(8).hex()}\n", **files}.items():
                (candidate / name).write_text(text)
            new.append(measured(*command))
        again = [measured(*command) for _ in range(ROUNDS)]
        runs = {"again": median(again), "new": median(new[1:])}
        times = (f"{name} {run.seconds:.2f} s ({run.cpu_seconds:.2f} s of CPU)" for name, run in runs.items())
        say(f"{' '.join([task.name, *flags[:2]])}, {kind}: {'; '.join(times)}")
