"""Times many small trials of a container task: in the overlay runner, on Docker, under Harbor and in a bare overlay."""

import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import harbor
from bench.measuring import GRADEPROOF, ROOT, Measured, measured, median, say
from gradeproof.sandbox.images.build import obtain_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import DEBIAN
from gradeproof.sandbox.overlay.namespace import images_folder
from gradeproof.sandbox.overlay.unpacking import name_of
from gradeproof.workers.pool import cores

TRIALS, MORE_TRIALS, ROUNDS = 48, 144, 3
# The first is solved and graded in the shell, and the second in Python.
TASKS = ("greet", "total")


def main(folder: Path) -> None:
    with Engine() as engine:
        base = obtain_base(engine, say)
    for name in TASKS:
        few, many = (_with_trials(name, folder / str(count), base, count) for count in (TRIALS, MORE_TRIALS))
        image = _probe(few, "bwrap").document["tasks"][0]["environment"]["image"]["id"]  # This builds and unpacks it.
        runs = {"docker": _probe(few, "docker")}
        runs |= {sandbox: median(_probe(few, sandbox) for _ in range(ROUNDS)) for sandbox in ("auto", "bwrap")}
        for sandbox, run in runs.items():
            ratio = runs["docker"].seconds / run.seconds
            say(f"{name}, {TRIALS} trials, --sandbox {sandbox}: {run}: {ratio:.1f} times as fast as on Docker")
        # The difference of two runs leaves out the start of gradeproof.
        longer = median(_probe(many, "bwrap") for _ in range(ROUNDS))
        ours = (longer.seconds - runs["bwrap"].seconds) / (MORE_TRIALS - TRIALS)
        bare = sorted(_bare(few, image) for _ in range(ROUNDS))[ROUNDS // 2]
        times = f"{1000 * ours * cores():.1f} ms of one core; bare {1000 * bare * cores():.1f} ms"
        say(f"{name}, one trial: {times}: {ours / bare:.2f} times as long")
        if name == TASKS[0]:
            _beside_harbor(few, folder, runs)


def _with_trials(name: str, folder: Path, base: str, count: int) -> Path:
    """Copy a task, and give it other correct solutions, so that it has `count` trials with its reference."""
    task = shutil.copytree(ROOT / "tests/tasks" / name, folder / name)
    (recipe := task / "environment/Dockerfile").write_text(recipe.read_text().replace(DEBIAN, base))
    for number in range(1, count):
        shutil.copytree(task / "solution", task / f"alternatives/copy{number}")
    return task


def _probe(task: Path, sandbox: str) -> Measured:
    only = ("--only", "correct-rejected")
    return measured(*GRADEPROOF, "probe", task, *only, "--sandbox", sandbox, "--no-cache", "--json")


def _bare(task: Path, image: str) -> float:
    """Return the wall time of one trial's two scripts in a plain bubblewrap overlay, with every core at work."""
    scripts = "mkdir -p /logs/verifier; bash /solution/solve.sh; bash /tests/test.sh; cat /logs/verifier/reward.txt"
    command: Sequence[str | Path] = [
        *("bwrap", "--overlay-src", images_folder() / name_of(image) / "root", "--tmp-overlay", "/"),
        *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--proc", "/proc", "--dev", "/dev"),
        *("--ro-bind", task / "solution", "/solution", "--ro-bind", task / "tests", "/tests", "--cap-add", "ALL"),
        *("--clearenv", "--setenv", "PATH", "/usr/bin", "--chdir", "/app", "bash", "-c", scripts),
    ]
    began = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        rewards = set(pool.map(lambda _: subprocess.check_output(command), range(MORE_TRIALS)))
    assert rewards == {b"1\n"}, rewards
    return (time.perf_counter() - began) / MORE_TRIALS


def _beside_harbor(task: Path, folder: Path, runs: dict[str, Measured]) -> None:
    """Run the reference as often under Harbor, and as that many tasks here."""
    harbor.require_compose()
    suite = folder / "suite"
    for number in range(TRIALS):
        shutil.copytree(task, suite / f"task-{number:04}", ignore=shutil.ignore_patterns("alternatives"))
    measured(*GRADEPROOF, "build", suite)
    options = ("--only", "reference-fails", "--sandbox", "bwrap", "--no-cache")
    as_tasks = median(measured(*GRADEPROOF, "probe", suite, *options) for _ in range(ROUNDS))
    theirs, scores = harbor.run_harbor(suite, "oracle", None)
    assert scores == [1] * TRIALS, scores
    for label, run in (*((f"--sandbox {name}", run) for name, run in runs.items()), ("as many tasks, bwrap", as_tasks)):
        say(f"Harbor {theirs}; {label} {run.seconds:.2f} s: {theirs.seconds / run.seconds:.1f} times as fast")
