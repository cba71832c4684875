"""Reads the commit and the origin of the git repository that holds a task."""

import re
import subprocess
from pathlib import Path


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
