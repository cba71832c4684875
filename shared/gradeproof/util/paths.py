"""Locates gradeproof's bundled folders and its cache."""

import functools
import os
import shutil
import sys
from pathlib import Path

import platformdirs

from gradeproof.util.files import real_path

PACKAGE = Path(__file__).resolve().parent.parent


def bundled(name: str) -> Path:
    """Return the folder `observer`, `tasks` or `templates`: inside the package in a wheel, or atop a checkout."""
    packed = PACKAGE / "bundled" / name
    return packed if packed.is_dir() else PACKAGE.parent.parent / name


@functools.cache
def observer_source(name: str) -> str:
    """Return the text of a program that runs inside a sandbox, by its path under `observer/`."""
    return (bundled("observer") / name).read_text("utf-8")


@functools.cache
def shell_source(name: str) -> str:
    """Return a shell program of `observer/` without its comment lines, in which a task's `pgrep -f` could match."""
    return "".join(line for line in observer_source(name).splitlines(True) if not line.lstrip().startswith("#"))


def cache() -> Path:
    """Return the cache folder for unpacked images and lock files, which sandboxes must be able to enter."""
    if chosen := os.environ.get("GRADEPROOF_CACHE"):
        return real_path(chosen)
    # Root runs bubblewrap as nobody, who cannot enter root's home folder.
    return Path("/var/cache/gradeproof") if os.geteuid() == 0 else platformdirs.user_cache_path("gradeproof")


def results_cache() -> Path:
    """Return the cache folder for results. No sandbox reads it, so root keeps it in its home folder too."""
    chosen = os.environ.get("GRADEPROOF_CACHE")
    return (cache() if chosen else platformdirs.user_cache_path("gradeproof")) / "results"


def made_cache() -> Path:
    """Return `cache()`, after creating it if needed."""
    if not cache().is_dir():
        cache().mkdir(parents=True, exist_ok=True)
        cache().chmod(0o755)  # Whatever the umask.
    return cache()


def rootfs(image_id: str) -> Path:
    return cache() / "rootfs" / image_id.rpartition(":")[2]


def this_program() -> list[str]:
    """Return the command that runs this installation, in a form that works when pasted."""
    script = Path(sys.executable).with_name("gradeproof")
    if not script.exists():
        return [sys.executable, "-m", "gradeproof"]
    return ["gradeproof" if shutil.which("gradeproof") == str(script) else str(script)]
