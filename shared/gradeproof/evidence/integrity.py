"""Holds a stored trial against its manifest, and its journal against itself."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gradeproof.evidence.provenance import candidate_digest
from gradeproof.evidence.writer import JOURNAL
from gradeproof.journal.ledger import Tally
from gradeproof.journal.store import numbered_events
from gradeproof.model.events import Event
from gradeproof.model.evidence import DiscrepancyKind, Manifest
from gradeproof.util.files import file_digest, read_folder, real_path

Found = Iterator[tuple[DiscrepancyKind, str]]


def within(run: Path, name: str) -> Path:
    """A run may come from anyone, so nothing that it names is read outside it."""
    path = run / name
    if not real_path(path).is_relative_to(run) or not (path.is_file() or path.is_dir() or not path.exists()):
        raise ValueError(f"{name} is not a plain file or folder within the run")
    return path


def digests(run: Path, manifest: Manifest) -> Found:
    for name, recorded in manifest.files.items():
        if not within(run, name).is_file():
            yield "digest", f"{name} is missing"
        elif file_digest(run / name) != recorded:
            yield "digest", f"{name} does not have the digest in the manifest"
    if manifest.candidate:
        files = read_folder(within(run, manifest.candidate), most_mib=2048, most_files=100_000)
        if candidate_digest(files) != manifest.candidate_sha256:
            yield "digest", f"{manifest.candidate} is not the candidate that was graded"


def journal(run: Path, folder: str, manifest: Manifest | None, tally: Tally) -> Found:
    """It fills the tally on the way."""
    due, sink = 0, _Sink()
    for number, event in numbered_events(within(run, f"{folder}/{JOURNAL}"), within(run, "blobs")):
        if number > due:
            yield (
                "event-removed",
                f"event {due} is missing" + (f", and so on up to {number - 1}" if number > due + 1 else ""),
            )
        elif number < due:
            yield "event-added", f"event {number} ({event.kind} of {event.call_id}) is repeated or out of order"
        due = max(due, number + 1)
        tally.count(event)
        yield from sink.see(event)
    if manifest is None:
        return
    ledger = manifest.ledger
    if tally.events != ledger.events:
        kind: DiscrepancyKind = "event-removed" if tally.events < ledger.events else "event-added"
        yield kind, f"the journal has {tally.events:,} events, and {ledger.events:,} were written"
    calls, effects = Counter(ledger.calls), Counter(ledger.effects)
    yield from (
        ("event-removed", f"the call {name} was issued, and is not in the journal") for name in calls - tally.calls
    )
    yield from (("event-added", f"the call {name} was never issued") for name in tally.calls - calls)
    yield from (("effect-removed", f"an effect of {name} is not in the journal") for name in effects - tally.effects)
    yield from (("effect-invented", f"an effect of {name} was never observed") for name in tally.effects - effects)


class _Sink:
    """Each observed step ends with what the service held, and how many acts were traced."""

    def __init__(self) -> None:
        self._requests, self._acts = Counter[str](), 0

    def see(self, event: Event) -> Found:
        if event.actor_id == "service":
            self._requests[hashlib.sha256(event.value["data"]).hexdigest()] += 1
        elif event.actor_id == "tracer":
            self._acts += 1
        elif event.value.get("observed") == "end":
            held, step = Counter(event.value["requests"]), f"step {event.value['step']} of {event.item_id or 'the run'}"
            for body in self._requests - held:
                yield "effect-invented", f"{step} reports a request that the service never held (body {body[:12]})"
            for body in held - self._requests:
                yield "effect-removed", f"{step} lacks a request that the service held (body {body[:12]})"
            if self._acts != event.value["acts"]:
                kind: DiscrepancyKind = "effect-invented" if self._acts > event.value["acts"] else "event-removed"
                yield kind, f"{step} reports {self._acts:,} acts, and {event.value['acts']:,} were traced"
            self._requests, self._acts = Counter(), 0
