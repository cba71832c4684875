"""The view of one test case's events that a grader's `judge` function receives."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from gradeproof.model.acts import Act, Request
from gradeproof.model.ending import Ending
from gradeproof.model.events import Event, Kind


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
    return data.split(b"\n")[:-1]
