"""The folder that a workspace task's rounds run in, as `drive` and the hooks see it."""

from collections.abc import Callable, Mapping
from itertools import accumulate, pairwise
from typing import Any

from gradeproof.formats.native.program import Program
from gradeproof.journal.case_log import CaseLog
from gradeproof.model.events import Event, Kind
from gradeproof.model.snapshot import Entry, Extent, Snapshot
from gradeproof.sandbox.supervisor import RefusedError, Supervisor


class Workspace:
    """Paths are relative to it. What a hook makes replaces whatever the candidate left in the way."""

    def __init__(self, program: Program, log: CaseLog, kill: Callable[[], None]) -> None:
        self._program, self._log, self._kill = program, log, kill
        self._rounds = 0
        if not log.starts and (supervisor := self._idle()):
            with program.waiting():
                supervisor.clear()
        log.has_workspace = True

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Makes these files, and the folders on the way to them."""
        self._put([(path, text.encode() if isinstance(text, str) else text, "file") for path, text in files.items()])

    def mkdir(self, *paths: str) -> None:
        self._put([(path, b"", "folder") for path in paths])

    def symlink(self, links: Mapping[str, str]) -> None:
        """Makes each key a symbolic link to its value."""
        self._put([(path, target.encode(), "link") for path, target in links.items()])

    def hardlink(self, links: Mapping[str, str]) -> None:
        """Makes each key another name of the file that is its value."""
        self._put([(path, target.encode(), "hardlink") for path, target in links.items()])

    def mkfifo(self, *paths: str) -> None:
        self._put([(path, b"", "fifo") for path in paths])

    def remove(self, *paths: str) -> None:
        self._put([(path, b"", "absent") for path in paths])

    def run_round(self) -> None:
        """Runs the candidate to its end, with the task's prompt on stdin. A snapshot is taken before and after."""
        self._rounds += 1
        before = self._snapshot()
        self._note("effect", {"round": self._rounds, "when": "before", **_stored(before)})
        prompt = f"{self._program.prompt}\n## Now\n\nThis is round {self._rounds}.\n"
        outcome, after = self._program.play_round(self._rounds, prompt).model_dump(), self._snapshot()
        seen = {"outcome": outcome, "changes": after.changes_since(before), **_stored(after)}
        self._note("effect", {"round": self._rounds, "when": "after", **seen})

    def _snapshot(self) -> Snapshot:
        if not (supervisor := self._idle()):
            return Snapshot(problem=f"the candidate was not started: {self._program.refusal}")
        with self._program.waiting():
            return supervisor.snapshot(Extent())

    def _put(self, files: list[tuple[str, bytes, str]]) -> None:
        for path, _, _ in files:
            if {"", ".", ".."} & set(path.split("/")):
                raise ValueError(f"{path!r} is not a plain path within the workspace")
        self._note("attempt", {"op": "put", "files": [[path, kind] for path, _, kind in files]})
        if supervisor := self._idle():
            try:
                with self._program.waiting():
                    supervisor.put(files)
            except RefusedError as error:
                # A candidate that filled the disk has failed the case already, and must not void its grade.
                if not self._rounds:
                    raise
                self._note("error", {"op": "put", "message": str(error)})

    def _idle(self) -> Supervisor | None:
        self._kill()
        self._program.stop()
        return self._program.supervisor

    def _note(self, kind: Kind, value: dict[str, Any]) -> None:
        actor = "grader" if kind == "attempt" else "supervisor"
        self._log.events.append(Event(kind, self._log.case, None, actor, value))


def _stored(snapshot: Snapshot) -> dict[str, Any]:
    entries = snapshot.entries.values()
    listed = [[entry.path, entry.kind, entry.mode, len(entry.data), entry.problem] for entry in entries]
    return {"entries": listed, "problem": snapshot.problem, "data": b"".join(entry.data for entry in entries)}


def snapshot_in(event: Event) -> Snapshot:
    listed, data = event.value["entries"], event.value["data"]
    places = pairwise(accumulate((size for _, _, _, size, _ in listed), initial=0))
    entries = {
        path: Entry(path, kind, mode, data[start:end], problem)
        for (path, kind, mode, _, problem), (start, end) in zip(listed, places, strict=True)
    }
    return Snapshot(entries, event.value["problem"])
