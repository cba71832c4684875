"""`compare`: what got worse from one run to another, whatever the score did."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gradeproof.model.comparison import Change, Comparison, ScoreChange
from gradeproof.model.evidence import ObserveReport
from gradeproof.model.findings import Finding
from gradeproof.model.results import GradeReport, ProbeReport, TrialResult
from gradeproof.reports.sections import Report, Row, Section, sections_of
from gradeproof.reports.words import label_of, status_words
from gradeproof.runs.stored import read_results
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed

Way = Literal["worse", "better"]
Found = Iterator[tuple[Way, Literal["verdict", "finding", "candidate", "check"], str, str]]
GONE = "is no longer checked"
CORRECT = ("reference", "alternative", "submitted")


def compare(before: str | Path, after: str | Path) -> Comparison:
    """Each is a run folder or its JSON: both of `probe` or `verify`, or both of `grade` or `run`."""
    reports = read_results(Path(before)), read_results(Path(after))
    examined = isinstance(reports[0], ProbeReport)
    if examined != isinstance(reports[1], ProbeReport) or any(isinstance(each, ObserveReport) for each in reports):
        raise UsageError("give two runs of probe or verify, or two of grade or run")
    old, new = map(_by_name, reports)
    changes: dict[Way, list[Change]] = {"worse": [], "better": []}
    apart = [f"{name}: only in the {'earlier' if name in old else 'later'} run" for name in sorted(old.keys() ^ new)]
    common, untold = [name for name in new if name in old], False
    for name in common:
        found = _examined(old[name], new[name], apart) if examined else _graded(old[name], new[name], apart)
        for way, kind, subject, message in (*found, *_checks_gone(*reports)):
            changes[way].append(Change(task=name, kind=kind, name=subject, message=message))
        if unknown := [each for each in (old[name], new[name]) if each.tone == "unknown"]:
            apart.append(f"{name}: {unknown[-1].verdict}: {unknown[-1].summary}")
            untold |= new[name].tone == "unknown" or not examined
    worse = {(change.task, change.name) for change in changes["worse"] if change.message.endswith(GONE)}
    changes["better"] = [change for change in changes["better"] if (change.task, change.name) not in worse]
    scores = (ScoreChange(task=name, before=_score(old[name]), after=_score(new[name])) for name in common)
    return Comparison(
        before=str(before),
        after=str(after),
        verdict="worse" if changes["worse"] else "unknown" if untold or not common else "no worse",
        worse=tuple(changes["worse"]),
        better=tuple(changes["better"]),
        scores=() if examined else tuple(scores),
        not_compared=tuple(apart),
    )


def _by_name(report: Report) -> dict[str, Section]:
    """Tasks of one name are matched in their order."""
    seen, sections = Counter[str](), {}
    for section in sections_of(report):
        seen[section.name] += 1
        sections[section.name + f"~{seen[section.name]}" * (seen[section.name] > 1)] = section
    return sections


def _score(section: Section) -> float | None:
    scores = [row.score for row in section.rows if row.score is not None]
    return round(statistics.fmean(scores), 12) if scores else None


def _graded(old: Section, new: Section, apart: list[str]) -> Found:
    before, after = (_scored([trial for row in each.rows for trial in row.trials]) for each in (old, new))
    if seeds := _common_seeds(before, after):
        before, after = ([trial for trial in trials if trial.seed in seeds] for trials in (before, after))
    elif before and after:
        apart.append(f"{new.name}: the runs share no seed, so a check may differ by chance")
    if before and after:
        yield from _checks(before, after, None)


def _examined(old: Section, new: Section, apart: list[str]) -> Found:
    looked = set(old.probes) <= set(new.probes)  # What was not looked for is not mended.
    if old.tone != new.tone and (new.tone == "bad" or (new.tone == "good" and looked)):
        words = f"it was {old.verdict}, and is {new.verdict}"
        yield "worse" if new.tone == "bad" else "better", "verdict", new.verdict, words
    yield from _findings(old, new, looked=looked)
    rows = {(row.kind, row.name): row for row in old.rows}
    if gone := [label_of(name, kind) for kind, name in sorted(rows.keys() - {(r.kind, r.name) for r in new.rows})]:
        apart.append(f"{new.name}: only in the earlier run: {listed(gone)}")
    for row in new.rows:
        if earlier := rows.get((row.kind, row.name)):
            yield from _candidate(earlier, row)


def _findings(old: Section, new: Section, *, looked: bool) -> Found:
    def keyed(section: Section) -> dict[tuple[str, str, str], Finding]:
        proven_last = sorted(section.findings, key=lambda finding: finding.level == "proven")
        return {(finding.code, finding.scope, finding.candidate): finding for finding in proven_last}

    before, after = keyed(old), keyed(new)
    for key, finding in after.items():
        if key not in before or (before[key].level, finding.level) == ("lead", "proven"):
            how = "was a lead, and is proven" if key in before else f"is new ({finding.level})"
            yield "worse", "finding", finding.code, f"{finding.code} {how}: {finding.message.splitlines()[0]}"
    for key, finding in before.items():
        if key not in after and looked:
            yield "better", "finding", finding.code, f"{finding.code} is gone: {finding.message.splitlines()[0]}"


def _candidate(old: Row, new: Row) -> Found:
    label = label_of(new.name, new.kind)
    if {old.status, new.status} == {"as expected", "contradicted"}:
        words = f"{label} was {status_words(old.kind, old.status)}, and is {status_words(new.kind, new.status)}"
        yield "worse" if new.status == "contradicted" else "better", "candidate", new.name, words
    seeds = _common_seeds(_scored(old.trials), _scored(new.trials))
    # A no-op fails most checks, so the planted bugs are what shows a check to have grown weak.
    if seeds and new.kind in (*CORRECT, "bug"):
        before, after = ([trial for trial in row.trials if trial.seed in seeds] for row in (old, new))
        yield from _checks(before, after, new)


def _scored(trials: Sequence[TrialResult]) -> list[TrialResult]:
    return [trial for trial in trials if trial.score is not None]


def _common_seeds(before: Sequence[TrialResult], after: Sequence[TrialResult]) -> set[int]:
    return {trial.seed for trial in before} & {trial.seed for trial in after}


def _checks(before: Sequence[TrialResult], after: Sequence[TrialResult], row: Row | None) -> Found:
    then, now = (Counter(check for trial in trials for check in trial.failed) for trials in (before, after))
    is_bug, whom = bool(row and row.kind == "bug"), f" {label_of(row.name, row.kind)}" if row else ""
    for check in dict.fromkeys([*now, *then]):
        if more := now[check] * len(before) - then[check] * len(after):
            counts = f"in {now[check]} of {len(after)} trials, and did in {then[check]} of {len(before)}"
            way: Way = "worse" if (more > 0) != is_bug else "better"
            yield way, "check", check, f"{check} {'catches' if is_bug else 'fails'}{whom} {counts}"


def _checks_gone(old: Report, new: Report) -> Found:
    """Dropping a check can raise a score too."""
    if isinstance(old, GradeReport) and isinstance(new, GradeReport):
        seeds, kept = {check.seed for check in new.checks}, {check.id for check in new.checks}
        for name in sorted({check.id for check in old.checks if check.seed in seeds} - kept):
            yield "worse", "check", name, f"{name} {GONE}"
