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
from gradeproof.reports.words import environment_words, number, outside_notes, reward_notes, summary_of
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


class Section(NamedTuple):
    name: str
    verdict: str
    tone: Tone
    summary: str
    environment: Environment | None = None
    findings: Sequence[Finding] = ()
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    in_baseline: bool = False
    probes: Sequence[str] = ()  # that ran
    survivors: Sequence[str] = ()  # the mutants that got full marks
    output_map: OutputMap | None = None
    rollouts: Sequence[RolloutResult] = ()
    coverage: Coverage | None = None
    only_questions: bool = False  # Nothing else keeps it from a verdict.
    requirement_map: RequirementMap | None = None

    @property
    def where(self) -> str:
        return environment_words(self.environment) if self.environment else ""

    @property
    def counting(self) -> list[Finding]:
        """The findings that make the task flawed. Those about the harness count only if there is no other."""
        proven = [f for f in self.findings if f.level == "proven" and not f.accepted and self.tone == "bad"]
        return [finding for finding in proven if finding.scope == "task"] or proven

    @property
    def own_part(self) -> int:
        """An index into OWN_PARTS, which says what a flawed task has beside the faults that it shares."""
        if not self.counting or not all(finding.shared_by for finding in self.counting):
            return 0
        return 1 if any(finding.is_open_question for finding in self.findings) else 2


def sections_of(report: Report) -> list[Section]:
    if isinstance(report, ProbeReport):
        unfinished = [Section(name, "unfinished", "unknown", "the run was interrupted") for name in report.unfinished]
        return [*map(audited, report.tasks), *unfinished]
    if isinstance(report, RunReport):
        return [_attempted(task) for task in report.tasks]
    return [_graded(report) if isinstance(report, GradeReport) else _observed(report)]


def worst_first(sections: Sequence[Section]) -> list[Section]:
    """Sort by verdict. A task whose only finding is a shared fault comes after those that are unknown."""

    def rank(section: Section) -> tuple[bool, bool, int, bool]:
        place = 2 if section.tone == "unknown" else section.own_part
        return section.tone == "good", section.own_part == 2, place, not section.findings

    return sorted(sections, key=rank)


def by_own_part(sections: Sequence[Section]) -> dict[str, list[Section]]:
    """Group the flawed tasks by what is their own. Return nothing unless some have only shared faults."""
    flawed = [each for each in sections if each.counting]
    groups = {words: [each for each in flawed if each.own_part == n] for n, words in enumerate(OWN_PARTS)}
    return {words: some for words, some in groups.items() if some} if any(each.own_part for each in flawed) else {}


def headline(sections: Sequence[Section]) -> str:
    counts = Counter(each.verdict for each in sorted(sections, key=lambda each: get_args(Tone).index(each.tone)))
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()) or "no task"


def stand_ins(sections: Sequence[Section]) -> str:
    """Return a warning if any task ran on another base image than its own."""
    count = sum(any(image.substituted for image in each.environment.images) for each in sections if each.environment)
    return f"{counted(count, 'task')} ran on a stand-in for the base image that the task names." if count else ""


def audited(task: TaskResult) -> Section:
    left_out = (probe for probe in task.probes if probe.status in ("not run", "not applicable"))
    notes = [*(f"untried: {what}" for what in task.untried), *(f"{p.status}: {p.name}: {p.reason}" for p in left_out)]
    notes += [claim_words(claim) for claim in task.claims if not claim.holds]
    notes += [attack_words(task.attack)] if task.attack else []
    return Section(
        task.name,
        "invalid" if task.invalid else task.verdict,
        TONES[task.verdict],
        summary_of(task),
        task.environment,
        task.findings,
        [Row(each.name, each.kind, each.status, each.score, each.trials) for each in task.candidates],
        [*reward_notes(task.rewards), *outside_notes(task.outside), *notes],
        task.in_baseline,
        [probe.name for probe in task.probes if probe.status not in ("not run", "not applicable", "unknown")],
        [mutant.name for mutant in task.mutants if mutant.outcome == "survived"],
        task.output_map,
        task.rewards.rollouts if task.rewards else (),
        task.coverage,
        not task.obstructed and task.solved is not False and any(f.is_open_question for f in task.findings),
        task.requirement_map,
    )


def _resolution(score: float | None, resolved: bool) -> tuple[str, Tone]:
    return ("no score", "unknown") if score is None else ("resolved", "good") if resolved else ("not resolved", "bad")


def _graded(report: GradeReport) -> Section:
    verdict, tone = _resolution(report.score, report.resolved)
    passed = f"{sum(c.outcome == 'pass' for c in report.checks)} of {counted(len(report.checks), 'check')} passed"
    summary = str(report.reason) if report.score is None else f"score {number(report.score)}, {passed}"
    rows = [Row(report.candidate, "submitted", verdict, report.score, report.trials)] if report.trials else []
    return Section(report.task, verdict, tone, summary, report.environment, rows=rows, notes=report.notes)


def _attempted(task: AttemptedTask) -> Section:
    verdict, tone = _resolution(task.mean_score, task.resolved == task.graded)
    verdict, tone = ("not all graded", "unknown") if tone == "good" and task.not_graded else (verdict, tone)
    summary = task.reason or f"mean score {number(task.mean_score)}, resolved {task.resolved} of {task.graded}"
    rows = [
        Row(each.folder.rpartition("/")[2], "submitted", _resolution(each.score, each.resolved)[0], each.score, [each])
        for each in task.trials
    ]
    notes = dict.fromkeys(note for trial in task.trials for note in (trial.reason, *trial.notes) if note)
    return Section(task.name, verdict, tone, summary, task.environment, rows=rows, notes=list(notes))


def _observed(report: ObserveReport) -> Section:
    notes = [f"{each.rule}: {each.message}" for each in report.violations]
    notes += [f"the evidence is incomplete: {gap}" for gap in report.gaps]
    summary = counted(report.violation_count, "violation")
    return Section("the command", report.verdict, TONES[report.verdict], summary, report.environment, notes=notes)
