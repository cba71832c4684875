"""What a grader's `drive` works with. All that passes through here lands in the journal."""

from collections.abc import Iterable

from gradeproof.formats.native.program import Program
from gradeproof.journal.view import split_lines
from gradeproof.model.ending import Ending
from gradeproof.model.events import Event
from gradeproof.sandbox.supervisor import Then, Turn


class Process:
    """One start of the candidate. Nothing that the candidate does raises here: its replies just stop."""

    def __init__(self, program: Program, events: list[Event], case: str, number: int) -> None:
        self._program, self._events, self._case = program, events, case
        self._id = f"{case}:{number}"
        self._writes = 0
        self._ended = False
        self._events.append(
            Event("attempt", case, self._id, "grader", {"op": "start", "command": list(program.command)})
        )
        if refused := program.start(keep_state=number > 1):
            self._end(refused, {})

    def send(self, line: str | bytes) -> None:
        """Writes one line, and adds its `\\n`."""
        self._talk([Turn(_joined([line]), replies=0)])

    def receive(self) -> bytes | None:
        """The next line without its `\\n`, or None if the candidate ended or ran out of time."""
        return next(iter(self._talk([Turn(b"", replies=1)])), None)

    def ask(self, lines: Iterable[str | bytes], *, together: bool = False, kill: bool = False) -> list[bytes]:
        """Gets a reply to each line, or as many as come.

        Each line waits for the reply before it, unless they go `together` in one write. With `kill`, the
        candidate is killed within the very call that writes its last reply.
        """
        listed = list(lines)
        turns = [Turn(_joined(listed), len(listed))] if together else [Turn(_joined([line]), 1) for line in listed]
        return self._talk(turns, then="kill" if kill else None)

    def kill(self) -> None:
        """Sends SIGKILL to the candidate and all that it started."""
        self._talk([], then="kill")

    def close(self) -> None:
        """Ends its input, and waits for it to exit."""
        self._talk([], then="close")

    def _talk(self, turns: list[Turn], then: Then = None) -> list[bytes]:
        if self._ended:
            return []
        talk, case, note = self._program.talk(turns, then), self._case, self._events.append
        for turn, replies in zip(turns, talk.replies, strict=False):
            if turn.data:
                self._writes += 1
                note(Event("attempt", case, f"{self._id}.{self._writes}", "grader", {"data": turn.data}, self._id))
            if replies:
                note(Event("response", case, f"{self._id}.{self._writes}", "candidate", {"data": replies}, self._id))
        lines = split_lines(b"".join(talk.replies))
        if then and len(lines) == sum(turn.replies for turn in turns):
            note(Event("attempt", case, self._id, "grader", {"op": then}))
        if talk.ending:
            self._end(talk.ending, talk.usage)
        return lines

    def _end(self, ending: Ending, usage: dict[str, float]) -> None:
        self._ended = True
        call = (self._case, self._id, "supervisor")
        if ending.cap:
            self._events.append(
                Event("decision", *call, {"cap": ending.cap}, reason=self._program.limits.describe(ending.cap))
            )
        self._events.append(Event("effect", *call, {"ending": ending.model_dump()}))
        if usage:
            self._events.append(Event("usage", *call, usage))


class Session:
    """One case's access to the candidate. The state folder starts empty, and lasts from start to start."""

    def __init__(self, program: Program, case: str, events: list[Event]) -> None:
        self._program, self._case, self._events = program, case, events
        self._processes: list[Process] = []

    def start(self) -> Process:
        """Starts the candidate. If it is running, it is killed first."""
        self.kill()
        self._processes.append(Process(self._program, self._events, self._case, len(self._processes) + 1))
        return self._processes[-1]

    def kill(self) -> None:
        """Kills the candidate, if it is running."""
        if self._processes:
            self._processes[-1].kill()


def _joined(lines: list[str | bytes]) -> bytes:
    encoded = [line.encode() if isinstance(line, str) else line for line in lines]
    if any(ord("\n") in line for line in encoded):
        raise ValueError("a line cannot hold \\n; send each line apart")
    return b"\n".join([*encoded, b""])
