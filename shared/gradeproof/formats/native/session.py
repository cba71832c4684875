"""What a grader's `drive` works with. All that passes through here lands in the journal."""

from collections.abc import Iterable, Sequence

from gradeproof.formats.native.program import Program
from gradeproof.model.ending import Ending
from gradeproof.model.events import Event
from gradeproof.sandbox.supervisor import Then, Turn


class Process:
    """One start of the candidate. Nothing that the candidate does raises here: its replies just stop."""

    def __init__(self, program: Program, events: list[Event], case: str, number: int) -> None:
        self._program, self._events, self._case = program, events, case
        self._id = f"{case}:{number}"
        self._sent = self._received = 0
        self._ended = False
        self._events.append(
            Event("attempt", case, self._id, "grader", {"op": "start", "command": list(program.command)})
        )
        if refused := program.start(keep_state=number > 1):
            self._end(refused, {})

    def send(self, line: str | bytes) -> None:
        """Writes one line, and adds its `\\n`."""
        self._talk([[_encoded(line)]], replies=False)

    def receive(self) -> bytes | None:
        """The next line without its `\\n`, or None if the candidate ended or ran out of time."""
        return next(iter(self._talk([[]])), None)

    def ask(self, lines: Iterable[str | bytes], *, together: bool = False, kill: bool = False) -> list[bytes]:
        """Gets a reply to each line, or as many as come.

        Each line waits for the reply before it, unless they go `together` in one write. With `kill`, the
        candidate is killed within the very call that writes its last reply.
        """
        encoded = [_encoded(line) for line in lines]
        groups = [encoded] if together and encoded else [[line] for line in encoded]
        return self._talk(groups, then="kill" if kill else None)

    def kill(self) -> None:
        """Sends SIGKILL to the candidate and all that it started."""
        self._talk([], then="kill")

    def close(self) -> None:
        """Ends its input, and waits for it to exit."""
        self._talk([], then="close")

    def _talk(self, groups: Sequence[Sequence[bytes]], *, replies: bool = True, then: Then = None) -> list[bytes]:
        if self._ended:
            return []
        turns = [Turn(b"".join(line + b"\n" for line in group), (len(group) or 1) * replies) for group in groups]
        talk = self._program.talk(turns, then)
        case, parent, note, at = self._case, self._id, self._events.append, 0
        for group, turn in zip(groups[: talk.begun], turns, strict=False):
            for line in group:
                self._sent += 1
                note(Event("attempt", case, f"{parent}.{self._sent}", "grader", {"data": line}, parent))
            for line in talk.lines[at : at + turn.replies]:
                self._received += 1
                note(Event("response", case, f"{parent}.{self._received}", "candidate", {"data": line}, parent))
            at += turn.replies
        if then and len(talk.lines) == sum(turn.replies for turn in turns):
            note(Event("attempt", case, parent, "grader", {"op": then}))
        if talk.ending:
            self._end(talk.ending, talk.usage)
        return talk.lines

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


def _encoded(line: str | bytes) -> bytes:
    data = line.encode() if isinstance(line, str) else line
    if b"\n" in data:
        raise ValueError("a line cannot hold \\n; send each line apart")
    return data
