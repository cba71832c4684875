"""Temporary folders and containers carry their owner's name, so that a later run can clear what a killed one left."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradeproof.images import asking
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError

LABEL = "dev.gradeproof.trial"
OWNED = re.compile(r"gradeproof-([0-9a-f]{12}-\d+)-\w+")


def owner() -> str:
    return f"{_machine()}-{os.getpid()}"


@contextmanager
def scratch(within: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"gradeproof-{owner()}-", dir=within, ignore_cleanup_errors=True) as name:
        yield Path(name)


def clear_leftovers() -> None:
    """Only of processes that ran on this machine, and are gone."""
    for folder in (Path(tempfile.gettempdir()), paths.cache() / "rootfs"):
        with suppress(OSError):
            for path in folder.glob("gradeproof-*"):
                if (name := OWNED.fullmatch(path.name)) and _is_gone(name[1]) and path.lstat().st_uid == os.geteuid():
                    shutil.rmtree(path, ignore_errors=True)
    with suppress(HarnessError):
        if orphans := [identifier for identifier, name in asking.labelled_containers(LABEL).items() if _is_gone(name)]:
            from gradeproof.images.engine import Engine

            with Engine() as engine:
                for identifier in orphans:
                    engine.remove_container(identifier)


@functools.cache
def _machine() -> str:
    """Within which a process id means one process."""
    marks = [os.uname().nodename]
    with suppress(OSError):
        marks += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(ascii(marks).encode()).hexdigest()[:12]


def _is_gone(name: str) -> bool:
    machine, _, process = name.partition("-")
    if machine != _machine() or not process.isdecimal():
        return False
    try:
        os.kill(int(process), 0)
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"
    except ProcessLookupError:
        return True
    except (OSError, OverflowError):
        return False
