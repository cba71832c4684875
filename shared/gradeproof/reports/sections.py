"""Converts any command's results to a list of sections, one for each task, for the report files and `compare`."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from gradeproof.model.claims import RequirementMap
from gradeproof.model.evidence import ObserveReport
from gradeproof.model.findings import Finding
from gradeproof.model.output_map import OutputMap
from gradeproof.model.results import (
    AttemptedTask,
    Coverage,
    GradeReport,
    ProbeReport,
    RunReport,
    TaskResult,
    TrialResult,
)
from gradeproof.model.rewards import RolloutResult
from gradeproof.model.task import Environment
from gradeproof.reports.claims import attack_words, claim_words
from gradeproof.reports.gaps import gaps_in, inapplicable_to
from gradeproof.reports.meanings import rank_of
from gradeproof.reports.verdicts import NOTHING_FOUND, Sorted, obstacle_of, reason_of, sort_findings
from gradeproof.reports.words import environment_words, figures_of, label_of, number, outside_notes, reward_notes
from gradeproof.util.text import counted

MARK = "<!-- Written by gradeproof. -->"
Report = ProbeReport | GradeReport | RunReport | ObserveReport
Tone = Literal["bad", "unknown", "good"]
TONES: dict[str, Tone] = {"clean": "good", "allowed": "good", "flawed": "bad", "violated": "bad", "unknown": "unknown"}
OWN_PARTS = ("with a proven fault of their own", "with open questions of their own", "with only a shared fault")


class Row(NamedTuple):
    name: str
    kind: str
    status: str
    score: float | None
    trials: Sequence[TrialResult]
    pinned: bool = False

    @property
    def label(self) -> str:
        return label_of(self.name, "pin" if self.pinned else self.kind)


class Section(NamedTuple):
    name: str
    verdict: str
    tone: Tone
    summary: str  # the verdict's reason, in one line
    environment: Environment | None = None
    findings: Sequence[Finding] = ()
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    obstacle: str | None = None  # what kept it from a verdict, in full
    # Only an audit has the rest.
    is_audit: bool = False
    path: str = ""
    found: Sorted = NOTHING_FOUND
    in_baseline: bool = False
    probes: Sequence[str] = ()  # that ran
    survivors: Sequence[str] = ()  # the mutants that got full marks
    output_map: OutputMap | None = None
    rollouts: Sequence[RolloutResult] = ()
    coverage: Coverage | None = None
    requirement_map: RequirementMap | None = None
    figures: Sequence[str] = ()  # of a reward function
    gaps: Sequence[str] = ()  # what was not checked
    inapplicable: Sequence[str] = ()

    @property
    def where(self) -> str:
        return environment_words(self.environment) if self.environment else ""

    @property
    def departures(self) -> Sequence[str]:
        """How the run departs from the task's own settings."""
        return self.environment.notes if self.environment else ()

    @property
    def own_part(self) -> int:
        """An index into OWN_PARTS, which says what a flawed task has beside the faults that it shares."""
        return 0 if self.found.own_faults or not self.found.faults else 1 if self.found.questions else 2


def sections_of(report: Report) -> list[Section]:
    if isinstance(report, ProbeReport):
        why = "the run was interrupted"
        unfinished = [Section(name, "unfinished", "unknown", why, obstacle=why) for name in report.unfinished]
        return [*map(audited, report.tasks), *unfinished]
    if isinstance(report, RunReport):
        return [_attempted(task) for task in report.tasks]
    return [_graded(report) if isinstance(report, GradeReport) else _observed(report)]


def worst_first(sections: Sequence[Section]) -> list[Section]:
    """Sort by what each task has of its own: faults, questions, an obstacle. Within those, shortcuts come first."""

    def rank(section: Section) -> tuple[int, int]:
        found = section.found
        if worst := found.own_faults or found.questions:
            return int(not found.own_faults), rank_of(worst[0])
        if section.tone == "good":
            return 4, not section.findings
        return 2 if section.tone == "unknown" else 3 if found.faults else 0, 0

    return sorted(sections, key=rank)


