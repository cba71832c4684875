"""Collects the provenance in a trial's manifest: versions, the machine, the git commit, and digests."""

import functools
import hashlib
import os
import platform
import re
import stat
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gradeproof.model.evidence import Provenance
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util import paths
from gradeproof.util.files import Files, file_digest, walk


def folder_digest(folder: Path, wanted: Callable[[str], bool] = bool) -> str:
    """Return the SHA-256 of the names and contents of a folder's files and links, for those that are `wanted`."""
    total = hashlib.sha256()
    for name in sorted(filter(wanted, walk(folder))):
        mode = os.lstat(path := f"{folder}/{name}").st_mode
        if stat.S_ISLNK(mode) or stat.S_ISREG(mode):
            total.update(os.fsencode(f"{name}\0{os.readlink(path) if stat.S_ISLNK(mode) else file_digest(path)}\0"))
    return total.hexdigest()


@functools.cache
def engine_digest() -> str:
    """Return the SHA-256 of gradeproof's own code, which is the same in a checkout and in a wheel."""
    ours = folder_digest(paths.PACKAGE, lambda path: path.endswith(".py") and not path.startswith("bundled/"))
    return hashlib.sha256(f"{ours}{folder_digest(paths.bundled('observer'))}".encode()).hexdigest()


def this_machine() -> dict[str, str]:
    return {"python": platform.python_version(), "kernel": platform.release()}


def candidate_digest(files: Files) -> str:
    """Return the SHA-256 of a candidate's names, kinds and contents, as a manifest stores it."""
    total = hashlib.sha256()
    for file in sorted(file for file in files if file.kind != "folder"):
        total.update(os.fsencode(f"{file.path}\0{file.kind}\0{file.size}\0"))
        with file.open() as contents:
            while chunk := contents.read(1 << 20):
                total.update(chunk)
    return total.hexdigest()


def provenance(
    path: Path, environment: Environment, setup: Setup, configuration: Mapping[str, Any], task_sha256: str
) -> Provenance:
    """Describe where the trials of the task at `path` come from, for their manifests."""
    root = root_of(path)
    if ("repository", root) not in setup.shared:
        setup.shared["repository", root] = state_of(root)
    commit, changed = setup.shared["repository", root]
    return Provenance(
        mode="offline-fixture",
        command=tuple(sys.argv),
        commit=commit,
        tracked_files_changed=changed,
        configuration=configuration,
        seeds=(),
        repetitions=1,
        gradeproof=installed_version(),
        **this_machine(),
        sandbox=environment.sandbox,
        image_id=environment.image.id if environment.image else None,
        task=path.name,
        task_path=str(path),
        task_sha256=task_sha256,
        grader_sha256=None,
    )


@functools.cache
def installed_version() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("gradeproof")
    except metadata.PackageNotFoundError:
        return None


def root_of(folder: Path) -> Path | None:
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def git_command(root: Path) -> list[str]:
    """Return a git command prefix for an untrusted repository: it writes nothing and runs no configured program."""
    git = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root)]
    settings = subprocess.run([*git, "config", "--local", "--includes", "--list", "-z"], capture_output=True).stdout
    for key, _, value in (each.partition("\n") for each in settings.decode(errors="surrogateescape").split("\0")):
        if key.startswith("filter.") and not key.endswith(".required") and not value.startswith("git-lfs "):
            if "=" in key:  # It cannot be named on the command line.
                raise OSError(0, "the repository names a filter that cannot be switched off")
            git += ["-c", f"{key}=", "-c", f"{key.rpartition('.')[0]}.required=false"]
    return git


def address_of(root: Path | None) -> str | None:
    """Return the repository's origin as an https URL without credentials, or None."""
    try:
        done = root and subprocess.run([*git_command(root), "config", "remote.origin.url"], capture_output=True)
    except OSError:
        return None
    found = done and re.fullmatch(rb"https://(?:.*@)?([\w.:/~-]+?)(?:\.git)?/?\s*", done.stdout)
    return f"https://{found[1].decode()}" if found else None


def state_of(root: Path | None) -> tuple[str | None, bool | None]:
    """Return the repository's commit and whether a tracked file differs from it. Either is None if unknown."""
    if root is None:
        return None, None
    try:
        asked = ["status", "--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules"]
        done = subprocess.run([*git_command(root), *asked], capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None, None
    status = done.stdout.decode("latin-1").splitlines()
    commit = next((line.split()[-1] for line in status if line.startswith("# branch.oid")), "(initial)")
    return None if commit == "(initial)" else commit, any(not line.startswith("#") for line in status)
