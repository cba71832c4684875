"""Process 1 of a reward function's sandbox. It reads one JSON request from each line, and writes one answer."""

from __future__ import annotations

import functools
import gc
import json
import os
import resource
import sys
import threading
import traceback
import warnings
from typing import Any

from . import gym
from .caches import link_caches
from .calling import failure
from .common import Adapter, Invalid, Needs
from .functions import Functions
from .inspect_tasks import InspectTask
from .judge import JUDGE
from .landlock import refuse_outside_sockets
from .programs import Programs
from .supervising import CLOCK, Supervisor, TooBusy
from .task_sets import TaskSet
from .watching import Watcher

ADAPTERS = {"function": Functions, "reasoning-gym": gym.Gym, "inspect": InspectTask, "verifiers": TaskSet}


@functools.lru_cache(maxsize=16)
def _adapter(subject: str) -> Adapter:
    fields = json.loads(subject)
    adapter: Adapter = ADAPTERS[fields["kind"]](fields)
    gc.freeze()  # A collection in a fork would copy every page.
    return adapter


def _answer(request: dict[str, Any], supervisor: Supervisor) -> dict[str, Any]:
    if request["op"] == "names":
        return {"names": gym.names()}
    load = functools.partial(_adapter, json.dumps(request["subject"]))
    if request["op"] == "describe":
        return {**load().describe(request["subject"]["count"]), "forks": _can_fork()}
    if request["op"] == "load":
        load()
        return {}
    if request["op"] == "run":
        return {"results": supervisor.score(Programs, [[run] for run in request["runs"]], len(request["runs"]))}
    batches = [
        [({**request["rows"][str(row)], "judge": json.loads(judge or "{}")}, reply) for row, reply, judge in batch]
        for batch in request["batches"]
    ]
    if request["op"] == "snippet":
        lines = [load().snippet(batch) for batch in batches]
        return {"snippets": lines}
    results = supervisor.score(load, batches, request["most_hangs"], request["warm"] and json.dumps(request["subject"]))
    return {"results": results, "printed": bool(supervisor.output)}


def _can_fork() -> bool:
    """Return whether the import left no thread and no process, for which a fork would wait in vain."""
    threads = [each for each in threading.enumerate() if not type(each).__module__.startswith("tqdm")]
    return len(threads) == 1 and len(CLOCK["all_processes"]()) == 1


def _error(error: BaseException) -> dict[str, str]:
    if isinstance(error, TooBusy):
        return {"error": "busy", "message": ""}
    if isinstance(error, Invalid):
        return {"error": "invalid", "message": str(error)}
    if isinstance(error, Needs):
        return {"error": "needs", "message": failure(error)["detail"]}
    lines = traceback.format_exception_only(type(error), error)
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(("/run/", "<"))
    ]
    where = (
        f", at {frames[-1].filename}:{frames[-1].lineno}" if frames and "importlib" not in frames[-1].filename else ""
    )
    kind = "module" if isinstance(error, ImportError) else "failed"
    return {"error": kind, "message": f"{' '.join(''.join(lines).split()):.600}{where}"}


def main() -> None:
    private = [os.dup(0), os.dup(1)]
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    with open(private[0], "rb") as requests, open(private[1], "w") as answers:
        settings = json.loads(requests.readline())
        if settings["landlock"]:
            refuse_outside_sockets()
        memory = min(settings["memory"], resource.getrlimit(resource.RLIMIT_DATA)[1] % (1 << 63))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        sys.path[:] = settings["path"]
        sys.argv[1:] = []
        warnings.simplefilter("ignore", SyntaxWarning)
        link_caches(settings["caches"])
        JUDGE.install()
        watcher = Watcher()
        supervisor = Supervisor(settings, watcher, private)
        for line in requests:
            watcher.network = False
            try:
                answer = _answer(json.loads(line), supervisor)
            except BaseException as error:
                answer = {**_error(error), "network": watcher.network}
            print(json.dumps(answer, default=str, skipkeys=True), file=answers)
            answers.flush()
