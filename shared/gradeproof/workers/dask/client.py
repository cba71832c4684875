"""Sends jobs to a Dask cluster, behind the same interface as the local pool."""

import logging
import pickle
import queue
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from distributed import Client, Future
from distributed.comm.addressing import parse_address
from distributed.comm.registry import get_backend

from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import DEBUG_LOG, GradeproofError, HarnessError, UsageError, log
from gradeproof.util.files import write_whole
from gradeproof.workers.dask import host
from gradeproof.workers.dask.host import Lacking
from gradeproof.workers.dask.remote import Returned, serialize_job, serialize_task
from gradeproof.workers.jobs import TaskJob, TrialJob

CONNECT_SECONDS, WORKER_SECONDS = 10, 60
CHUNK = 32 << 20
MOST_TRIES = 8  # An image may have to be sent first, and may be lost on the way.
KEPT_TASKS, KEPT_IMAGES = 64, 2


@dataclass
class _Sent:
    """A job on its way through the cluster."""

    job: TaskJob
    lacking: Lacking | None = None
    tries: int = 0
    worker: str = ""


class Cluster:
    def __init__(self, address: str, most: int | None) -> None:
        """Connect to the scheduler at `address`, and wait for a worker. At most `most` jobs run at once."""
        self._address = address
        self._most = most
        self._run = uuid.uuid4().hex
        self._serial = count()
        self._running: dict[Future[Any], _Sent] = {}
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._failed: list[tuple[TaskJob, Any]] = []
        self._tasks: dict[Path, Future[Any]] = {}
        self._images: dict[str, list[Future[Any]]] = {}
        self._threads: dict[str, int] = {}  # of each worker
        self._build = host.build()
        self._problem = ""  # why the cluster cannot be used any more
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # What goes wrong is in the results.
        try:
            get_backend(parse_address(address)[0])  # A client that fails on this takes 20 s to close.
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise UsageError(f"--scheduler {address}: {error}; write it as tcp://HOST:8786") from None
        except (OSError, RuntimeError, TypeError) as error:
            raise HarnessError(f"no Dask scheduler answers at {address} ({error}); start one") from None
        self.size = 0
        self._looked = self._staffed = time.monotonic()  # when it last asked for workers, and last had one
        try:
            while not self._look():
                if self._problem:
                    raise HarnessError(self._problem)
                time.sleep(0.2)
        except BaseException:
            self.close()
            raise

    @property
    def has_room(self) -> bool:
        # One more than they can do waits over there, so that none idles while a result travels.
        return len(self._running) < (self._most or self.size + 1)

    @property
    def idle(self) -> bool:
        return not self._running and not self._failed

    def submit(self, job: TaskJob) -> None:
        self._send(_Sent(job))

    def finished(
        self, others: Sequence[Connection] = (), seconds: float | None = None
    ) -> Iterator[tuple[TaskJob, Any]]:
        while not self._failed and not wait(others, 0):
            if time.monotonic() - self._looked > 2:
                self._look()
            if self._problem:
                self._failed += [
                    (sent.job, sent.job.failed(HarnessError(self._problem))) for sent in self._running.values()
                ]
                self._running.clear()
            with suppress(queue.Empty):
                future = self._ended.get(timeout=0.5)
                if (sent := self._running.pop(future, None)) and (results := self._take(future, sent)):
                    yield sent.job, results[0]
                    return
        while self._failed:
            yield self._failed.pop()

    def close(self) -> None:
        with suppress(Exception):
            self._client.sync(self._client.run, host.dismiss, self._run, on_error="ignore", callback_timeout=1.5)
        with suppress(Exception):
            self._client.close(timeout=1)

    def _look(self) -> bool:
        """Count the cluster's workers, which may come and go, and return whether there is one."""
        self._looked = time.monotonic()
        try:
            self._threads = self._client.sync(self._client.nthreads, callback_timeout=WORKER_SECONDS)
        except Exception:
            self._problem = f"the Dask scheduler at {self._address} no longer answers"
            return False
        if threads := sum(self._threads.values()):
            self.size, self._staffed = min(threads, self._most or threads), self._looked
        elif self._looked - self._staffed > WORKER_SECONDS:
            self._problem = f"the cluster had no worker for {WORKER_SECONDS} s; start one: dask worker {self._address}"
        return bool(threads)

    def _send(self, sent: _Sent, why: str = "") -> None:
        """Submit a job, with any image that a worker lacked. `why` says what went wrong with the last try."""
        job, lacking = sent.job, sent.lacking
        sent.tries += 1
        try:
            if self._problem or sent.tries > MOST_TRIES:
                raise HarnessError(self._problem or f"the cluster failed to run it: {why}")
            task, archive = self._task(job), self._archive(job, lacking) if lacking else []
            image_id, environment = lacking.image_id if lacking else None, job.environment.to_json()
            owner = str(task.key) if job.owner else None
            order = host.Order(self._run, self._build, environment, str(task.key), owner, serialize_job(job), image_id)
            # Bound, since Dask would look through a tuple for things to compute.
            call = partial(host.carry_out, order)
            sent.worker = lacking.worker if lacking else self._least_busy()
            where = {"workers": [sent.worker], "allow_other_workers": True} if sent.worker else {}
            future = self._client.submit(call, task, archive, key=self._key("trial"), **where)
        except Exception as error:
            reason = str(error) if isinstance(error, GradeproofError) else f"the cluster did not take it: {error!r}"
            self._failed.append((job, job.failed(HarnessError(reason))))
            return
        self._running[future] = sent
        future.add_done_callback(self._ended.put)

    def _least_busy(self) -> str:
        """Pick a worker. Dask itself would queue a task's trials on the workers that hold it, while others idle."""
        busy = Counter(sent.worker for future, sent in self._running.items() if not future.done())
        return min(self._threads, key=lambda worker: busy[worker] / self._threads[worker], default="")

    def _take(self, future: Future[Any], sent: _Sent) -> list[Any]:
        """Return a finished job's result in a list, or an empty list if the job had to be sent again."""
        try:
            answer: Returned | Lacking | HarnessError = future.result(timeout=WORKER_SECONDS)
        except Exception as error:  # Dask itself runs the work of a dead worker again, unless its image died too.
            self._images.pop(sent.lacking.image_id if sent.lacking else "", None)
            self._send(_Sent(sent.job, None, sent.tries), repr(error))
            return []
        if isinstance(answer, Lacking):
            self._send(_Sent(sent.job, answer, sent.tries), "its image did not arrive")
            return []
        if isinstance(answer, HarnessError):
            return [sent.job.failed(answer)]
        if answer.result is None:
            return [sent.job.lost(answer.exit_code)]
        result = pickle.loads(answer.result)
        for file in answer.files:
            if file.path == DEBUG_LOG:
                log.debug("from %s:\n%s", sent.worker, file.data.decode(errors="replace"))
            elif isinstance(sent.job, TrialJob) and not (sent.job.run / file.path).exists():
                write_whole(sent.job.run / file.path, file.data)
        if isinstance(sent.job, TrialJob) and result.value.cause == "missing file":  # not the grader's fault here
            reason = f"{result.value.reason}\nOnly the task's folder is sent to the cluster's workers."
            return [sent.job.failed(HarnessError(reason))]
        return [result]

    def _key(self, what: str) -> str:
        return f"{what}-{self._run}{next(self._serial)}"

    def _task(self, job: TaskJob) -> Future[Any]:
        if (path := job.task.facts.path) not in self._tasks:
            # Computed and not scattered, so that the scheduler can make it again when a worker dies.
            self._tasks[path] = self._client.submit(partial(bytes, serialize_task(job.task)), key=self._key("task"))
            _trim(self._tasks, KEPT_TASKS)
        return self._tasks[path]

    def _archive(self, job: TaskJob, lacking: Lacking) -> list[Future[Any]]:
        if lacking.image_id not in self._images:
            with Engine() as engine, tempfile.TemporaryFile() as file:
                if job.environment.sandbox == "bwrap":
                    engine.export(lacking.image_id, file)
                else:
                    engine.save([lacking.image_id], file)
                file.seek(0)
                chunks = iter(partial(file.read, CHUNK), b"")
                self._images[lacking.image_id] = [self._client.scatter([chunk], hash=False)[0] for chunk in chunks]
            _trim(self._images, KEPT_IMAGES)
        return self._images[lacking.image_id]


def _trim(kept: dict[Any, Any], most: int) -> None:
    if len(kept) > most:
        del kept[next(iter(kept))]
