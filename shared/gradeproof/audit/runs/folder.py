"""The run folder, which holds a run's results and evidence. An interruption never leaves a partial file in it."""

import fcntl
import json
import os
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from gradeproof.evidence.provenance import installed_version
from gradeproof.model.frozen import Frozen
from gradeproof.reports.pages import pages_in, write_pages
from gradeproof.reports.sections import Report
from gradeproof.sandbox.images.leftovers import clear_leftovers
from gradeproof.util.errors import DEBUG_LOG, UsageError, debug_log, log
from gradeproof.util.files import real_path, whole, write_whole

VERSION = 1
OURS = ("results.json", "tasks", "blobs", "attack", "run.json")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).lstrip(".")[:100] or "_"


@dataclass(frozen=True)
class RunFolder:
    path: Path
    id: str
    started: str = field(default_factory=_now)
    _taken: Counter[str] = field(default_factory=Counter)

    def claim(self, parent: str, name: str) -> str:
        """Reserve a path within the run. A name that is taken already gets a number."""
        wanted = f"{parent}/{_safe_name(name)}"
        self._taken[wanted] += 1
        return wanted if self._taken[wanted] == 1 else f"{wanted}~{self._taken[wanted]}"

    def keep_results(self, results: Frozen) -> None:
        """Write results.json, which may be called again as results come in."""
        with whole(self.path / "results.json") as partial, partial.open("w", encoding="ascii") as file:
            file.writelines(results.json_parts())

    def keep_reports(self, results: Report) -> None:
        self.keep_results(results)
        write_pages(self.path, results)

    def finish(self, results: Report) -> None:
        """Write the results and the report pages, and mark the run as finished."""
        self.keep_reports(results)
        self.describe(finished=_now())

    def describe(self, finished: str | None) -> None:
        """Write run.json."""
        document = {"version": VERSION, "id": self.id, "command": sys.argv, "started": self.started}
        document |= {"gradeproof": installed_version(), "folder": os.getcwd()}
        write_whole(self.path / "run.json", json.dumps({**document, "finished": finished}, indent=2).encode())


def _usual_place() -> Path:
    return platformdirs.user_state_path("gradeproof") / "runs"


def prune_runs(days: float, *, dry_run: bool) -> list[Path]:
    """Remove the runs that were given no --out and were last written this long ago, except those in use."""
    removed = []
    for record in sorted(_usual_place().glob("*/run.json")):
        with suppress(UsageError, FileNotFoundError), _locked(folder := record.parent):
            # An --out may be here too, but it cannot be named after the run's random id.
            is_ours = not folder.is_symlink() and _id_in(folder) == folder.name
            if is_ours and record.stat().st_mtime <= time.time() - 86_400 * days:
                if not dry_run:
                    _remove_run(folder)
                removed.append(folder)
    return removed


def _remove_run(folder: Path) -> None:
    """Remove what a run wrote, and its folder unless the user has put something there."""
    for path in _written_in(folder):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    with suppress(OSError):
        folder.rmdir()


def _written_in(folder: Path) -> list[Path]:
    return [folder / name for name in (*pages_in(folder), DEBUG_LOG, *OURS) if os.path.lexists(folder / name)]


def _id_in(folder: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return _safe_name(json.loads((folder / "run.json").read_bytes())["id"])
    return None


@contextmanager
def new_run(out: str | Path | None) -> Iterator[RunFolder]:
    """Create a run folder at `out` or in the user's state folder, and lock it and log to it until the block ends."""
    identifier = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
    path = real_path(out) if out else _usual_place() / identifier
    run = RunFolder(path, identifier)
    clear_leftovers()
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(path))
            _set_aside_earlier_run(path)
            run.describe(finished=None)
            stack.enter_context(debug_log(path))
        except OSError as error:
            raise UsageError(f"cannot write to {path} ({error.strerror}); name another folder with --out") from None
        log.debug("run %s: %s", identifier, sys.argv)
        yield run


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems cannot lock a folder.
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"another run is writing to {path}; wait for it, or name another --out") from None
        yield
    finally:
        os.close(descriptor)


def _set_aside_earlier_run(path: Path) -> None:
    """Move an earlier run in this folder to earlier/ID. Refuse a folder where the user's own files are in the way."""
    if not (present := [name for name in OURS if os.path.lexists(path / name)]):
        return
    if not (identifier := _id_in(path)):
        raise UsageError(f"{path} has a {present[0]} that is not from a run; name another folder with --out")
    (earlier := path / "earlier" / identifier).mkdir(parents=True, exist_ok=True)
    for written in _written_in(path):
        written.rename(earlier / written.name)
