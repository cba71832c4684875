"""Writes and reads journals: JSON Lines, with long data stored once for the whole run under its SHA-256."""

import base64
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gradeproof.model.events import Event
from gradeproof.model.evidence import Ledger
from gradeproof.model.grade import Usage
from gradeproof.model.limits import TIME_CAPS
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole, writing_to
from gradeproof.util.recent import Recent

VERSION = 1
MAX_INLINE_BYTES = 4096
ITEM = re.compile(rb'"item_id": (null|".*?"), "call_id"')
# What a line has before its event.
HEAD = re.compile(rb'\{"version": %d, "run_id": "[^"]*", "trial_id": "[^"]*", "seq": \d+, ' % VERSION)
_encode = json.JSONEncoder(check_circular=False).encode
# The trials of a seed have most of their long data in common, and to compare it is ten times as fast as to hash it.
_hashed = Recent[tuple[bytes, str]](32 << 20)
_encoded = Recent[str](8 << 20)  # They have most of their short events in common too.


class JournalWriter:
    def __init__(self, path: Path, blobs: Path, run_id: str, trial_id: str) -> None:
        self._path = path
        self._blobs = blobs
        self._head = _encode({"version": VERSION, "run_id": run_id, "trial_id": trial_id})[:-1]
        self._written = 0
        self.blobs: set[str] = set()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def write(self, events: Iterable[Event]) -> None:
        """Append the events to the journal file."""
        numbered = enumerate(events, self._written)
        lines = [f'{self._head}, "seq": {number}, {self._body(event)}\n' for number, event in numbered]
        with writing_to(self._path), self._path.open("a", encoding="ascii") as file:
            file.write("".join(lines))
        self._written += len(lines)

    def _body(self, event: Event) -> str:
        """Return an event as a JSON object, without its opening brace."""
        if (data := event.value.get("data")) is None:
            return _encode(event._asdict())[1:]
        key = (*event[:4], data, *event[5:]) if len(event.value) == 1 and len(data) <= MAX_INLINE_BYTES else None
        if key and (known := _encoded.get(key)):
            return known
        body = _encode({**event._asdict(), "value": {**event.value, "data": self._stored(data)}})[1:]
        return _encoded.put(key, body, 3 * len(body)) if key else body

    def _stored(self, data: bytes) -> str | dict[str, Any]:
        """Return the JSON form of an event's data: text, base64, or a reference to a blob that this writes."""
        if len(data) > MAX_INLINE_BYTES:
            name = _name_of(data)
            if name not in self.blobs and not os.path.exists(f"{self._blobs}/{name}"):
                write_whole(self._blobs / name, data)
            self.blobs.add(name)
            return {"sha256": name, "bytes": len(data)}
        try:
            return data.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(data).decode()}


def _name_of(data: bytes) -> str:
    """Return the SHA-256 of a blob."""
    sample = len(data), data[:: len(data) >> 7], data[-64:]
    known = _hashed.get(sample)
    if not known or known[0] != data:
        known = _hashed.put(sample, (data, hashlib.sha256(data).hexdigest()), len(data))
    return known[1]


def read_events(
    path: Path, blobs: Path, skip_cases: Collection[str] = (), known: Recent[Event] | None = None
) -> Iterator[Event]:
    """Yield a journal's events, except those of the cases in `skip_cases`, which are not even parsed.

    Journals of one run that are read with the same `known` share the events that they have in common.
    """
    unwanted = {json.dumps(case).encode() for case in skip_cases}
    for number, line in _numbered_lines(path):
        if unwanted and (item := ITEM.search(line)) and item[1] in unwanted:
            continue
        body = line[head.end() :] if known and (head := HEAD.match(line)) else None
        if known and body and (event := known.get(body)):
            yield event
        elif parsed := _parsed(line, number, path, blobs):
            _, event = parsed
            yield known.put(body, event, 3 * len(line) + len(event.value.get("data", ""))) if known and body else event


def numbered_events(path: Path, blobs: Path) -> Iterator[tuple[int, Event]]:
    """Yield each event with its stored sequence number."""
    return filter(None, (_parsed(line, number, path, blobs) for number, line in _numbered_lines(path)))


def _numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb", buffering=1 << 16) as file:
        for number, raw in enumerate(file, 1):
            if (line := raw.removeprefix(b"\xef\xbb\xbf")) and not line.isspace():
                yield number, line


def _parsed(line: bytes, number: int, path: Path, blobs: Path) -> tuple[int, Event] | None:
    """Return a line's sequence number and event, or None for a last line that an interruption cut short."""
    try:
        record = json.loads(line)
        if record["version"] != VERSION:
            raise UsageError(f"{path} has version {record['version']}; upgrade gradeproof to read it")
        event = Event(*[record[field] for field in Event._fields])
        if "data" in event.value:
            event.value["data"] = _restore(event.value["data"], blobs)
        return int(record["seq"]), event
    except (ValueError, KeyError, TypeError, OSError) as error:
        if not line.endswith(b"\n") and isinstance(error, json.JSONDecodeError):
            return None
        raise UsageError(f"{path}, line {number} is damaged ({error!r}); restore the run folder") from None


def _restore(stored: str | dict[str, Any], blobs: Path) -> bytes:
    if isinstance(stored, str):
        return stored.encode()
    if "base64" in stored:
        return base64.b64decode(stored["base64"])
    name = stored["sha256"]
    data = (blobs / name).read_bytes() if re.fullmatch("[0-9a-f]{64}", name) else b""
    if hashlib.sha256(data).hexdigest() != name:
        raise ValueError(f"blob {name} does not match its name")
    return data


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
