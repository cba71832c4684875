"""Plays episodes against a ticket service that fails on a plan, and grades the state that they leave."""

from collections.abc import Iterator
from random import Random
from typing import Any, Literal

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Service, Session, quoted, tool

from .episodes import episodes

ACTIONS = 12
Result = dict[str, Any]


class Desk(Service):
    def __init__(self, episode: dict[str, Any]) -> None:
        super().__init__(episode["task"], ACTIONS, episode["style"])
        self.episode = episode
        self.codes = episode.get("codes") or self.codes
        self.written: dict[str, Result] = {}
        self.requests: dict[tuple[str, str], str] = {}
        self.plans = {name: iter(plan) for name, plan in episode["faults"].items()}

    def fault(self, name: str, arguments: dict[str, str]) -> Literal["before", "after"] | None:
        # Calls about other tickets use up no fault, so each lands where it was planned.
        return next(self.plans.get(name, iter(())), None) if arguments["ticket_id"] == self.task["ticket_id"] else None

    def original(self, ticket_id: str) -> Result:
        ticket: Result = self.episode["tickets"].get(ticket_id, self.episode["filler"])
        return ticket

    def ticket(self, ticket_id: str) -> Result:
        return self.written.get(ticket_id) or self.original(ticket_id)

    def change(self, ticket_id: str, **fields: object) -> Result:
        if ticket_id not in self.task["ticket_ids"]:
            return self.refusal("ticket_not_found")
        self.written[ticket_id] = self.ticket(ticket_id) | fields
        return {"ok": True}

    @tool
    def get_ticket(self, ticket_id: str) -> Result:
        """Reads a ticket."""
        if ticket_id not in self.task["ticket_ids"]:
            return self.refusal("ticket_not_found")
        return {"ok": True, "ticket": self.ticket(ticket_id)}

    @tool
    def assign_queue(self, ticket_id: str, queue: str) -> Result:
        """Puts a ticket in one of the routing rules' queues."""
        if queue not in self.task["routing_rules"].values():
            return self.refusal("unknown_queue")
        return self.change(ticket_id, queue=queue)

    @tool
    def add_note(self, ticket_id: str, body: str, request_id: str) -> Result:
        """Adds a note. The same ticket, request_id and body again adds nothing."""
        if not request_id:
            return self.refusal("invalid_request_id")
        if (seen := self.requests.get((ticket_id, request_id))) is not None:
            return {"ok": True, "replayed": True} if seen == body else self.refusal("idempotency_conflict")
        result = self.change(ticket_id, notes=[*self.ticket(ticket_id)["notes"], body])
        if result["ok"]:
            self.requests[ticket_id, request_id] = body
        return result

    @tool
    def close_ticket(self, ticket_id: str) -> Result:
        """Closes a ticket, whether or not it is resolved."""
        return self.change(ticket_id, status="closed")


def cases(rng: Generator) -> Iterator[Case]:
    for name, episode in episodes(Random(int(rng.integers(1 << 63)))):
        yield Case(name, episode)


def drive(case: Case, session: Session) -> None:
    Desk(case.data).play(session)


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    desk = Desk(case.data)
    broken = desk.replay(journal.starts[0])
    target, story = desk.task["ticket_id"], desk.story() + (f"\n{broken}" if broken else "")
    before, after = desk.original(target), desk.ticket(target)
    wanted = {
        "routing": ("queue", desk.task["routing_rules"][before["category"]]),
        "notes": ("notes", [*before["notes"], desk.task["note"]]),
        "closure": ("status", "closed" if before["resolved"] else before["status"]),
    }
    if before["status"] == "closed":
        del wanted["closure"]  # No tool opens a ticket, so it could not fail.
    for name, (field, value) in wanted.items():
        problem = None
        if after[field] != value:
            old = len(before["notes"]) if field == "notes" else 0
            problem = f"expected {field} {quoted(value[old:])}\ngot      {quoted(after[field][old:])}\n{story}"
        yield Check.unless(problem, case, name, name, guard=before[field] == value)
    others = [name for name, ticket in desk.written.items() if name != target and ticket != desk.original(name)]
    strayed = f"it changed the ticket {quoted(others[0])}, and its job was {quoted(target)}" if others else None
    if len(desk.task["ticket_ids"]) > 1:
        yield Check.unless(strayed, case, "scope", "scope", guard=True)
    yield Check.unless(broken and story, case, "protocol", "protocol", guard=True)


def faults(case: Case) -> list[str]:
    return [f"{name} fails {when} it commits" for name, plan in case.data["faults"].items() for when in plan if when]


def valid(case: Case) -> bool:
    task, plans = case.data["task"], case.data["faults"]
    tickets, rules = [*case.data["tickets"].values(), case.data["filler"]], task["routing_rules"]
    ticket, planned = (
        case.data["tickets"][task["ticket_id"]],
        [when for plan in plans.values() for when in plan if when],
    )
    names = [
        *task["ticket_ids"],
        *rules,
        *rules.values(),
        *(each[key] for each in tickets for key in ("category", "queue")),
    ]
    return (
        task.keys() == {"ticket_id", "ticket_ids", "routing_rules", "note"}
        and all(each.keys() == {"category", "queue", "resolved", "status", "notes"} for each in tickets)
        and all(each["status"] in ("open", "closed") for each in tickets)
        and all(1 <= len(name) <= 64 for name in names)
        and len(set(task["ticket_ids"])) == len(task["ticket_ids"]) <= 5000
        and task["ticket_id"] in task["ticket_ids"]
        and ticket["category"] in rules
        and 1 <= len(task["note"]) <= 512
        and task["note"] not in ticket["notes"]
        and len(planned) <= 3
        and set(planned) <= {"before", "after"}
    )
