"""Interrupts runs at several moments, and measures how long they take to stop and what they leave behind."""

import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.measuring import GRADEPROOF, say
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import LABEL

MOMENTS = (0.8, 1.5, 2.2, 3.1, 4.5)
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def main(folder: Path) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its children.
    (temporary := folder / "tmp").mkdir()
    for sandbox in ("bwrap", "docker"):
        for how in (signal.SIGINT, signal.SIGTERM):
            stops = [_stop(sandbox, how, moment, temporary) for moment in MOMENTS]
            slowest, left = max(seconds for seconds, _ in stops), sum(left for _, left in stops)
            say(f"{sandbox}, {how.name}: at most {slowest:.2f} s; {left} containers, processes or folders left")


def _stop(sandbox: str, how: int, moment: float, temporary: Path) -> tuple[float, int]:
    command, before = [*GRADEPROOF, "probe", "durable_kv", "--no-cache", "--sandbox", sandbox], _alive()
    variables = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, env=variables, start_new_session=True, **QUIET) as process:
        time.sleep(moment)
        began = time.perf_counter()
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)  # Ctrl-C goes to the whole group.
    return time.perf_counter() - began, len(_alive() - before) + len(os.listdir(temporary))


def _alive() -> set[str]:
    found = subprocess.run(["pgrep", "--full", "gradeproof|main\\.(py|js)"], capture_output=True, text=True).stdout
    with Engine() as engine:
        return {*found.split(), *engine.labelled_containers(LABEL)}
