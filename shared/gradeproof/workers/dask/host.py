"""What runs in a Dask worker: it gets the sandbox ready, and hands the work to a process of ours.

A grader needs a main thread for its deadline, and is free to crash its process.
"""

import sys
import threading
import time
from collections.abc import Sequence
from importlib import metadata
from typing import NamedTuple

from distributed import get_worker

from gradeproof.evidence.provenance import engine_digest
from gradeproof.images.engine import Engine
from gradeproof.images.leftovers import clear_leftovers
from gradeproof.model.task import Environment
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.choice import unpack
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.workers.dask.serialize import Lacking, Returned
from gradeproof.workers.worker import Child, Lost

# A run that was killed cannot dismiss its processes.
IDLE_SECONDS = 600


class Order(NamedTuple):
    run: str
    build: str
    environment: str  # as JSON
    task: str  # its key
    work: bytes
    image_id: str | None = None  # of the archive that comes with it


class _Hand(Child):
    def __init__(self, run: str) -> None:
        super().__init__("gradeproof.workers.dask.remote")
        self.run, self.task = run, ""
        self.idle_since: float | None = None


_lock = threading.Lock()
_hands: list[_Hand] = []
_dismissed: set[str] = set()


def build() -> str:
    """It must be the same on every machine. A seed's cases are drawn by numpy."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"gradeproof {engine_digest()[:12]}, Python {python} and numpy {metadata.version('numpy')}"


def carry_out(order: Order, task: bytes, archive: Sequence[bytes]) -> Returned | Lacking | HarnessError:
    worker = get_worker().address
    try:
        if order.build != build():
            raise HarnessError(f"it has {build()}, and this machine {order.build}; install the same on both")
        environment = Environment.model_validate_json(order.environment)
        if missing := _missing_image(environment, order.image_id, archive):
            return Lacking(worker, missing)
        hand = _borrow(order.run, environment)
    except (HarnessError, OSError) as error:
        return HarnessError(f"the worker {worker}: {error}")
    try:
        new, hand.task = hand.task != order.task, order.task
        returned: Returned = hand.ask((order.task, task if new else None, order.work))
        return returned
    except Lost as lost:
        return Returned(None, lost.exit_code)
    finally:
        hand.idle_since = time.monotonic()


def dismiss(run: str) -> None:
    """Dask cannot stop a task that has begun. Its process ends at this, and clears up."""
    with _lock:
        _dismissed.add(run)
        for hand in _hands:
            if hand.run == run:
                hand.process.terminate()
    threading.Timer(5, _reap).start()


def _reap() -> None:
    with _lock:
        now = time.monotonic()
        for hand in [h for h in _hands if h.idle_since and (not h.alive or now - h.idle_since > IDLE_SECONDS)]:
            _hands.remove(hand)
            hand.stop()


def _borrow(run: str, environment: Environment) -> _Hand:
    _reap()
    with _lock:
        if run in _dismissed:
            raise HarnessError("the run has ended")
        hand = next((hand for hand in _hands if hand.run == run and hand.idle_since), None)
        if hand is None:
            if environment.sandbox == "bwrap" and (problem := bwrap.unavailable()):
                raise HarnessError(problem)
            clear_leftovers()
            _hands.append(hand := _Hand(run))
        hand.idle_since = None
        return hand


def _missing_image(environment: Environment, sent: str | None, archive: Sequence[bytes]) -> str | None:
    """Bubblewrap takes an image's file system, so such a worker needs no Docker."""
    ids = [image.id for image in environment.images]
    if environment.sandbox == "bwrap":
        if sent:
            unpack(sent, lambda target: target.writelines(archive))
        return next((each for each in ids if not paths.rootfs(each).is_dir()), None)
    with Engine() as engine:
        if sent and not engine.inspect(sent):
            engine.load(archive)
        return next((each for each in ids if not engine.inspect(each)), None)
