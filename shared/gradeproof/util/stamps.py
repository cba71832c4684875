"""Tells whether large folders have changed, from their files' sizes and times and without reading them."""

import functools
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
# Installing or upgrading anything touches one of these.
HOST_MARKS = (
    *("/usr/bin", "/usr/local/bin", "/usr/bin/python3", "/usr/bin/node", "/usr/bin/strace", "/etc/ld.so.cache"),
    *("/var/lib/dpkg/status", "/var/lib/rpm", "/var/lib/pacman/local"),
)
_forgetters: list[Callable[[], None]] = []


def once_per_command(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function that looks at the disk, until `look_again` is called."""
    cached = functools.cache(function)
    _forgetters.append(cached.cache_clear)
    return cached


def look_again() -> None:
    for forget in _forgetters:
        forget()


def files_under(path: str, without: Container[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each readable file and link in a folder, or the file itself. Bytecode that Python caches is left out."""
    pending = [os.path.realpath(path)]
    while pending:
        try:  # It is quicker than `suppress`, which counts for the 50,000 files of an environment.
            status = os.lstat(current := pending.pop())
            if stat.S_ISDIR(status.st_mode):
                names = [] if current in without else sorted(os.listdir(current))
                pending += [f"{current}/{name}" for name in names if name != "__pycache__"]
                continue
        except OSError:
            continue
        yield current, status


@once_per_command
def stamp_of(path: Path, without: tuple[str, ...] = ()) -> str:
    """Return a hash that changes when a file under `path` is added, removed or edited, even if its time is set back."""
    files = files_under(str(path), without)
    marks = [(name, status.st_ino, status.st_size, status.st_ctime_ns) for name, status in files]
    return hashlib.sha256(ascii(marks).encode()).hexdigest()


def host_part() -> object:
    """Return the modification times of the host's system folders, which stand in for an image's id."""
    marks = {}
    for path in HOST_MARKS:
        with suppress(OSError):
            marks[path] = os.stat(path).st_mtime_ns
    return marks


def is_personal(folder: Path) -> bool:
    """Return whether a folder is, or holds, the home folder or the temporary one."""
    places = (Path.home(), tempfile.gettempdir(), "/tmp")
    return any(Path(os.path.realpath(place)).is_relative_to(os.path.realpath(folder)) for place in places)


def named_by(variables: Iterable[str]) -> tuple[Path, ...]:
    """Return the files and folders that variables name. One such as NLTK_DATA is of no use without its folder."""
    values = (Path(os.environ.get(name, "")) for name in variables)
    return tuple(path for path in values if path.is_absolute() and os.path.exists(path) and not is_personal(path))


def variables_part(variables: Iterable[str]) -> object:
    """Return the values of variables, with the state of what they name."""
    return [{name: os.environ.get(name) for name in variables}, list(map(stamp_of, named_by(variables)))]
