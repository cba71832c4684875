"""Asks for reviews of recordings, and compares each field with the value computed from the world-frame original."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Session, excerpt, parse_reply, quoted

from .grading import constructed, flights
from .grading.review import FRAMES, Question
from .grading.validity import is_valid

DIMENSIONS = {
    "source_sha256": "provenance",
    "frame": "provenance",
    "time_seconds": "clock",
    "position_m": "coordinates",
    "speed_m_s": "coordinates",
    "max_position_error_m": "metrics",
    "peak_frame": "metrics",
    "peak_height_m": "metrics",
    "missing_frames": "completeness",
}


def _case(name: str, questions: Iterator[Question], *, together: bool = False, idle: bool = False) -> Case:
    lines, reports = zip(*questions, strict=True)
    return Case(name, {"lines": lines, "reports": reports, "together": together, "idle_start": idle})


def cases(rng: Generator) -> Iterator[Case]:
    yield _case("flights", flights.varied(rng))
    yield _case("constructed", constructed.edges(rng), idle=True)
    yield _case("volume", flights.volume(rng), together=True)


def drive(case: Case, session: Session) -> None:
    process = session.start()
    process.ask(case.data["lines"], together=case.data["together"])
    process.close()
    if case.data["idle_start"]:
        session.start().close()


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    transcript, problems = journal.starts[0], dict[str, str]()
    for number, (expected, reply) in enumerate(zip_longest(case.data["reports"], transcript.received), 1):
        report, flaw = _report(reply) if reply is not None else ({}, f"no reply: it {transcript.ending.summary}")
        if flaw:
            problems.setdefault("form", f"request {number}: {flaw}")
        for field, value in expected.items():
            if field not in problems and not _right(value, report.get(field), exact=field in FRAMES):
                got = quoted(report[field]) if field in report else flaw
                sent = excerpt(case.data["lines"][number - 1].encode())
                problems[field] = f"sent     request {number}: {sent}\nexpected {quoted(value)}\ngot      {got}"
    if unclean := next((start.ending for start in journal.starts if not start.ending.clean), None):
        problems["exit"] = f"expected status 0 at the end of the input, and no more output; it {unclean.summary}"
    for field, dimension in DIMENSIONS.items():
        yield Check.unless(problems.get(field), case, field, dimension)
    for name in ("form", "exit"):
        yield Check.unless(problems.get(name), case, name, "protocol", guard=True)


def _report(reply: bytes) -> tuple[dict[str, Any], str | None]:
    """Return as much of a report as the reply has, and what is wrong with the reply's form, if anything."""
    try:
        value = parse_reply(reply)
    except ValueError as error:
        return {}, f"{excerpt(reply)}, which is not JSON: {error!s:.100}"
    if not (isinstance(value, dict) and value.get("ok") is True and isinstance(value.get("report"), dict)):
        return {}, f'{excerpt(reply)}, which is not {{"ok":true,"report":{{...}}}}'
    odd = (value.keys() - {"ok", "report"}) | (value["report"].keys() ^ DIMENSIONS.keys())
    return value["report"], f"a reply that has or lacks {quoted(min(odd))}" if odd else None


def _right(expected: Any, got: Any, *, exact: bool) -> bool:
    if isinstance(expected, list):
        same_length = isinstance(got, list) and len(got) == len(expected)
        return same_length and all(_right(a, b, exact=exact) for a, b in zip(expected, got, strict=True))
    if isinstance(expected, str):
        return bool(expected == got)
    if type(got) not in (int, float) or abs(got) > 1e300:
        return False
    # The extra thousandth is for the rounding in a request's conversion, which the original does not have.
    return bool(got == expected if exact else abs(got - expected) <= 1.001 * max(1e-6, 1e-7 * abs(expected)))


def valid(case: Case) -> bool:
    """Return whether every request keeps to TASK.md. The search checks the reports, by running the reference."""
    reports = case.data["reports"]
    whole = len(reports) == len(case.data["lines"]) and all(report.keys() == DIMENSIONS.keys() for report in reports)
    return whole and all(map(is_valid, case.data["lines"]))
