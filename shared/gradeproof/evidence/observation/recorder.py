"""Converts the supervisor's messages about an observed sandbox into journal events."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gradeproof.evidence.observation.paths import FileTree
from gradeproof.evidence.observation.trace import Trace
from gradeproof.model.events import Act, Event, Gap, Kind
from gradeproof.model.policy import Policy

MAX_GAPS = 20
CHUNK_BYTES = 64 << 10  # The trace is parsed in chunks, so that few events are in memory at once.


class Recorder:
    """Records each observed step, which is one start of the candidate or one tool call of an agent."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.strace: str | None = None
        self._tree = FileTree()
        self._trace: Trace | None = None
        self._keep: Callable[[list[Event]], None] = lambda events: None
        self._case: str | None = None
        self.call: str | None = None  # the id of the call that the next step belongs to
        self._step = self._acts = self._gaps = 0

    def begin_case(self, keep: Callable[[list[Event]], None], case: str | None) -> None:
        """Start a new case, whose events are passed to `keep` as they arrive."""
        self._keep = keep
        self._case = case
        self._tree = FileTree()
        self._step = 0

    def take(self, header: dict[str, Any], parts: Sequence[bytes]) -> None:
        """Handle one message from the supervisor: the start of a step, a chunk of its trace, or its end."""
        if begun := header.get("step"):
            self._begin(begun.get("service"))
            self._tree.begin(begun["nodes"])
            self._trace = Trace(self._tree, begun["launcher"], begun["folder"], self.policy.max_calls)
            if not begun["whole"]:
                self._record([Gap("a folder could not be listed, so the links in it are unknown", by_candidate=True)])
        elif "trace" in header and self._trace:
            for start in range(0, len(parts[0]), CHUNK_BYTES):
                self._record(self._trace.feed(parts[0][start : start + CHUNK_BYTES]))
        elif self._trace:
            self._end(self._trace, header["ended"], list(zip(header["requests"], parts, strict=True)))

    def tool_step(self, act: Act) -> None:
        """Record an agent's file tool as a step. The supervisor runs such a tool itself, outside strace."""
        self._begin(None)
        self._record([act._replace(source=self._tree.aliases.get(act.path))])
        self._keep([self._event("effect", "observer", {"observed": "end", "acts": 1, "requests": []})])

    def _begin(self, service: str | None) -> None:
        self._step += 1
        self._acts = self._gaps = 0
        begin = {"observed": "begin", "service": service, "strace": self.strace}
        self._keep([self._event("attempt", "observer", begin)])

    def _end(self, trace: Trace, ended: dict[str, Any], requests: list[tuple[dict[str, Any], bytes]]) -> None:
        """Record the rest of a step's trace, its HTTP requests, and the totals that `recheck` compares them with."""
        found: list[Act | Gap] = [*trace.finish()]
        if not ended["traced"]:
            found.append(Gap("the tracer died"))
        if ended["datagrams"]:
            found.append(Act("send", "", "(counted by the kernel)", kind="udp"))
        if ended["dropped"] or any(request["status"] == 429 for request, _ in requests):
            found.append(Gap("it exceeded the service's limit (64 requests)", by_candidate=True))
        self._record(found)
        digests = [hashlib.sha256(body).hexdigest() for _, body in requests]
        for (request, body), digest in zip(requests, digests, strict=True):
            kind: Kind = "effect" if request["committed"] else "attempt"
            self._keep([self._event(kind, "service", {**request, "sha256": digest, "data": body})])
        self._keep([self._event("effect", "observer", {"observed": "end", "acts": self._acts, "requests": digests})])
        self._trace = None

    def _record(self, found: Iterable[Act | Gap]) -> None:
        events = []
        for each in found:
            if isinstance(each, Act):
                self._acts += 1
                events.append(self._event("attempt" if each.error else "effect", "tracer", each._asdict()))
            elif self._gaps < MAX_GAPS or (each.by_candidate and self._gaps < 2 * MAX_GAPS):
                self._gaps += 1
                events.append(self._event("error", "observer", each._asdict()))
        if events:
            self._keep(events)

    def _event(self, kind: Kind, actor: str, value: dict[str, Any]) -> Event:
        return Event(kind, self._case, self.call, actor, {"step": self._step, **value})
