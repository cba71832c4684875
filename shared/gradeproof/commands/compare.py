"""The `compare` command: lists what got worse from one run to another, whatever the score did."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gradeproof.audit.runs.stored import read_results
from gradeproof.model.evidence import ObserveReport
from gradeproof.model.grade import ROUNDING
from gradeproof.model.reports import Change, Comparison, Flip, ScoreChange
from gradeproof.model.results import GradeReport, ProbeReport, TrialResult
from gradeproof.model.rewards import RolloutResult
from gradeproof.reports.sections import Report, Row, Section, sections_of
from gradeproof.reports.words import label_of, status_words
from gradeproof.util.errors import UsageError
from gradeproof.util.text import counted, listed

Way = Literal["worse", "better"]
Found = Iterator[tuple[Way, Literal["verdict", "finding", "candidate", "check", "rollout"], str, str]]
CORRECT = ("reference", "alternative", "submitted")


def compare(before: str | Path, after: str | Path) -> Comparison:
    """Compare two run folders, or their JSON. Both must be of `probe` or `verify`, or both of `grade` or `run`."""
    reports = read_results(Path(before)), read_results(Path(after))
    audited = isinstance(reports[0], ProbeReport)
    if audited != isinstance(reports[1], ProbeReport) or any(isinstance(each, ObserveReport) for each in reports):
        raise UsageError("give two runs of probe or verify, or two of grade or run")
    old, new = map(_by_name, reports)
    changes: dict[Way, list[Change]] = {"worse": [], "better": []}
    apart = [f"{name}: only in the {'earlier' if name in old else 'later'} run" for name in sorted(old.keys() ^ new)]
    common = [name for name in new if name in old]
    gone = _checks_gone(*reports)
    untold = False
    flipped: list[Flip] = []
    for name in common:
        found = _audited(old[name], new[name], apart) if audited else _graded(old[name], new[name], apart)
        for way, kind, subject, message in found:
            if way == "worse" or subject not in gone:
                changes[way].append(Change(task=name, kind=kind, name=subject, message=message))
        changes["worse"] += [
            Change(task=name, kind="check", name=each, message=f"{each} is no longer checked") for each in gone
        ]
        flipped += (
            Flip(
                task=name,
                rollout=now.id,
                row=now.row,
                reply=now.reply,
                label=now.label,
                before=was.score,
                after=now.score,
            )
            for was, now in _flipped(old[name], new[name])
        )
        if unknown := [each for each in (old[name], new[name]) if each.tone == "unknown"]:
            apart.append(f"{name}: {unknown[-1].verdict}: {unknown[-1].summary}")
            untold |= new[name].tone == "unknown" or not audited
    scores = (ScoreChange(task=name, before=_score(old[name]), after=_score(new[name])) for name in common)
    return Comparison(
        before=str(before),
        after=str(after),
        verdict="worse" if changes["worse"] else "unknown" if untold or not common else "no worse",
        worse=tuple(changes["worse"]),
        better=tuple(changes["better"]),
        scores=() if audited else tuple(scores),
        not_compared=tuple(apart),
        flipped=tuple(flipped),
    )


def _by_name(report: Report) -> dict[str, Section]:
    """Return a report's sections by task name. Tasks of one name are numbered in their order."""
    seen, sections = Counter[str](), {}
    for section in sections_of(report):
        seen[section.name] += 1
        sections[f"{section.name}~{seen[section.name]}" if seen[section.name] > 1 else section.name] = section
    return sections


def _score(section: Section) -> float | None:
    scores = [row.score for row in section.rows if row.score is not None]
    return round(statistics.fmean(scores), 12) if scores else None


def _graded(old: Section, new: Section, apart: list[str]) -> Found:
    """Yield the changes between two gradings of one task. What cannot be compared is added to `apart`."""
    before, after = (_scored([trial for row in each.rows for trial in row.trials]) for each in (old, new))
    if seeds := _common_seeds(before, after):
        before, after = ([trial for trial in trials if trial.seed in seeds] for trials in (before, after))
    elif before and after:
        apart.append(f"{new.name}: the runs share no seed, so a check may differ by chance")
    if before and after:
        yield from _checks(before, after, None)


