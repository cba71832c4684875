"""The process that does a Dask worker's share of the work, in a run folder of its own."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from gradeproof.images.leftovers import scratch
from gradeproof.model.task import Task
from gradeproof.util.files import read_folder
from gradeproof.workers.dask.serialize import Returned, unpack_task, unpack_work
from gradeproof.workers.pool import settle_in


def serve(descriptor: int) -> None:
    settle_in()
    threading.Thread(target=_follow, args=[os.getppid()], daemon=True).start()
    task: Task[Any]
    try:
        with suppress(EOFError, ConnectionError), Connection(descriptor) as connection, scratch() as folder:
            tasks, run = folder / "task", folder / "run"
            while True:
                key, parcel, work = connection.recv()
                if parcel:
                    shutil.rmtree(tasks, ignore_errors=True)
                    task = unpack_task(parcel, tasks / key)
                run.mkdir()
                result = pickle.dumps(unpack_work(work, task, run).do())
                files = read_folder(run, most_mib=1 << 20, most_files=sys.maxsize, left_out=())
                shutil.rmtree(run)
                connection.send(Returned(result, files=tuple(file for file in files if file.kind != "folder")))
    except KeyboardInterrupt:
        # By the signal, so that nobody takes it for the grader's own exit.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
