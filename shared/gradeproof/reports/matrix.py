"""Builds matrix.json for the HTML page: a task's candidates against its checks, and the journal behind each failure."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count, repeat
from operator import ne
from pathlib import Path
from typing import Any

from gradeproof.evidence.journal.store import read_events
from gradeproof.evidence.journal.view import split_lines
from gradeproof.model.events import Event
from gradeproof.model.results import TrialResult
from gradeproof.reports.sections import Row, Section
from gradeproof.reports.words import number, status_words
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole
from gradeproof.util.recent import Recent
from gradeproof.util.text import counted, excerpt, printable

VERSION = 1
LONGEST_DETAIL = 2000
Line = tuple[str, bytes]  # who, and what
AROUND, LONGEST_LINE = 8, 400
MOST_SHARED, LINE_BYTES = 48 << 20, 100
SPEAKERS = {"attempt": "sent", "response": "got"}


def keep_matrix(run: Path, section: Section) -> bytes:
    """Return a task's matrix as JSON. It is written once, and then cached with the task's evidence."""
    if not (folder := next((trial.folder for row in section.rows for trial in row.trials), None)):
        return b"null"
    path = run.joinpath(*folder.split("/")[:2], "matrix.json")
    with suppress(FileNotFoundError):
        return path.read_bytes()
    write_whole(path, document := json.dumps(_Matrix(run, section).document(), separators=(",", ":")).encode())
    return document


class _Matrix:
    def __init__(self, run: Path, section: Section) -> None:
        self._run, self._rows = run, section.rows
        self._checks: dict[tuple[str, str], int] = {}
        self._shared: dict[str, int] = {}  # Many failures have one detail, or one exchange.
        references = (row.trials for row in section.rows if row.kind == "reference")
        self._reference = {trial.seed: trial for trials in references for trial in trials}
        self._reference_lines: dict[int, dict[str | None, list[Line]]] = {}
        # The trials of a task have most of their events in common, so each is read and turned into lines once.
        self._events = Recent[Event](MOST_SHARED)
        self._event_lines = Recent[tuple[Event, list[Line]]](MOST_SHARED)

    def document(self) -> dict[str, Any]:
        rows = [self._row(row) for row in self._rows]
        checks = [[printable(case), printable(name)] for case, name in self._checks]
        return {"version": VERSION, "checks": checks, "rows": rows, "shared": list(map(json.loads, self._shared))}

    def _row(self, row: Row) -> dict[str, Any]:
        outcomes, failures, cases = defaultdict[int, list[str]](list), dict[int, list[Any]](), set[str]()
        for trial in row.trials:
            checks, new = self._checks_of(trial), []
            for check in checks:
                column = self._checks.setdefault((check["case"], check["name"]), len(self._checks))
                outcomes[column].append(check["outcome"])
                new += [(column, check)] if check["outcome"] == "fail" and column not in failures else []
            failing = {check["case"] for _, check in new}
            lines = self._lines(trial, {check["case"] for check in checks} - failing) if new else {}
            reference = self._lines_of_reference(trial.seed) if new and row.kind != "reference" else {}
            # What belongs to no case, such as an agent's turn before the verifier's, goes with each.
            others = [line for case, some in lines.items() if case not in failing for line in some]
            for case in sorted(failing):
                exchange = self._index(shown(others + lines.get(case, []), None if others else reference.get(case)))
                for column, check in (pair for pair in new if pair[1]["case"] == case):
                    detail = self._index(printable(check["detail"][:LONGEST_DETAIL]))
                    failures[column] = [detail, exchange, str(trial.seed), trial.folder]
            cases |= failing
        return {
            "name": printable(row.label),
            "kind": row.kind,
            "status": status_words(row.kind, row.status, row.score),
            "score": number(row.score),
            "reason": next((printable(trial.reason) for trial in row.trials if trial.reason), None),
            "cells": "".join(_cell(outcomes[column]) for column in range(len(self._checks))),
            "failures": failures,
            "only": printable(min(cases)) if row.kind == "bug" and not row.pinned and len(cases) == 1 else None,
        }

    def _index(self, value: object) -> int:
        return self._shared.setdefault(json.dumps(value), len(self._shared))

    def _checks_of(self, trial: TrialResult) -> list[dict[str, Any]]:
        try:
            return list(json.loads((self._run / trial.folder / "grade.json").read_bytes())["checks"])
        except FileNotFoundError:  # Its worker died.
            return []

    def _lines(self, trial: TrialResult, but_for: Iterable[str] = ()) -> dict[str | None, list[Line]]:
        events = defaultdict(list)
        with suppress(UsageError, FileNotFoundError):
            journal = self._run / trial.folder / "journal.jsonl"
            for event in read_events(journal, self._run / "blobs", set(but_for), self._events):
                events[event.item_id].append(event)
        return {case: lines_of(some, self._event_lines) for case, some in events.items()}

    def _lines_of_reference(self, seed: int) -> dict[str | None, list[Line]]:
        if seed in self._reference and seed not in self._reference_lines:
            self._reference_lines[seed] = self._lines(self._reference[seed])
        return self._reference_lines.get(seed, {})


def _cell(outcomes: list[str]) -> str:
    """Return a letter for a check's outcomes: p(assed), f(ailed), failed on s(ome) seeds, u(nknown), or - if none."""
    if "fail" in outcomes:
        return "f" if set(outcomes) == {"fail"} else "s"
    return "-" if not outcomes else "u" if "unknown" in outcomes else "p"


def lines_of(events: Iterable[Event], known: Recent[tuple[Event, list[Line]]] | None = None) -> list[Line]:
    """Turn a journal into lines to show. If several requests were sent together, each is put next to its reply."""
    lines, together = list[Line](), 0
    for event in events:
        if not (pair := known.get(id(event)) if known else None):
            pair = event, list(_lines(event))  # The event is held, so that its id stays its own.
            if known:
                known.put(id(event), pair, len(event.value.get("data", "")) + LINE_BYTES * (len(pair[1]) + 8))
        new = pair[1]
        if event.kind == "response" and together > 1 and len(new) <= together:
            asked, paired = lines[-together:], new * 2
            paired[::2], paired[1::2] = asked[: len(new)], new
            lines[-together:] = paired + asked[len(new) :]
        else:
            lines += new
        is_requests = event.kind == "attempt" and event.value.get("data", b"").endswith(b"\n")
        together = len(new) if is_requests else 0
    return lines


def shown(lines: Sequence[Line], reference: Sequence[Line] | None) -> list[tuple[str, str]]:
    """Return the lines to show: of a long exchange, only its ends and where it first differs from the reference's."""
    differing = compress(count(), map(ne, lines, reference or ()))
    parting = next((at for at in differing if lines[at][0] != "start"), None)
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
        who, parts = value.get("path") or SPEAKERS.get(event.kind, event.kind), split_lines(value["data"] + b"\n")
        if event.kind == "attempt" and b"\n## Now\n" in value["data"]:
            parts = [b"the prompt"]
        yield from zip(repeat(who), parts if parts[-1] else parts[:-1])
    elif value.get("op") in ("start", "resume", "run", "kill", "close"):
        yield value["op"], _text(" ".join(value.get("command", [event.call_id] if value["op"] == "run" else [])))
    elif "ending" not in value:
        yield event.kind, _text(event.reason or value)


def _text(value: Any) -> bytes:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode(
        errors="backslashreplace"
    )
