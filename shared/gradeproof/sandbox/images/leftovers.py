"""Creates temporary folders, and removes the folders and containers that a killed gradeproof process left behind."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gradeproof.sandbox.images.names import LABEL, machine_id, owner
from gradeproof.util import paths
from gradeproof.util.errands import as_errand
from gradeproof.util.errors import HarnessError

OWNED = re.compile(r"gradeproof-([0-9a-f]{12}-\d+)-\w+")


@contextmanager
def scratch(within: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder named after this process, so that `clear_leftovers` can tell when it is abandoned."""
    with tempfile.TemporaryDirectory(prefix=f"gradeproof-{owner()}-", dir=within, ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def guarded_scratch() -> Iterator[Path]:
    """Yield a temporary folder that a small process removes at once if this one is killed."""
    with scratch() as folder:
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        guard = subprocess.Popen(["sh", "-c", 'read -r _ || rm -rf "$0"', folder], stdin=subprocess.PIPE, **quiet)
        try:
            yield folder
        finally:
            guard.communicate(b"\n")


def clear_leftovers() -> None:
    """Remove the temporary folders and containers whose owner ran on this machine and has exited."""
    for folder in (Path(tempfile.gettempdir()), paths.cache() / "rootfs"):
        with suppress(OSError):
            for path in folder.glob("gradeproof-*"):
                if (name := OWNED.fullmatch(path.name)) and _is_gone(name[1]) and path.lstat().st_uid == os.geteuid():
                    shutil.rmtree(path, ignore_errors=True)
    as_errand(_remove_abandoned_containers)


def _remove_abandoned_containers() -> None:
    from gradeproof.sandbox.images.engine import Engine  # Most users of `scratch` have no need of the Docker client.

    with suppress(HarnessError), Engine() as engine:
        for identifier, who in engine.labelled_containers(LABEL).items():
            if _is_gone(who):
                engine.remove_container(identifier)


def _is_gone(name: str) -> bool:
    """Return whether the owner `name` is a process of this machine that is known to be dead or a zombie."""
    machine, _, process = name.partition("-")
    if machine != machine_id() or not process.isdecimal():
        return False
    try:
        os.kill(int(process), 0)
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"
    except ProcessLookupError:
        return True
    except (OSError, OverflowError):
        return False
