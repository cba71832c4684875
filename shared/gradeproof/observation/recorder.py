"""Turns what the supervisor sends of each step into the journal's events."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gradeproof.model.acts import Act, Gap
from gradeproof.model.events import Event, Kind
from gradeproof.model.policy import Policy
from gradeproof.observation.paths import Places
from gradeproof.observation.trace import Trace

MOST_GAPS = 20
PIECE = 64 << 10  # of the trace at a time, so that few events are held at once


class Recorder:
    """A step is one start of the candidate, or one tool call of an agent."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.strace: str | None = None
        self._places = Places()
        self._trace: Trace | None = None
        self._keep: Callable[[list[Event]], None] = lambda events: None
        self._case: str | None = None
        self.call: str | None = None  # what the next step is part of
        self._step = self._acts = self._gaps = 0

    def begin_case(self, keep: Callable[[list[Event]], None], case: str | None) -> None:
        """`keep` is handed the events as they come."""
        self._keep, self._case, self._places, self._step = keep, case, Places(), 0

    def take(self, header: dict[str, Any], parts: Sequence[bytes]) -> None:
        if begun := header.get("step"):
            self._begin(begun.get("service"))
            self._places.begin(begun["nodes"])
            self._trace = Trace(self._places, begun["launcher"], begun["folder"], self.policy.max_calls)
            if not begun["whole"]:
                self._found([Gap("a folder could not be listed, so the links in it are unknown", by_candidate=True)])
        elif "trace" in header and self._trace:
            for start in range(0, len(parts[0]), PIECE):
                self._found(self._trace.feed(parts[0][start : start + PIECE]))
        elif self._trace:
            self._end(self._trace, header["ended"], list(zip(header["requests"], parts, strict=True)))

    def tool_step(self, act: Act) -> None:
        """An agent's file tool, which the supervisor runs itself."""
        self._begin(None)
        self._found([act._replace(source=self._places.aliases.get(act.path))])
        self._keep([self._event("effect", "observer", {"observed": "end", "acts": 1, "requests": []})])

    def _begin(self, service: str | None) -> None:
        self._step, self._acts, self._gaps = self._step + 1, 0, 0
        self._keep(
            [self._event("attempt", "observer", {"observed": "begin", "service": service, "strace": self.strace})]
        )

    def _end(self, trace: Trace, ended: dict[str, Any], requests: list[tuple[dict[str, Any], bytes]]) -> None:
        found: list[Act | Gap] = [*trace.finish()]
        if not ended["traced"]:
            found.append(Gap("the tracer died"))
        if ended["datagrams"]:
            found.append(Act("send", "", "(counted by the kernel)", kind="udp"))
        if ended["dropped"] or any(request["status"] == 429 for request, _ in requests):
            found.append(Gap("it passed the service's cap of 64 requests", by_candidate=True))
        self._found(found)
        digests = [hashlib.sha256(body).hexdigest() for _, body in requests]
        events = [
            self._event(
                "effect" if seen["committed"] else "attempt", "service", {**seen, "sha256": digest, "data": body}
            )
            for (seen, body), digest in zip(requests, digests, strict=True)
        ]
        tally = {"observed": "end", "acts": self._acts, "requests": digests}
        self._keep([*events, self._event("effect", "observer", tally)])
        self._trace = None

    def _found(self, found: Iterable[Act | Gap]) -> None:
        events = []
        for each in found:
            if isinstance(each, Act):
                self._acts += 1
                events.append(self._event("attempt" if each.error else "effect", "tracer", each._asdict()))
            elif self._gaps < MOST_GAPS or (each.by_candidate and self._gaps < 2 * MOST_GAPS):
                self._gaps += 1
                events.append(self._event("error", "observer", each._asdict()))
        if events:
            self._keep(events)

    def _event(self, kind: Kind, actor: str, value: dict[str, Any]) -> Event:
        return Event(kind, self._case, self.call, actor, {"step": self._step, **value})
