"""Collects the events of one test case while it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gradeproof.model.ending import Ending
from gradeproof.model.events import Event
from gradeproof.model.limits import Limits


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
