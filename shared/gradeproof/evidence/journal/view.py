"""One case's events: `CaseLog` collects them, and `Journal` is how a grader reads them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gradeproof.model.events import Act, Event, Kind, Request
from gradeproof.model.limits import Ending, Limits

LONG_LINE = 512


@dataclass(frozen=True)
class Transcript:
    """The lines sent to and received from one start of the candidate, without newlines, and how it ended."""

    _events: Sequence[Event] = field(repr=False)
    ending: Ending

    @cached_property
    def sent(self) -> list[bytes]:
        return self._lines("attempt")

    @cached_property
    def received(self) -> list[bytes]:
        return self._lines("response")

    def _lines(self, kind: Kind) -> list[bytes]:
        return [line for event in self._events if event.kind == kind for line in split_lines(event.value["data"])]


class Journal:
    """What the harness observed in one case. It is built from events alone, so a stored case reads the same."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.events = tuple(events)
        exchanges = defaultdict(list)
        for event in self.events:
            exchanges[event.parent_id].append(event)
        endings = (event for event in exchanges[None] if event.kind == "effect" and "ending" in event.value)
        self.starts = tuple(Transcript(exchanges[e.call_id], Ending(**e.value["ending"])) for e in endings)

    @cached_property
    def acts(self) -> list[Act]:
        """The file and socket accesses that were traced. Empty unless the task has a policy."""
        return acts_in(self.events)

    @cached_property
    def requests(self) -> list[Request]:
        """The HTTP requests that the policy's service received."""
        seen = (event.value for event in self.events if event.actor_id == "service")
        return [Request(*(value[name] for name in Request._fields)) for value in seen]


def acts_in(events: Iterable[Event]) -> list[Act]:
    return [Act(*(event.value[name] for name in Act._fields)) for event in events if event.actor_id == "tracer"]


def split_lines(data: bytes) -> list[bytes]:
    """Return the complete lines, without their newlines."""
    lines, start = [], 0
    # `split` looks at one byte at a time, so `find` is many times as fast until the lines get short.
    while len(data) - start > LONG_LINE and (end := data.find(b"\n", start)) - start > LONG_LINE:
        lines.append(data[start:end])
        start = end + 1
    return lines + data[start:].split(b"\n")[:-1]


@dataclass
class CaseLog:
    case: str | None = None
    events: list[Event] = field(default_factory=list)
    starts: int = 0
    has_workspace: bool = False

    def start(self, op: str, command: Sequence[str]) -> str:
        """Record a start of the candidate, and return the id of that call."""
        self.starts += 1
        call = f"{self.case}:{self.starts}"
        self.events.append(Event("attempt", self.case, call, "grader", {"op": op, "command": list(command)}))
        return call

    def end(self, call: str, ending: Ending, usage: dict[str, float], limits: Limits) -> None:
        """Record how a call ended, the limit that it exceeded if any, and the resources that it used."""
        where = (self.case, call, "supervisor")
        if ending.cap:
            self.events.append(Event("decision", *where, {"cap": ending.cap}, reason=limits.describe(ending.cap)))
        self.events.append(Event("effect", *where, {"ending": ending.model_dump()}))
        if usage:
            self.events.append(Event("usage", *where, usage))
