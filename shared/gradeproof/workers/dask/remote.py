"""Serializes a job for another machine, and runs it there in a worker with a temporary run folder.

A job's task is sent apart, once, and the job refers to it by a placeholder. So does the path of the run folder.
"""

import io
import pickle
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gradeproof.formats.base import Task, has
from gradeproof.formats.contents import contents_of
from gradeproof.model.task import Environment, Image, TaskRef
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util.errors import debug_log
from gradeproof.util.files import File, Files, read_folder, write_folder
from gradeproof.workers.jobs import TaskJob, TrialJob
from gradeproof.workers.worker import resources

_task: list[Task] = []  # in a worker: the task that it was last sent


class Returned(NamedTuple):
    result: bytes | None  # pickled; None if the worker died
    exit_code: int = 0
    files: Files = ()  # for the run folder


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        """Send a file with its contents, since the other machine does not have this one's disk."""
        if isinstance(thing, File) and thing.on_disk:
            with thing.open() as contents:
                return File, tuple(thing._replace(data=contents.read(), on_disk=None))
        return NotImplemented


def serialize_task(task: Task) -> bytes:
    """Pickle a task. If its grader is imported from disk, include its folder."""
    files = contents_of(TaskRef(None, task.facts.path)).files() if has(task, "moved_to") else None
    _Pickler(buffer := io.BytesIO()).dump((task, files))
    return buffer.getvalue()


def serialize_job(job: TaskJob) -> bytes:
    placeholders = {id(job.task): "task"} | ({id(job.run): "run"} if isinstance(job, TrialJob) else {})

    class Pickler(_Pickler):
        def persistent_id(self, thing: object) -> str | None:
            return placeholders.get(id(thing))

    Pickler(buffer := io.BytesIO()).dump(job)
    return buffer.getvalue()


def run_job(new_task: bytes | None, job: bytes, image_ids: Mapping[str, str]) -> Returned:
    """Run a serialized job in this worker, and return its result with the files that it wrote.

    `image_ids` gives the ids that the job's images have in this machine's engine.
    """
    if new_task:
        task, files = pickle.loads(new_task)
        if files is not None:
            write_folder(folder := resources.enter_context(scratch()) / task.facts.name, files)
            task = task.moved_to(folder)
        _task[:] = [task]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> object:
            return _task[0] if name == "task" else run

    with scratch() as run:
        with debug_log(run):
            sent = Unpickler(io.BytesIO(job)).load()
            result = pickle.dumps(replace(sent, environment=_with_ids(sent.environment, image_ids))())
        written = read_folder(run, most_mib=1 << 20, most_files=sys.maxsize, left_out=())
    return Returned(result, files=tuple(file for file in written if file.kind != "folder"))


def _with_ids(environment: Environment, ids: Mapping[str, str]) -> Environment:
    def here(image: Image) -> Image:
        return image.model_copy(update={"id": ids.get(image.id, image.id)})

    verifiers = {case: here(image) for case, image in environment.verifier_images.items()}
    image = environment.image and here(environment.image)
    return environment.model_copy(update={"image": image, "verifier_images": verifiers})
