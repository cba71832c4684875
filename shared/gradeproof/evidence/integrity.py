"""Checks a stored run against itself: each trial against its manifest, and the results against the stored grades."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gradeproof.evidence.journal.store import Tally, numbered_events
from gradeproof.evidence.provenance import candidate_digest
from gradeproof.evidence.writer import JOURNAL
from gradeproof.model.events import Event
from gradeproof.model.evidence import DiscrepancyKind, Manifest
from gradeproof.model.grade import Grade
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


def groups(results: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each task or candidate in results.json that lists trials, whichever command wrote the file."""
    tasks = results.get("tasks", [results])
    return (group for task in tasks for group in task.get("candidates", [task]) if group.get("trials"))


def contradictions(results: Mapping[str, Any], grades: Mapping[str, Grade]) -> Iterator[tuple[str, str]]:
    """Yield (trial, message) for each reported value that the grades contradict. No grade means no score."""
    for group in groups(results):
        folders = [trial["folder"] for trial in group["trials"]]
        stored = [grades.get(folder, Grade(score=None)) for folder in folders]
        for folder, trial, grade in zip(folders, group["trials"], stored, strict=True):
            truth = {"score": grade.score, "failed": [c.id for c in grade.failed], "resolved": grade.resolved}
            yield from _differences(folder, trial, truth | {"axes": grade.axes.model_dump()})
        yield from _differences(folders[0].rpartition("/")[0], group, _summary(group, stored))


def _summary(group: Mapping[str, Any], grades: Sequence[Grade]) -> dict[str, Any]:
    """Recompute a group's summary fields from its grades."""
    scores = [grade.score for grade in grades if grade.score is not None]
    mean = round(math.fsum(scores) / len(scores), 12) if scores else None
    resolved = sum(grade.resolved for grade in grades)
    if "mean_score" in group:
        share = resolved / len(scores) if scores else None
        return {"mean_score": mean, "graded": len(scores), "resolved": resolved, "resolved_share": share}
    outcomes = [(check.id, check.outcome) for grade in grades for check in grade.checks]
    reported = [(check["id"], check["outcome"]) for check in group.get("checks", ())]
    summary = {"score": mean if len(scores) == len(grades) else None, "resolved": resolved == len(grades)}
    return summary | ({"checks": "other outcomes"} if reported != outcomes else {})


def _differences(where: str, reported: Mapping[str, Any], truth: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in truth.items():
        if key in reported and reported[key] != value:
            yield where, f"results.json gives {key} {reported[key]!s:.200}, and the stored grades give {value!s:.200}"
