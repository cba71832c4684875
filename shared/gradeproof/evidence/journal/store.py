"""Writes and reads journals: JSON Lines, with long data stored once for the whole run under its SHA-256."""

import base64
import hashlib
import json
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

VERSION = 1
MAX_INLINE_BYTES = 4096
ITEM = re.compile(rb'"item_id": (null|".*?"), "call_id"')


class JournalWriter:
    def __init__(self, path: Path, blobs: Path, run_id: str, trial_id: str) -> None:
        self._path = path
        self._blobs = blobs
        self._head = {"version": VERSION, "run_id": run_id, "trial_id": trial_id}
        self._written = 0
        self.blobs: set[str] = set()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def write(self, events: Iterable[Event]) -> None:
        """Append the events to the journal file."""
        lines = [self._line(event, number) for number, event in enumerate(events, self._written)]
        with writing_to(self._path), self._path.open("a", encoding="ascii") as file:
            file.write("".join(lines))
        self._written += len(lines)

    def _line(self, event: Event, number: int) -> str:
        record = {**self._head, "seq": number, **event._asdict()}
        if "data" in event.value:
            record["value"] = {**event.value, "data": self._stored(event.value["data"])}
        return json.dumps(record) + "\n"

    def _stored(self, data: bytes) -> str | dict[str, Any]:
        """Return the JSON form of an event's data: text, base64, or a reference to a blob that this writes."""
        if len(data) > MAX_INLINE_BYTES:
            name = hashlib.sha256(data).hexdigest()
            self.blobs.add(name)
            if not (self._blobs / name).exists():
                write_whole(self._blobs / name, data)
            return {"sha256": name, "bytes": len(data)}
        try:
            return data.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(data).decode()}


def read_events(path: Path, blobs: Path, skip_cases: Collection[str] = ()) -> Iterator[Event]:
    """Yield a journal's events, except those of the cases in `skip_cases`, which are not even parsed."""
    return (event for _, event in numbered_events(path, blobs, skip_cases))


def numbered_events(path: Path, blobs: Path, skip_cases: Collection[str] = ()) -> Iterator[tuple[int, Event]]:
    """Yield each event with its stored sequence number. A last line cut short by an interruption is dropped."""
    unwanted = {json.dumps(case).encode() for case in skip_cases}
    with path.open("rb") as file:
        for number, line in enumerate((raw.removeprefix(b"\xef\xbb\xbf") for raw in file), 1):
            if not line.strip() or (unwanted and (item := ITEM.search(line)) and item[1] in unwanted):
                continue
            try:
                record = json.loads(line)
                if record["version"] != VERSION:
                    raise UsageError(f"{path} has version {record['version']}; upgrade gradeproof to read it")
                event = Event(**{field: record[field] for field in Event._fields})
                sequence = int(record["seq"])
                if "data" in event.value:
                    event.value["data"] = _restore(event.value["data"], blobs)
            except (ValueError, KeyError, TypeError, OSError) as error:
                if not line.endswith(b"\n") and isinstance(error, json.JSONDecodeError):
                    return
                raise UsageError(f"{path}, line {number} is damaged ({error!r}); restore the run folder") from None
            yield sequence, event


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
