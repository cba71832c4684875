"""The objects through which a grader's `drive` runs the candidate. Everything they do is recorded in the journal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from gradeproof.evidence.journal.view import CaseLog, Journal, split_lines
from gradeproof.formats.native.grader import Grader
from gradeproof.formats.native.program import Program
from gradeproof.model.events import Event, Kind
from gradeproof.model.grade import Case
from gradeproof.model.limits import Ending
from gradeproof.model.snapshot import Entry, Extent, Snapshot
from gradeproof.model.task import Tool
from gradeproof.sandbox.supervisor import RefusedError, Supervisor, Then, Turn
from gradeproof.util.recent import Recent

_turns_of_text = Recent[list[Turn]](24 << 20)  # Every candidate of a seed is sent the same lines.
TURN_BYTES = 200  # what a turn takes in memory, beside its data


class Workspace:
    """The folder in which rounds run. Paths are relative to it, and new files replace what the candidate left there."""

    def __init__(self, program: Program, log: CaseLog, kill: Callable[[], None]) -> None:
        self._program, self._log, self._kill = program, log, kill
        self._rounds = 0
        if not log.starts and (supervisor := self._idle()):
            with program.waiting():
                supervisor.clear()
        log.has_workspace = True

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Create these files and their parent folders."""
        self._put([(path, text.encode() if isinstance(text, str) else text, "file") for path, text in files.items()])

    def mkdir(self, *paths: str) -> None:
        self._put([(path, b"", "folder") for path in paths])

    def symlink(self, links: Mapping[str, str]) -> None:
        """Make each key a symbolic link to its value."""
        self._put([(path, target.encode(), "link") for path, target in links.items()])

    def hardlink(self, links: Mapping[str, str]) -> None:
        """Make each key a hard link to its value."""
        self._put([(path, target.encode(), "hardlink") for path, target in links.items()])

    def mkfifo(self, *paths: str) -> None:
        self._put([(path, b"", "fifo") for path in paths])

    def remove(self, *paths: str) -> None:
        self._put([(path, b"", "absent") for path in paths])

    def run_round(self) -> None:
        """Run the candidate to its end, with the task's prompt on stdin, and take a snapshot before and after."""
        self._rounds += 1
        before = self._snapshot()
        self._note("effect", {"round": self._rounds, "when": "before", **_stored(before)})
        prompt = f"{self._program.prompt}\n## Now\n\nThis is round {self._rounds}.\n"
        outcome = self._program.play_round(self._rounds, prompt).model_dump()
        after = self._snapshot()
        seen = {"outcome": outcome, "changes": after.changes_since(before), **_stored(after)}
        self._note("effect", {"round": self._rounds, "when": "after", **seen})

    def _snapshot(self) -> Snapshot:
        if not (supervisor := self._idle()):
            return Snapshot(problem=f"the candidate was not started: {self._program.refusal}")
        with self._program.waiting():
            return supervisor.snapshot(Extent())

    def _put(self, files: list[tuple[str, bytes, str]]) -> None:
        for path, *_ in files:
            if {"", ".", ".."} & set(path.split("/")):
                raise ValueError(f"{path!r} is not a plain path within the workspace")
        self._note("attempt", {"op": "put", "files": [[path, kind] for path, _, kind, *_ in files]})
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
    spans = pairwise(accumulate((size for _, _, _, size, _ in listed), initial=0))
    entries = {
        path: Entry(path, kind, mode, data[start:end], problem)
        for (path, kind, mode, _, problem), (start, end) in zip(listed, spans, strict=True)
    }
    return Snapshot(entries, event.value["problem"])


