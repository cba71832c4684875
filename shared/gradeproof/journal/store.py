"""Journals on disk: JSON Lines, with long data kept once for the whole run under its SHA-256."""

import base64
import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from gradeproof.model.events import Event
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole

VERSION = 1
LONGEST_INLINE = 4096
ITEM = re.compile(rb'"item_id": (null|".*?"), "call_id"')


class JournalWriter:
    def __init__(self, path: Path, blobs: Path, run_id: str, trial_id: str) -> None:
        self._path, self._blobs = path, blobs
        self._head = {"version": VERSION, "run_id": run_id, "trial_id": trial_id}
        self._written = 0
        self.blobs: set[str] = set()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def write(self, events: Iterable[Event]) -> None:
        """The events are on disk when this returns."""
        lines = [self._line(event, number) for number, event in enumerate(events, self._written)]
        with self._path.open("a", encoding="ascii") as file:
            file.write("".join(lines))
        self._written += len(lines)

    def _line(self, event: Event, number: int) -> str:
        record = {**self._head, "seq": number, **event._asdict()}
        if "data" in event.value:
            record["value"] = {**event.value, "data": self._stored(event.value["data"])}
        return json.dumps(record) + "\n"

    def _stored(self, data: bytes) -> str | dict[str, Any]:
        if len(data) > LONGEST_INLINE:
            name = hashlib.sha256(data).hexdigest()
            self.blobs.add(name)
            if not (self._blobs / name).exists():
                write_whole(self._blobs / name, data)
            return {"sha256": name, "bytes": len(data)}
        try:
            return data.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(data).decode()}


def read_events(path: Path, blobs: Path, but_for: Collection[str] = ()) -> Iterator[Event]:
    """Without those of the cases `but_for`, which are passed over unparsed."""
    return (event for _, event in numbered_events(path, blobs, but_for))


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (line.removeprefix(b"\xef\xbb\xbf") for line in file)


def numbered_events(path: Path, blobs: Path, but_for: Collection[str] = ()) -> Iterator[tuple[int, Event]]:
    """Each with the place that it was written at. A last line that an interruption cut short is left out."""
    unwanted = {json.dumps(case).encode() for case in but_for}
    for number, line in enumerate(_lines(path), 1):
        if not line.strip() or (unwanted and (item := ITEM.search(line)) and item[1] in unwanted):
            continue
        try:
            record = json.loads(line)
            if record["version"] != VERSION:
                raise UsageError(f"{path} has version {record['version']}; upgrade gradeproof to read it")
            event = Event(**{field: record[field] for field in Event._fields})
            place = int(record["seq"])
            if "data" in event.value:
                event.value["data"] = _restore(event.value["data"], blobs)
        except (ValueError, KeyError, TypeError, OSError) as error:
            if not line.endswith(b"\n") and isinstance(error, json.JSONDecodeError):
                return
            raise UsageError(f"{path}, line {number} is damaged ({error!r}); restore the run folder") from None
        yield place, event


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
