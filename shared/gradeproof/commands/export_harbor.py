"""The `export harbor` command: writes a native task as a Harbor task with the same grader."""

from collections.abc import Mapping
from pathlib import Path

from gradeproof.formats.harbor.export import exportable, harbor_files
from gradeproof.formats.registry import find_task, load_task
from gradeproof.images.base import obtain_base
from gradeproof.images.engine import Engine
from gradeproof.images.names import DEBIAN
from gradeproof.model.results import ExportedTask
from gradeproof.model.setup import Say
from gradeproof.util.errors import NoEngineError, UsageError
from gradeproof.util.files import real_path, write_new_folder


def export_harbor(where: str | Path, out: Path, base_images: Mapping[str, str], say: Say) -> ExportedTask:
    """Write the Harbor task to the folder `out`, which must be empty or new. It appears whole or not at all."""
    task = exportable(load_task(find_task(where)))
    target = real_path(out)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{out} is not an empty folder; name a new one with --out")
    base = base_images.get(DEBIAN) or _base(say)
    files = tuple(harbor_files(task, base))
    try:
        write_new_folder(target, files)
    except OSError as error:
        raise UsageError(f"cannot write to {out} ({error.strerror}); name another folder with --out") from None
    return ExportedTask(task=task.facts.name, path=str(target), base=base)


def _base(say: Say) -> str:
    """Return the base image that this machine can build on."""
    try:
        with Engine() as engine:
            return obtain_base(engine, say)
    except NoEngineError:
        return DEBIAN
