"""Times `probe durable_kv` beside evalarc's audit of the same task, for each candidate.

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


def main(evalarc: str, rounds: str = "3") -> None:
    # This builds and unpacks the image, so that no round does.
    _, output = timed(*GRADEPROOF, "probe", "durable_kv", "--only", "noop-rewarded", "--json")
    image = json.loads(output)["tasks"][0]["environment"]["image"]["name"]
    backends = {"bwrap": ["--backend", "local", "--trust-local"], "docker": ["--backend", "docker", "--image", image]}
    for sandbox, backend in backends.items():
        times = [one_round(evalarc, backend, sandbox) for _ in range(int(rounds))]
        ratios = [theirs / ours for theirs, ours in times]
        theirs, ours = map(statistics.median, zip(*times, strict=True))
        print(
            f"{sandbox}: {ours:.2f} s a candidate, evalarc ({backend[1]}) {theirs:.2f} s: "
            f"{statistics.median(ratios):.1f} times as fast (from {min(ratios):.1f} to {max(ratios):.1f})",
            flush=True,
        )


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