class Process:
    """One start of the candidate. Nothing that the candidate does raises here: its replies just stop."""

    def __init__(self, program: Program, log: CaseLog, *, shared: bool) -> None:
        self._program, self._log, self._shared = program, log, shared
        self._writes = 0
        self._ended = False
        resumed = shared and program.running
        self._id, keep = program.begin_call("resume" if resumed else "start")
        if not resumed and (refused := program.start(keep)):
            self._end(refused, {})

    def send(self, line: str | bytes) -> None:
        """Write one line, adding its `\\n`."""
        self._talk([Turn(_joined([line]), replies=0)])

    def receive(self) -> bytes | None:
        """Return the next line without its `\\n`, or None if the candidate ended or ran out of time."""
        return next(iter(self._talk([Turn(b"", replies=1)])), None)

    def ask(self, lines: Iterable[str | bytes], *, together: bool = False, kill: bool = False) -> list[bytes]:
        """Send the lines and return the replies, which are fewer if the candidate ends early.

        Each line waits for the reply before it, unless they go `together` in one write. With `kill`, the
        candidate is killed within the very call that writes its last reply.
        """
        # The supervisor gets them all at once, so that replies do not each cross Docker's API.
        return self._talk(_turns(tuple(lines), together), then="kill" if kill else None)

    def kill(self) -> None:
        """Send SIGKILL to the candidate and every process that it started."""
        self._talk([], then="kill")

    def close(self) -> None:
        """Close the candidate's stdin, and wait for it to exit."""
        self._talk([], then="close")

    def _talk(self, turns: list[Turn], then: Then = None) -> list[bytes]:
        if self._ended:
            return []
        talk = self._program.talk(turns, then)
        case = self._log.case
        note = self._log.events.append
        for turn, replies in zip(turns, talk.replies, strict=False):
            if turn.data:
                self._writes += 1
                note(Event("attempt", case, f"{self._id}.{self._writes}", "grader", {"data": turn.data}, self._id))
            if replies:
                note(Event("response", case, f"{self._id}.{self._writes}", "candidate", {"data": replies}, self._id))
        lines = [line for replies in talk.replies for line in split_lines(replies)]
        if then and len(lines) == sum(turn.replies for turn in turns):
            note(Event("attempt", case, self._id, "grader", {"op": then}))
        if talk.ending:
            self._end(talk.ending, talk.usage)
        return lines

    def _end(self, ending: Ending, usage: dict[str, float]) -> None:
        self._ended = True
        self._log.end(self._id, ending, usage, self._program.limits)


class Session:
    """One case's access to the candidate. The state folder starts empty, and lasts from start to start."""

    def __init__(self, program: Program, case: str, events: list[Event]) -> None:
        self._program, self._log = program, CaseLog(case, events)
        self._process: Process | None = None
        self._workspace: Workspace | None = None
        program.begin_case(self._log)

    def start(self, *, shared: bool = False, tools: Sequence[Tool] = ()) -> Process:
        """Start the candidate. If it is running, it is killed first.

        A `shared` start outlives its case, and the next case that asks for one goes on with it. That spares a
        start for each case, where cases need no fresh process. A model that stands in for the program is shown `tools`.
        """
        self.kill()
        self._program.tools = tools
        # An observed step must end within its case.
        self._process = Process(self._program, self._log, shared=shared and not self._program.recorder)
        return self._process

    def kill(self) -> None:
        """Kill the candidate, if it is running."""
        if self._process:
            self._process.kill()

    @property
    def workspace(self) -> Workspace:
        """A folder to run rounds in. It starts empty, and lasts for the case."""
        self._workspace = self._workspace or Workspace(self._program, self._log, self.kill)
        return self._workspace

    def _finish(self) -> Journal:
        if self._process and self._process._shared and not self._process._ended:
            self._process._end(Ending(summary="was left running for the next case"), {})
        self.kill()
        return Journal(self._log.events)


def driven(grader: Grader, case: Case, session: Session) -> Journal:
    """Let the grader drive one case, and return its journal. A harness error is raised even if the grader caught it."""
    try:
        grader.drive(case, session)
    finally:
        if failure := session._program.failure:
            raise failure
    return session._finish()


def _turns(lines: tuple[str | bytes, ...], together: bool) -> list[Turn]:
    is_text = set(map(type, lines)) == {str}  # Bytes need no encoding, so they are not worth keeping.
    if is_text and (known := _turns_of_text.get((lines, together))):
        return known
    turns = [Turn(_joined(lines), len(lines))] if together else [Turn(_joined([line]), 1) for line in lines]
    if is_text:
        _turns_of_text.put((lines, together), turns, sum(len(turn.data) + TURN_BYTES for turn in turns))
    return turns


def _joined(lines: Sequence[str | bytes]) -> bytes:
    encoded = [line.encode() if isinstance(line, str) else line for line in lines]
    if any(ord("\n") in line for line in encoded):
        raise ValueError("a line cannot hold \\n; send each line apart")
    return b"\n".join([*encoded, b""])
