"""The folder that keeps a run. Every file in it is whole, whenever the run is interrupted."""

import json
import os
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from gradeproof.images.leftovers import clear_leftovers
from gradeproof.model.frozen import Frozen
from gradeproof.reports.pages import pages_in, write_pages
from gradeproof.reports.sections import Report
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path, whole, write_whole

VERSION = 1
OURS = ("results.json", "tasks", "blobs", "run.json")


def safe_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).lstrip(".")[:100] or "_"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class RunFolder:
    path: Path
    id: str
    started: str = field(default_factory=_now)
    _taken: Counter[str] = field(default_factory=Counter)

    @classmethod
    def create(cls, out: Path | None) -> "RunFolder":
        identifier = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
        path = real_path(out) if out else platformdirs.user_state_path("gradeproof") / "runs" / identifier
        run = cls(path, identifier)
        clear_leftovers()
        try:
            path.mkdir(parents=True, exist_ok=True)
            _set_aside_earlier_run(path)
            run._describe(finished=None)
        except OSError as error:
            raise UsageError(f"cannot write to {path} ({error.strerror}); name another folder with --out") from None
        return run

    def claim(self, parent: str, name: str) -> str:
        """A path within the run that nothing else has, even if two names are alike."""
        wanted = f"{parent}/{safe_name(name)}"
        self._taken[wanted] += 1
        return wanted if self._taken[wanted] == 1 else f"{wanted}~{self._taken[wanted]}"

    def keep_results(self, results: Frozen) -> None:
        with whole(self.path / "results.json") as partial, partial.open("w", encoding="ascii") as file:
            file.writelines(results.json_parts())

    def finish(self, results: Report) -> None:
        self.keep_results(results)
        write_pages(self.path, results)
        self._describe(finished=_now())

    def _describe(self, finished: str | None) -> None:
        document = {"version": VERSION, "id": self.id, "command": sys.argv, "started": self.started}
        write_whole(self.path / "run.json", json.dumps({**document, "finished": finished}, indent=2).encode())


def _set_aside_earlier_run(path: Path) -> None:
    if not (present := [name for name in OURS if os.path.lexists(path / name)]):
        return
    try:
        description = json.loads((path / "run.json").read_bytes())
        earlier = path / "earlier" / safe_name(description["id"])
    except (OSError, ValueError, KeyError, TypeError):
        raise UsageError(f"{path} has a {present[0]} that is not from a run; name another folder with --out") from None
    earlier.mkdir(parents=True, exist_ok=True)
    for name in (*pages_in(path), *present):
        (path / name).rename(earlier / name)
