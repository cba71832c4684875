"""Lets the candidate call the tools of a simulated service, and then checks what the service holds."""

from collections.abc import Iterator
from typing import Any, Literal

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Service, Session, quoted, tool


class Outbox(Service):
    """The simulated service for one episode. Each `@tool` method is a tool that the candidate can call."""

    def __init__(self, case: Case) -> None:
        self.messages = [text for text, _ in case.data]
        super().__init__({"messages": self.messages}, actions=3 * len(self.messages) + 1)
        self.faults = [fault for _, faults in case.data for fault in (*faults, None)]
        self.sent: dict[str, str] = {}

    def fault(self, name: str, arguments: dict[str, str]) -> Literal["before", "after"] | None:
        """Return whether this call fails "before" the tool runs, "after" it, or not at all."""
        return self.faults.pop(0) if self.faults else None

    @tool
    def send(self, text: str, key: str) -> dict[str, Any]:
        """Sends a message, unless one was sent with this key before."""
        self.sent.setdefault(key, text)
        return {"ok": True}


def cases(rng: Generator) -> Iterator[Case]:
    """Yield the hidden cases for one seed. A case lists each message with the faults that its calls meet."""
    first, second = (f"message {number}" for number in rng.integers(1000, size=2))
    yield Case("no_faults", [[first, []], [second, []], [first, []], [" Grüße,\ne\u0301 ", []], ["", []]])
    yield Case("lost_requests", [[first, ["before"]], [second, ["before", "before"]]])
    yield Case("lost_replies", [[first, ["after"]], [second, ["after", "before"]]])
    yield Case("most", [["é" * 100, ["before", "before"]]] * 20)


def drive(case: Case, session: Session) -> None:
    """Run the candidate through one case. The harness records the exchange in a journal."""
    Outbox(case).play(session)


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    """Yield the checks for one case, by replaying the journal on a new Outbox."""
    outbox = Outbox(case)
    broken = outbox.replay(journal.starts[0])
    sent = list(outbox.sent.values())
    problem = f"expected {quoted(outbox.messages)}\ngot      {quoted(sent)}\n{outbox.story()}"
    yield Check.unless(None if sent == outbox.messages else problem, case, "delivered", "delivered")
    # A program that does nothing passes this too, so it is a guard: a check that earns nothing by itself.
    yield Check.unless(broken, case, "protocol", "protocol", guard=True)


def valid(case: Case) -> bool:
    """Return whether TASK.md allows this case. `verify` searches the valid cases for one that `cases` lacks."""
    return len(case.data) <= 20 and all(
        len(text) <= 100 and len(faults) <= 2 and set(faults) <= {"before", "after"} for text, faults in case.data
    )
