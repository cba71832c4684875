"""Collects one case's events, and numbers the candidate's starts."""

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
        """Gives the id of the call."""
        self.starts += 1
        call = f"{self.case}:{self.starts}"
        self.events.append(Event("attempt", self.case, call, "grader", {"op": op, "command": list(command)}))
        return call

    def end(self, call: str, ending: Ending, usage: dict[str, float], limits: Limits) -> None:
        where = (self.case, call, "supervisor")
        if ending.cap:
            self.events.append(Event("decision", *where, {"cap": ending.cap}, reason=limits.describe(ending.cap)))
        self.events.append(Event("effect", *where, {"ending": ending.model_dump()}))
        if usage:
            self.events.append(Event("usage", *where, usage))
