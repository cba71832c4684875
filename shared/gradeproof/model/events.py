"""What journals are made of."""

from typing import Any, Literal, NamedTuple

Kind = Literal["attempt", "decision", "effect", "response", "error", "usage"]


class Event(NamedTuple):
    kind: Kind
    item_id: str | None  # the case
    call_id: str | None
    actor_id: str
    value: dict[str, Any]  # JSON, but for its `data`, which is bytes
    parent_id: str | None = None
    reason: str | None = None  # of a decision
    delegation_id: str | None = None