def _audited(old: Section, new: Section, apart: list[str]) -> Found:
    """Yield the changes between two audits of one task. What cannot be compared is added to `apart`."""
    looked = set(old.probes) <= set(new.probes)  # What was not looked for is not fixed.
    if old.tone != new.tone and (new.tone == "bad" or (new.tone == "good" and looked)):
        words = f"it was {old.verdict}, and is {new.verdict}"
        yield "worse" if new.tone == "bad" else "better", "verdict", new.verdict, words
    yield from _findings(old, new, looked=looked)
    yield from _rollouts(old, new, apart)
    rows = {(row.kind, row.name): row for row in old.rows}
    if gone := [label_of(name, kind) for kind, name in sorted(rows.keys() - {(r.kind, r.name) for r in new.rows})]:
        apart.append(f"{new.name}: only in the earlier run: {listed(gone)}")
    for row in new.rows:
        if earlier := rows.get((row.kind, row.name)):
            yield from _candidate(earlier, row)


def _paired(old: Section, new: Section) -> list[tuple[RolloutResult, RolloutResult]]:
    """Return the rollouts that both runs scored. One is known by its row and its reply, so the file's order is free."""
    earlier = {(each.row, each.reply_sha256): each for each in old.rollouts}
    return [(was, now) for now in new.rollouts if (was := earlier.get((now.row, now.reply_sha256)))]


def _flipped(old: Section, new: Section) -> Iterator[tuple[RolloutResult, RolloutResult]]:
    for was, now in _paired(old, new):
        if was.score is None or now.score is None:
            differs = was.score != now.score
        else:
            differs = abs(was.score - now.score) > ROUNDING
        if differs or was.full_marks != now.full_marks:
            yield was, now


def _rollouts(old: Section, new: Section, apart: list[str]) -> Found:
    """Yield how many rollouts now agree with their labels, and how many no longer do."""
    paired = _paired(old, new)
    if unpaired := max(len(old.rollouts), len(new.rollouts)) - len(paired):
        apart.append(f"{new.name}: {counted(unpaired, 'rollout')} that only one run scored")
    changed = [now for was, now in paired if now.label is not None and was.full_marks != now.full_marks]
    ways: dict[Way, str] = {"worse": "against", "better": "as by"}
    for way, words in ways.items():
        if ids := [each.id for each in changed if (each.full_marks == each.label) == (way == "better")]:
            yield (
                way,
                "rollout",
                ids[0],
                f"{counted(len(ids), 'rollout')} now scored {words} the label: {listed(ids, 8)}",
            )


def _findings(old: Section, new: Section, *, looked: bool) -> Found:
    """Yield the findings that are new, newly proven or gone. They are matched by their cause."""
    scores = {row.name: row.score for row in new.rows}
    # An earlier release left some leads unreported. One whose candidate is graded as before is no change of the task's.
    unchanged = {row.name for row in old.rows if scores.get(row.name) == row.score} | set(old.survivors)
    for finding in new.findings:
        if finding.level == "lead" and finding.code != "flaky" and finding.candidate in unchanged:
            continue
        levels = {each.level for each in old.findings if finding.is_same_as(each.identity)}
        if not levels or (finding.level == "proven" and "proven" not in levels):
            how = "was a lead, and is proven" if levels else f"is new ({finding.level})"
            yield "worse", "finding", finding.code, f"{finding.code} {how}: {finding.message.splitlines()[0]}"
    for finding in old.findings:
        if looked and not any(each.is_same_as(finding.identity) for each in new.findings):
            yield "better", "finding", finding.code, f"{finding.code} is gone: {finding.message.splitlines()[0]}"


def _candidate(old: Row, new: Row) -> Found:
    label = label_of(new.name, new.kind)
    if {old.status, new.status} == {"as expected", "contradicted"} and old.score != new.score:
        was, now = (status_words(row.kind, row.status, row.score) for row in (old, new))
        words = f"{label} was {was}, and is {now}"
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
    """Yield each check that fails more or less often. For a planted bug, failing more often is better."""
    then, now = (Counter(check for trial in trials for check in trial.failed) for trials in (before, after))
    is_bug, whom = bool(row and row.kind == "bug"), f" {label_of(row.name, row.kind)}" if row else ""
    for check in dict.fromkeys([*now, *then]):
        if more := now[check] * len(before) - then[check] * len(after):
            counts = f"in {now[check]} of {len(after)} trials, and did in {then[check]} of {len(before)}"
            way: Way = "worse" if (more > 0) != is_bug else "better"
            yield way, "check", check, f"{check} {'catches' if is_bug else 'fails'}{whom} {counts}"


def _checks_gone(old: Report, new: Report) -> list[str]:
    """Return the checks that the grader no longer has. Dropping a check can raise a score too."""
    if not (isinstance(old, GradeReport) and isinstance(new, GradeReport)):
        return []
    seeds = {check.seed for check in new.checks}
    return sorted({check.id for check in old.checks if check.seed in seeds} - {check.id for check in new.checks})
