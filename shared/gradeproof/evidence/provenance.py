"""Collects the provenance in a trial's manifest: versions, the machine, the git commit, and digests."""

import functools
import hashlib
import os
import platform
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gradeproof.evidence import repository
from gradeproof.model.evidence import Provenance
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util import paths
from gradeproof.util.files import Files, file_digest, walk
from gradeproof.util.files import digest as files_digest


def folder_digest(folder: Path, wanted: Callable[[str], bool] = bool) -> str:
    """Return the SHA-256 of the names and contents of a folder's files and links, for those that are `wanted`."""
    total = hashlib.sha256()
    for name in sorted(filter(wanted, walk(folder))):
        if (path := folder / name).is_symlink() or path.is_file():
            total.update(os.fsencode(f"{name}\0{os.readlink(path) if path.is_symlink() else file_digest(path)}\0"))
    return total.hexdigest()


@functools.cache
def engine_digest() -> str:
    """Return the SHA-256 of gradeproof's own code, which is the same in a checkout and in a wheel."""
    ours = folder_digest(paths.PACKAGE, lambda path: path.endswith(".py") and not path.startswith("bundled/"))
    return hashlib.sha256(f"{ours}{folder_digest(paths.bundled('observer'))}".encode()).hexdigest()


def this_machine() -> dict[str, str]:
    return {"python": platform.python_version(), "kernel": platform.release()}


def candidate_digest(files: Files) -> str:
    return files_digest(sorted(file for file in files if file.kind != "folder"))


def provenance(
    path: Path, environment: Environment, setup: Setup, configuration: Mapping[str, Any], task_sha256: str
) -> Provenance:
    """Describe where the trials of the task at `path` come from, for their manifests."""
    root = repository.root_of(path)
    if ("repository", root) not in setup.shared:
        setup.shared["repository", root] = repository.state_of(root)
    commit, changed = setup.shared["repository", root]
    return Provenance(
        mode="offline-fixture",
        command=tuple(sys.argv),
        commit=commit,
        tracked_files_changed=changed,
        configuration=configuration,
        seeds=(),
        repetitions=1,
        gradeproof=_installed_version(),
        **this_machine(),
        sandbox=environment.sandbox,
        image_id=environment.image.id if environment.image else None,
        task=path.name,
        task_path=str(path),
        task_sha256=task_sha256,
        grader_sha256=None,
    )


@functools.cache
def _installed_version() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("gradeproof")
    except metadata.PackageNotFoundError:
        return None
