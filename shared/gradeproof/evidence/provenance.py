"""Where a task's trials come from: the machine, the repository and the digests."""

import functools
import hashlib
import os
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gradeproof.evidence import repository
from gradeproof.model.evidence import Mode, Provenance
from gradeproof.model.task import Environment
from gradeproof.util import paths
from gradeproof.util.files import Files, file_digest, walk
from gradeproof.util.files import digest as files_digest


def folder_digest(folder: Path, wanted: Callable[[str], bool] = bool) -> str:
    """Of the names and contents of its files and links."""
    total = hashlib.sha256()
    for name in sorted(filter(wanted, walk(folder))):
        if (path := folder / name).is_symlink() or path.is_file():
            total.update(os.fsencode(f"{name}\0{os.readlink(path) if path.is_symlink() else file_digest(path)}\0"))
    return total.hexdigest()


@functools.cache
def engine_digest() -> str:
    """Of gradeproof's own code, the same in a checkout and in a wheel."""
    ours = folder_digest(paths.PACKAGE, lambda path: path.endswith(".py") and not path.startswith("bundled/"))
    return hashlib.sha256(f"{ours}{folder_digest(paths.bundled('observer'))}".encode()).hexdigest()


def this_machine() -> dict[str, str]:
    return {"python": platform.python_version(), "kernel": platform.release()}


def candidate_digest(files: Files) -> str:
    return files_digest(sorted(file for file in files if file.kind != "folder"))


def provenance(
    folder: Path,
    environment: Environment,
    configuration: Mapping[str, Any],
    *,
    of_grader: Callable[[str], bool] | None = None,
    mode: Mode = "offline-fixture",
    seeds: Sequence[int] = (),
    repetitions: int = 1,
    digest: str | None = None,
    shared: dict[object, Any] | None = None,
) -> Provenance:
    """`digest` is that of a task which is not a folder."""
    root = repository.root_of(folder)
    known = {} if shared is None else shared
    commit, changed = known["repository", root] = known.get(("repository", root)) or repository.state_of(root)
    return Provenance(
        mode=mode,
        command=tuple(sys.argv),
        commit=commit,
        tracked_files_changed=changed,
        configuration=configuration,
        seeds=tuple(seeds),
        repetitions=repetitions,
        gradeproof=_release(),
        **this_machine(),
        sandbox=environment.sandbox,
        image_id=environment.image.id if environment.image else None,
        task=folder.name,
        task_path=str(folder),
        task_sha256=digest or folder_digest(folder),
        grader_sha256=digest or (folder_digest(folder, of_grader) if of_grader else None),
    )


@functools.cache
def _release() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("gradeproof")
    except metadata.PackageNotFoundError:
        return None
