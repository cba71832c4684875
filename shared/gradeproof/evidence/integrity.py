"""Detects edits to a stored trial, by comparing its files and its journal with its manifest."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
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
    """Return `run / name`, or raise ValueError if it leaves the run or is a special file. Runs are untrusted."""
    path = run / name
    if not real_path(path).is_relative_to(run) or not (path.is_file() or path.is_dir() or not path.exists()):
        raise ValueError(f"{name} is not a plain file or folder within the run")
    return path


def digests(run: Path, manifest: Manifest) -> Found:
    """Yield a discrepancy for each file, and for the candidate, whose digest differs from the manifest's."""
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
    """Yield a discrepancy for each event that was added to or removed from a journal. Counts events into `tally`."""
    expected = 0
    totals = _StepTotals()
    for number, event in numbered_events(within(run, f"{folder}/{JOURNAL}"), within(run, "blobs")):
        if number > expected:
            more = f", and so on up to {number - 1}" if number > expected + 1 else ""
            yield "event-removed", f"event {expected} is missing{more}"
        elif number < expected:
            yield "event-added", f"event {number} ({event.kind} of {event.call_id}) is repeated or out of order"
        expected = max(expected, number + 1)
        tally.count(event)
        yield from totals.see(event)
    if manifest is None:
        return
    ledger = manifest.ledger
    if tally.events != ledger.events:
        kind: DiscrepancyKind = "event-removed" if tally.events < ledger.events else "event-added"
        yield kind, f"the journal has {tally.events:,} events, and {ledger.events:,} were written"
    calls, effects = Counter(ledger.calls), Counter(ledger.effects)
    yield from (("event-removed", f"the call {name} is missing from the journal") for name in calls - tally.calls)
    yield from (("event-added", f"the call {name} was never issued") for name in tally.calls - calls)
    yield from (("effect-removed", f"an effect of {name} is not in the journal") for name in effects - tally.effects)
    yield from (("effect-invented", f"an effect of {name} was never observed") for name in tally.effects - effects)


@dataclass
class _StepTotals:
    """Compares an observed step's requests and acts with the totals recorded in the step's last event."""

    _requests: Counter[str] = field(default_factory=Counter)  # by the digest of the body
    _acts: int = 0

    def see(self, event: Event) -> Found:
        if event.actor_id == "service":
            self._requests[hashlib.sha256(event.value["data"]).hexdigest()] += 1
        elif event.actor_id == "tracer":
            self._acts += 1
        elif event.value.get("observed") == "end":
            recorded = Counter(event.value["requests"])
            step = f"step {event.value['step']} of {event.item_id or 'the run'}"
            for body in self._requests - recorded:
                yield "effect-invented", f"{step} reports a request that the service never held (body {body[:12]})"
            for body in recorded - self._requests:
                yield "effect-removed", f"{step} lacks a request that the service held (body {body[:12]})"
            if self._acts != event.value["acts"]:
                kind: DiscrepancyKind = "effect-invented" if self._acts > event.value["acts"] else "event-removed"
                yield kind, f"{step} reports {self._acts:,} acts, and {event.value['acts']:,} were traced"
            self._requests.clear()
            self._acts = 0
