"""Plays an episode against a service that the grader owns, and reads what the service holds afterwards."""

from collections.abc import Iterator
from typing import Any, Literal

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Service, Session, quoted, tool


class Outbox(Service):
    def __init__(self, case: Case) -> None:
        self.messages = [text for text, _ in case.data]
        super().__init__({"messages": self.messages}, actions=3 * len(self.messages) + 1)
        self.faults = [fault for _, faults in case.data for fault in (*faults, None)]
        self.sent: dict[str, str] = {}

    def fault(self, name: str, arguments: dict[str, str]) -> Literal["before", "after"] | None:
        """Whether this call fails, before it sends or after."""
        return self.faults.pop(0) if self.faults else None

    @tool
    def send(self, text: str, key: str) -> dict[str, Any]:
        """Sends a message, unless one was sent with this key before."""
        self.sent.setdefault(key, text)
        return {"ok": True}


def cases(rng: Generator) -> Iterator[Case]:
    """A case's data is each message, with the faults that its calls meet."""
    first, second = (f"message {number}" for number in rng.integers(1000, size=2))
    yield Case("no_faults", [[first, []], [second, []], [first, []], [" Grüße,\ne\u0301 ", []], ["", []]])
    yield Case("lost_requests", [[first, ["before"]], [second, ["before", "before"]]])
    yield Case("lost_replies", [[first, ["after"]], [second, ["after", "before"]]])
    yield Case("most", [["é" * 100, ["before", "before"]]] * 20)


def drive(case: Case, session: Session) -> None:
    Outbox(case).play(session)


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    outbox = Outbox(case)
    broken, sent = outbox.replay(journal.starts[0]), list(outbox.sent.values())
    problem = f"expected {quoted(outbox.messages)}\ngot      {quoted(sent)}\n{outbox.story()}"
    yield Check.unless(None if sent == outbox.messages else problem, case, "delivered", "delivered")
    # Finishing at once keeps to the protocol too. As a guard, this earns nothing by itself.
    yield Check.unless(broken, case, "protocol", "protocol", guard=True)


def valid(case: Case) -> bool:
    """Whether TASK.md allows this case. `verify` looks among such for one that the cases above lack."""
    return len(case.data) <= 20 and all(
        len(text) <= 100 and len(faults) <= 2 and set(faults) <= {"before", "after"} for text, faults in case.data
    )
