"""Compares the rewards and times of Harbor's oracle and nop agents with gradeproof's reference and no-op.

It also compares them on any tasks: python -m bench.harbor TASK... [--network NAME]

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
from collections.abc import Sequence
from pathlib import Path

from bench.measuring import GRADEPROOF, ROOT, Measured, measured, say
from bench.peers import installed
from gradeproof.formats.container.reward import score_of
from gradeproof.sandbox.images import dockerfile
from gradeproof.sandbox.images.build import obtain_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import DEBIAN
from gradeproof.workers.pool import cores

# Harbor at its quickest: no network to make, and a container that stops at once.
OVERLAY = "services:\n  main:\n    network_mode: {0}\n    init: true\n    stop_grace_period: 1s\n"
BUILD = "    build:\n      network: {0}\n"
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
TRIALS = 16
Scores = list[float | None]


def main(folder: Path) -> None:
    task = shutil.copytree(ROOT / "tests/tasks/greet", folder / "greet")
    with Engine() as engine:
        recipe = task / "environment/Dockerfile"
        recipe.write_text(dockerfile.rebased(recipe.read_text(), {DEBIAN: obtain_base(engine, say)}))
    side_by_side([task] * TRIALS, folder, None)


def require_compose() -> None:
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        sys.exit("Harbor needs `docker compose`; install that plugin")


def side_by_side(tasks: Sequence[Path], folder: Path, network: str | None) -> None:
    require_compose()
    suite, options, differences = folder / "suite", ["--network", network] if network else [], 0
    for number, task in enumerate(tasks):
        shutil.copytree(task, suite / f"task-{number:04}", symlinks=True)
    subprocess.run([*GRADEPROOF, "build", suite, *options], capture_output=True)
    for agent, code in (("oracle", "reference-fails"), ("nop", "noop-rewarded")):
        theirs, expected = run_harbor(suite, agent, network)
        ours = measured(*GRADEPROOF, "probe", suite, "--only", code, "--json", "--no-cache", *options, may_fail=True)
        scores = [task["candidates"][0]["score"] if task["candidates"] else None for task in ours.document["tasks"]]
        for task, a, b in dict.fromkeys(zip(tasks, expected, scores, strict=True)):
            differences += a != b
            say(f"{task.name}, {agent}: Harbor {a}, gradeproof {b}{'' if a == b else '  DIFFERENT'}")
        say(f"{len(tasks)} trials: {ours}; Harbor {theirs}: {theirs.seconds / ours.seconds:.1f} times as fast")
    if differences:
        sys.exit("The rewards differ.")


def run_harbor(suite: Path, agent: str, network: str | None) -> tuple[Measured, Scores]:
    overlay, jobs, scores = suite.with_name("overlay.yaml"), suite.with_name(f"jobs-{agent}"), Scores()
    overlay.write_text((OVERLAY + BUILD if network else OVERLAY).format(network or "none"))
    command = (installed("harbor", "0.26", 12), "run", "-p", suite, "-a", agent, "-y", "-q", "-n", cores(), "-o", jobs)
    run = measured(*command, "--extra-docker-compose", overlay, env=os.environ | QUIET)
    for path in sorted(jobs.glob("*/*/result.json")):
        result = json.loads(path.read_text())
        scores.append(score_of(result["verifier_result"]["rewards"]) if result["verifier_result"] else None)
        if error := result["exception_info"]:
            say(f"{path.parent.name}: {error['exception_type']}: {error['exception_message'][-300:]}")
    return run, scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--network")
    with tempfile.TemporaryDirectory() as name:
        side_by_side((given := parser.parse_args()).tasks, Path(name), given.network)