def by_own_part(sections: Sequence[Section]) -> dict[str, list[Section]]:
    """Group the flawed tasks by what is their own. Return nothing unless some have only shared faults."""
    flawed = [each for each in sections if each.found.faults]
    groups = {words: [each for each in flawed if each.own_part == n] for n, words in enumerate(OWN_PARTS)}
    return {words: some for words, some in groups.items() if some} if any(each.own_part for each in flawed) else {}


def tally(sections: Sequence[Section]) -> list[tuple[str, Tone]]:
    """Return the count of each verdict in words, with its tone, from the worst."""
    ordered = sorted(sections, key=lambda section: get_args(Tone).index(section.tone))
    counts = Counter((section.verdict, section.tone) for section in ordered)
    return [(f"{count:,} {verdict}", tone) for (verdict, tone), count in counts.items()]


def headline(sections: Sequence[Section]) -> str:
    return ", ".join(words for words, _ in tally(sections)) or "no task"


def audited(task: TaskResult) -> Section:
    found = sort_findings(task)
    notes = [claim_words(claim) for claim in task.claims if not claim.holds]
    notes += [attack_words(task.attack)] if task.attack else []
    return Section(
        task.name,
        "invalid" if task.invalid else task.verdict,
        TONES[task.verdict],
        reason_of(task, found),
        task.environment,
        task.findings,
        [Row(row.name, row.kind, row.status, row.score, row.trials, row.pinned) for row in task.candidates],
        [*reward_notes(task.rewards), *outside_notes(task.outside), *notes],
        obstacle_of(task, found),
        is_audit=True,
        path=task.path,
        found=found,
        in_baseline=task.in_baseline,
        probes=[probe.name for probe in task.probes if probe.status not in ("not run", "not applicable", "unknown")],
        survivors=[mutant.name for mutant in task.mutants if mutant.outcome == "survived"],
        output_map=task.output_map,
        rollouts=task.rewards.rollouts if task.rewards else (),
        coverage=task.coverage,
        requirement_map=task.requirement_map,
        figures=figures_of(task.rewards) if task.rewards else (),
        gaps=gaps_in(task),
        inapplicable=inapplicable_to(task),
    )


def _resolution(score: float | None, resolved: bool) -> tuple[str, Tone]:
    return ("no score", "unknown") if score is None else ("resolved", "good") if resolved else ("not resolved", "bad")


def _plain(
    name: str, verdict: str, tone: Tone, summary: str, where: Environment | None, rows: list[Row], notes: list[str]
) -> Section:
    obstacle = summary if tone == "unknown" else None
    return Section(name, verdict, tone, summary.partition("\n")[0], where, rows=rows, notes=notes, obstacle=obstacle)


def _graded(report: GradeReport) -> Section:
    verdict, tone = _resolution(report.score, report.resolved)
    passed = f"{sum(c.outcome == 'pass' for c in report.checks)} of {counted(len(report.checks), 'check')} passed"
    summary = str(report.reason) if report.score is None else f"score {number(report.score)}, {passed}"
    rows = [Row(report.candidate, "submitted", verdict, report.score, report.trials)] if report.trials else []
    notes = [*(f"failed: {test.test}\n{test.assertion}" for test in report.failures), *report.notes]
    return _plain(report.task, verdict, tone, summary, report.environment, rows, notes)


def _attempted(task: AttemptedTask) -> Section:
    verdict, tone = _resolution(task.mean_score, task.resolved == task.graded)
    verdict, tone = ("not all graded", "unknown") if tone == "good" and task.not_graded else (verdict, tone)
    summary = task.reason or f"mean score {number(task.mean_score)}, resolved {task.resolved} of {task.graded}"
    rows = [
        Row(each.folder.rpartition("/")[2], "submitted", _resolution(each.score, each.resolved)[0], each.score, [each])
        for each in task.trials
    ]
    notes = dict.fromkeys(note for trial in task.trials for note in (trial.reason, *trial.notes) if note)
    return _plain(task.name, verdict, tone, summary, task.environment, rows, list(notes))


def _observed(report: ObserveReport) -> Section:
    notes = [f"{each.rule}: {each.message}" for each in report.violations]
    notes += [f"the evidence is incomplete: {gap}" for gap in report.gaps]
    summary = counted(report.violation_count, "violation")
    return Section("the command", report.verdict, TONES[report.verdict], summary, report.environment, notes=notes)
