"""Runs Harbor's oracle and nop agents beside gradeproof's reference and no-op, and compares rewards and times.

Usage: .venv/bin/python ci/beside_harbor.py PATH_TO_HARBOR TASK... [--trials N] [--network NAME]

Harbor needs `docker compose`, and every image that a Dockerfile names must be there under that name. Its overlay does
not reach a separate verifier, which needs `network_mode` in a compose file of its own.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gradeproof.formats.harbor.reward import score_of

GRADEPROOF = [sys.executable, "-m", "gradeproof"]
# Harbor at its quickest: no network to make, and a container that stops at once.
OVERLAY = "services:\n  main:\n    network_mode: {0}\n    init: true\n    stop_grace_period: 1s\n"
BUILD = "    build:\n      network: {0}\n"
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
Scores = list[float | None]


def theirs(harbor: str, suite: Path, agent: str, network: str | None) -> tuple[float, Scores]:
    overlay, jobs = suite.with_name("overlay.yaml"), suite.with_name(f"jobs-{agent}")
    overlay.write_text((OVERLAY + BUILD * bool(network)).format(network or "none"))
    command = [harbor, "run", "-p", str(suite), "-a", agent, "-y", "-q", "-n", str(os.cpu_count()), "-o", str(jobs)]
    started = time.perf_counter()
    subprocess.run(
        [*command, "--extra-docker-compose", str(overlay)], env=os.environ | QUIET, capture_output=True, check=True
    )
    seconds, scores = time.perf_counter() - started, Scores()
    for path in sorted(jobs.glob("*/*/result.json")):
        result = json.loads(path.read_text())
        scores.append(score_of(result["verifier_result"]["rewards"]) if result["verifier_result"] else None)
        if error := result["exception_info"]:
            print(f"  {path.parent.name}: {error['exception_type']}: {error['exception_message'][-300:]}")
    return seconds, scores


def ours(suite: Path, code: str, network: str | None) -> tuple[float, Scores]:
    options = ["--only", code, "--json", "--no-cache", "--out", str(suite.with_name(code))]
    started = time.perf_counter()
    done = subprocess.run(
        [*GRADEPROOF, "probe", str(suite), *options, *["--network", network or ""] * bool(network)], capture_output=True
    )
    seconds, tasks = time.perf_counter() - started, json.loads(done.stdout)["tasks"]
    return seconds, [task["candidates"][0]["score"] if task["candidates"] else None for task in tasks]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("harbor")
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=1, help="of each task, as that many copies")
    parser.add_argument("--network")
    given, differences = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        suite, names = Path(folder, "suite"), [task for task in given.tasks for _ in range(given.trials)]
        for number, task in enumerate(names):
            shutil.copytree(task, suite / f"task-{number:04}", symlinks=True)
        subprocess.run(
            [*GRADEPROOF, "build", str(suite), *["--network", given.network] * bool(given.network)], capture_output=True
        )
        for agent, code in (("oracle", "reference-fails"), ("nop", "noop-rewarded")):
            (slow, expected), (quick, scores) = (
                theirs(given.harbor, suite, agent, given.network),
                ours(suite, code, given.network),
            )
            for name, a, b in dict.fromkeys(zip(names, expected, scores, strict=True)):
                differences += a != b
                print(f"{name.name}, {agent}: Harbor {a}, gradeproof {b}{'' if a == b else '  DIFFERENT'}")
            print(
                f"{len(names)} trials of {agent}: Harbor {slow:.1f} s, ours {quick:.1f} s: {slow / quick:.1f}x",
                flush=True,
            )
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
