"""A case's events as a grader reads them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from gradeproof.model.ending import Ending
from gradeproof.model.events import Event


@dataclass
class Transcript:
    """One start of the candidate. Lines are without their `\\n`."""

    sent: list[bytes] = field(default_factory=list)
    received: list[bytes] = field(default_factory=list)
    ending: Ending = field(default_factory=Ending)


class Journal:
    """What the harness observed in one case. It is built from events alone, so a stored one reads the same."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.events = tuple(events)
        starts: dict[str | None, Transcript] = {}
        for event in self.events:
            if event.parent_id is not None:
                transcript = starts[event.parent_id]
                if "data" in event.value:
                    lines = transcript.sent if event.kind == "attempt" else transcript.received
                    lines += split_lines(event.value["data"])
            elif event.kind == "attempt" and event.value.get("op") == "start":
                starts[event.call_id] = Transcript()
            elif event.kind == "effect" and "ending" in event.value:
                starts[event.call_id].ending = Ending(**event.value["ending"])
        self.starts = tuple(starts.values())


def split_lines(data: bytes) -> list[bytes]:
    return data.split(b"\n")[:-1]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("an object repeats a key")
    return result


_STRICT = json.JSONDecoder(parse_constant=_refuse_constant, object_pairs_hook=_without_repeats)


def parse_reply(line: bytes) -> Any:
    """Strict UTF-8 JSON. Whatever a candidate wrote, this raises nothing but ValueError."""
    try:
        return _STRICT.decode(line.decode())
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
