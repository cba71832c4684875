"""Times `probe` beside evalarc's audits: durable_kv for each candidate, and then all of each tool's tasks.

Usage: .venv/bin/python ci/speed.py PATH_TO_EVALARC [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GRADEPROOF = [sys.executable, "-m", "gradeproof"]
SEED = "17"
TASKS = Path(__file__).resolve().parent.parent / "tasks"
THEIR_TASKS = ("durable-kv", "support-routing", "robot-evidence-review")
THEIR_CANDIDATES = 9  # its reference and eight faulty programs


def timed(*command: str) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - started, done.stdout


def one_round(evalarc: str, backend: list[str], sandbox: str) -> tuple[float, float]:
    """Seconds for each candidate: theirs, then ours."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # evalarc mounts its candidates into containers
        audit = ["audit", "--task", "durable-kv", "--seeds", SEED, "--output", str(folder / "theirs")]
        theirs, _ = timed(evalarc, *audit, *backend)
        probe = ["probe", "durable_kv", "--seed", SEED, "--no-cache", "--json", "--out", str(folder / "ours")]
        ours, output = timed(*GRADEPROOF, *probe, "--sandbox", sandbox)
    return theirs / THEIR_CANDIDATES, ours / len(json.loads(output)["tasks"][0]["candidates"])


def whole_round(evalarc: str) -> tuple[float, float]:
    """Seconds in all: their three default audits, then our tasks on one seed."""
    with tempfile.TemporaryDirectory() as folder:
        local = ["--backend", "local", "--trust-local"]
        theirs = sum(timed(evalarc, "audit", "--task", t, *local, "--output", f"{folder}/{t}")[0] for t in THEIR_TASKS)
        return theirs, timed(*GRADEPROOF, "probe", str(TASKS), "--seed", SEED, "--no-cache", "--out", f"{folder}/ours")[
            0
        ]


def show(what: str, times: list[tuple[float, float]]) -> None:
    ratios = [theirs / ours for theirs, ours in times]
    theirs, ours = map(statistics.median, zip(*times, strict=True))
    spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
    print(
        f"{what}: {ours:.2f} s, evalarc {theirs:.2f} s: {statistics.median(ratios):.2f} times as fast ({spread})",
        flush=True,
    )


def main(evalarc: str, rounds: str = "3") -> None:
    # This builds and unpacks the images, so that no round does.
    _, output = timed(*GRADEPROOF, "probe", str(TASKS), "--only", "noop-rewarded", "--json")
    image = next(t for t in json.loads(output)["tasks"] if t["name"] == "durable_kv")["environment"]["image"]["name"]
    backends = {"bwrap": ["--backend", "local", "--trust-local"], "docker": ["--backend", "docker", "--image", image]}
    show("all tasks", [whole_round(evalarc) for _ in range(int(rounds))])
    for sandbox, backend in backends.items():
        show(f"a durable_kv candidate, {sandbox}", [one_round(evalarc, backend, sandbox) for _ in range(int(rounds))])


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
