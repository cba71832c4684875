"""Runs on a Dask worker: gets the sandbox's images ready, and passes each job to a worker process of ours."""

import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from typing import NamedTuple

from distributed import get_worker

from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.task import Environment
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.choice import unpack
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.leftovers import clear_leftovers
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.workers.dask.remote import Returned, run_job
from gradeproof.workers.worker import Worker, WorkerDied

# A run that was killed cannot dismiss its processes.
IDLE_SECONDS = 600


class Order(NamedTuple):
    """One job for a Dask worker."""

    run: str
    build: str
    environment: str  # as JSON
    task: str  # the key of the serialized task
    owner: str | None  # that key, if the job imports the task's code
    job: bytes
    image_id: str | None = None  # of the archive that comes with the order


class Lacking(NamedTuple):
    """The answer of a Dask worker that does not have an image."""

    worker: str
    image_id: str


@dataclass
class _Lease:
    """A worker process that serves one run."""

    worker: Worker
    run: str
    owner: str | None
    task: str = ""
    idle_since: float | None = None


_lock = threading.Lock()
_leases: list[_Lease] = []
_dismissed: set[str] = set()
_local_ids: dict[str, str] = {}  # the id in this machine's engine of each image that a client named


def build() -> str:
    """Describe the software that must be the same on every machine. numpy draws a seed's cases."""
    python = ".".join(map(str, sys.version_info[:2]))
    return f"gradeproof {engine_digest()[:12]}, Python {python} and numpy {metadata.version('numpy')}"


def carry_out(order: Order, task: bytes, archive: Sequence[bytes]) -> Returned | Lacking | HarnessError:
    """Run a job, after loading the image in `archive`. If an image is missing, ask for it."""
    worker = get_worker().address
    try:
        if order.build != build():
            raise HarnessError(f"it has {build()}, and this machine {order.build}; install the same on both")
        environment = Environment.model_validate_json(order.environment)
        if missing := _missing_image(environment, order.image_id, archive):
            return Lacking(worker, missing)
        lease = _borrow(order, environment)
    except (HarnessError, OSError) as error:
        return HarnessError(f"the worker {worker}: {error}")
    try:
        new_task = task if lease.task != order.task else None
        lease.task = order.task
        ids = {image.id: _local_ids.get(image.id, image.id) for image in environment.images}
        return lease.worker.call(partial(run_job, new_task, order.job, ids if environment.sandbox == "docker" else {}))
    except WorkerDied as died:
        return Returned(None, died.exit_code)
    finally:
        lease.idle_since = time.monotonic()


def dismiss(run: str) -> None:
    """Stop the worker processes of a run that has ended. Dask itself cannot stop a job that has begun."""
    with _lock:
        _dismissed.add(run)
        for lease in _leases:
            if lease.run == run:
                lease.worker.process.terminate()
    threading.Timer(5, _reap).start()


def _reap(order: Order | None = None) -> None:
    """Stop the idle worker processes that are dead, long unused, or of no use to this order's run any more."""
    with _lock:
        for lease in [each for each in _leases if each.idle_since]:
            outdated = order and lease.run == order.run and lease.owner != order.owner
            unused = time.monotonic() - (lease.idle_since or 0) > IDLE_SECONDS
            if outdated or unused or lease.worker.exit_code() is not None:
                _leases.remove(lease)
                lease.worker.stop()


def _borrow(order: Order, environment: Environment) -> _Lease:
    _reap(order)
    with _lock:
        if order.run in _dismissed:
            raise HarnessError("the run has ended")
        lease = next(
            (each for each in _leases if each.idle_since and (each.run, each.owner) == (order.run, order.owner)), None
        )
        if lease is None:
            if environment.sandbox == "bwrap" and (problem := bwrap.unavailable()):
                raise HarnessError(problem)
            clear_leftovers()
            _leases.append(lease := _Lease(Worker(), order.run, order.owner))
        lease.idle_since = None
        return lease


def _missing_image(environment: Environment, sent: str | None, archive: Sequence[bytes]) -> str | None:
    """Load the image that was sent, and return the id of one that is still missing. Bubblewrap needs no Docker."""
    ids = [image.id for image in environment.images]
    if environment.sandbox == "bwrap":
        if sent:
            unpack(sent, lambda target: target.writelines(archive))
        return next((each for each in ids if not paths.rootfs(each).is_dir()), None)
    with Engine() as engine:
        if sent and not _find(engine, sent) and (loaded := engine.load(archive)) and loaded != sent:
            engine.tag(loaded, _alias(sent))
        found = {each: _find(engine, each) for each in ids}
    _local_ids.update({each: here for each, here in found.items() if here})
    return next((each for each, here in found.items() if not here), None)


def _alias(image_id: str) -> str:
    """Return the tag for an image that has another id here. Docker's two image stores hash different things."""
    return f"gradeproof-sent:{image_id.removeprefix('sha256:')[:16]}"


def _find(engine: Engine, image_id: str) -> str | None:
    facts = engine.inspect(image_id) or engine.inspect(_alias(image_id))
    return facts["Id"] if facts else None
