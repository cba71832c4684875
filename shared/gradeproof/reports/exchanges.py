"""The part of a case's journal that is worth showing beside a failed check."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from gradeproof.model.events import Event
from gradeproof.util.text import counted, excerpt

Line = tuple[str, bytes]  # who, and what
AROUND, LONGEST_LINE = 8, 400
SPEAKERS = {"attempt": "sent", "response": "got"}


def lines_of(events: Iterable[Event]) -> list[Line]:
    """Lines that were sent together are set beside their replies."""
    lines, together = list[Line](), 0
    for event in events:
        new = list(_lines(event))
        if event.kind == "response" and together > 1 and len(new) <= together:
            lines[-together:] = filter(None, (line for pair in zip_longest(lines[-together:], new) for line in pair))
        else:
            lines += new
        is_requests = event.kind == "attempt" and event.value.get("data", b"").count(b"\n") == len(new)
        together = len(new) if is_requests else 0
    return lines


def shown(lines: Sequence[Line], reference: Sequence[Line] | None) -> list[tuple[str, str]]:
    """A long exchange is cut to its ends, and to where it first parts from the reference's."""
    pairs = enumerate(zip(lines, reference or (), strict=False))
    parting = next((at for at, (ours, theirs) in pairs if ours != theirs and ours[0] != "start"), None)
    middle = range(AROUND * 2) if parting is None else range(parting - AROUND, parting + AROUND // 2)
    wanted = {*range(2), *middle, *range(len(lines) - AROUND // 2, len(lines))}
    result, last = list[tuple[str, str]](), -1
    for at in range(len(lines)) if len(lines) <= 4 * AROUND else sorted(n for n in wanted if 0 <= n < len(lines)):
        if at > last + 1:
            result.append(("", f"... {counted(at - last - 1, 'line')} ..."))
        result.append((lines[at][0], excerpt(lines[at][1], LONGEST_LINE)))
        if at == parting and reference and reference[at][0] == lines[at][0]:
            result.append(("reference", excerpt(reference[at][1], LONGEST_LINE)))
        last = at
    return result


def _lines(event: Event) -> Iterator[Line]:
    value = event.value
    if event.kind == "usage" or event.actor_id == "observer":
        return
    if "ending" in value:
        yield "end", _text(value["ending"]["summary"])
    if "round" in value:
        if value["when"] == "after":
            yield "changed", _text(value["changes"])
    elif event.actor_id == "tracer":
        if value["op"] != "read" or value["path"].startswith("/workspace"):
            yield value["op"], _text(value["path"] + (f" ({value['error']})" if value["error"] else ""))
    elif event.actor_id == "service":
        yield "request", _text(f"{value['method']} {value['path']} ({value['status']}) ") + value["data"]
    elif "data" in value:
        who, parts = value.get("path") or SPEAKERS.get(event.kind, event.kind), value["data"].split(b"\n")
        if event.kind == "attempt" and b"\n## Now\n" in value["data"]:
            parts = [b"the prompt"]
        yield from ((who, part) for part in (parts if parts[-1] else parts[:-1]))
    elif value.get("op") in ("start", "resume", "run", "kill", "close"):
        yield value["op"], _text(" ".join(value.get("command", [event.call_id] * (value["op"] == "run"))))
    elif "ending" not in value:
        yield event.kind, _text(event.reason or value)


def _text(value: Any) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode(
        errors="backslashreplace"
    )
