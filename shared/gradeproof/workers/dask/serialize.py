"""Work as bytes. Its task travels apart, once, and paths on this machine are replaced by paths on that one."""

import io
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from gradeproof.formats.contents import contents_of
from gradeproof.model.task import Task
from gradeproof.util.files import Files, write_folder
from gradeproof.workers.jobs import Work


class Lacking(NamedTuple):
    """A worker's answer when it has not got an image."""

    worker: str
    image_id: str


class Returned(NamedTuple):
    result: bytes | None  # pickled; None if the process that did the work died
    exit_code: int = 0
    files: Files = ()  # for the run folder


def pack_task(task: Task[Any]) -> bytes:
    """Only a grader that runs in the worker is read from disk. Any other task holds all that its trials need."""
    return pickle.dumps((task, contents_of(task.facts.path).files() if task.facts.graded_in_worker else None))


def unpack_task(parcel: bytes, folder: Path) -> Task[Any]:
    task, files = pickle.loads(parcel)
    if files is not None:
        write_folder(folder / task.facts.name, files)
        task = replace(task, facts=replace(task.facts, path=folder / task.facts.name))
    return cast(Task[Any], task)


def pack_work(work: Work[Any]) -> bytes:
    task, run = work.task, work.run

    class Packer(pickle.Pickler):
        def persistent_id(self, thing: object) -> str | None:
            return "task" if thing is task else "run" if run and thing is run else None

    Packer(buffer := io.BytesIO()).dump(work)
    return buffer.getvalue()


def unpack_work(parcel: bytes, task: Task[Any], run: Path) -> Work[Any]:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, name: str) -> object:
            return task if name == "task" else run

    return cast(Work[Any], Unpacker(io.BytesIO(parcel)).load())
