"""Where a task's trials come from: the machine, the repository and the digests."""

import functools
import hashlib
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gradeproof.model.evidence import Mode, Provenance
from gradeproof.model.files import Files, walk
from gradeproof.model.files import digest as files_digest
from gradeproof.model.task import Environment


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path, wanted: Callable[[str], bool] = bool) -> str:
    """Of the names and contents of its files and links."""
    total = hashlib.sha256()
    for name in sorted(filter(wanted, walk(folder))):
        if (path := folder / name).is_symlink() or path.is_file():
            total.update(os.fsencode(f"{name}\0{os.readlink(path) if path.is_symlink() else file_digest(path)}\0"))
    return total.hexdigest()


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
    root = next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)
    known = {} if shared is None else shared
    commit, changed = known["repository", root] = known.get(("repository", root)) or _repository(root)
    return Provenance(
        mode=mode,
        command=tuple(sys.argv),
        commit=commit,
        tracked_files_changed=changed,
        configuration=configuration,
        seeds=tuple(seeds),
        repetitions=repetitions,
        gradeproof=_release(),
        python=platform.python_version(),
        kernel=platform.release(),
        sandbox=environment.sandbox,
        image_id=environment.image.id if environment.image else None,
        task=folder.name,
        task_path=str(folder),
        task_sha256=digest or folder_digest(folder),
        grader_sha256=digest or (folder_digest(folder, of_grader) if of_grader else None),
    )


def _repository(root: Path | None) -> tuple[str | None, bool | None]:
    # It is someone's repository: git must write nothing there, and run no program that its settings name.
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root)]
    try:
        if root is None or not _runs_no_filters(git):
            return None, None
        status = _output([*git, "status", "--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules"])
    except (OSError, subprocess.SubprocessError):
        return None, None
    commit = next((line.split()[-1] for line in status if line.startswith("# branch.oid")), "(initial)")
    return None if commit == "(initial)" else commit, any(not line.startswith("#") for line in status)


def _runs_no_filters(git: list[str]) -> bool:
    settings = _output([*git, "config", "--local", "--includes", "--list"])
    return not any(
        line.startswith("filter.") and "=git-lfs " not in line and ".required" not in line for line in settings
    )


def _output(command: list[str]) -> list[str]:
    return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout.decode("latin-1").splitlines()


@functools.cache
def _release() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("gradeproof")
    except metadata.PackageNotFoundError:
        return None
