"""Counts a journal's events for the manifest's ledger, so that `recheck` can detect an edited journal."""

from collections import Counter
from dataclasses import dataclass, field

from gradeproof.model.axes import Usage
from gradeproof.model.events import Event
from gradeproof.model.evidence import Ledger
from gradeproof.model.limits import TIME_CAPS


@dataclass
class Tally:
    """Running totals over a trial's events: calls, effects, seconds and tokens."""

    events: int = 0
    calls: Counter[str] = field(default_factory=Counter)  # by "case/call", as is `effects`
    effects: Counter[str] = field(default_factory=Counter)
    seconds: float | None = None
    strace: str | None = None  # its version, if the trial was observed
    ran_out_of_time: bool = False
    _tokens: dict[str, list[Usage]] = field(default_factory=dict)  # by actor, one item for each reply

    def count(self, event: Event) -> None:
        self.events += 1
        if event.kind in ("attempt", "effect"):
            (self.calls if event.kind == "attempt" else self.effects)[f"{event.item_id}/{event.call_id}"] += 1
            self.strace = self.strace or event.value.get("strace")
        elif event.kind == "decision":
            self.ran_out_of_time |= event.value.get("cap") in TIME_CAPS
        elif event.kind == "usage":
            if event.actor_id != "judge":
                self.seconds = round((self.seconds or 0) + event.value["seconds"], 4)
            if "tokens" in event.value:
                self._tokens.setdefault(event.actor_id, []).append(Usage.from_provider(event.value["tokens"] or {}))

    def usage(self, actor: str) -> Usage | None:
        return Usage.total(self._tokens.get(actor, ()))

    def replies(self, actor: str) -> int:
        return len(self._tokens.get(actor, ()))

    def ledger(self) -> Ledger:
        return Ledger(events=self.events, calls=dict(self.calls), effects=dict(self.effects))
