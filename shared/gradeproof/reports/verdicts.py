"""Sorts a task's findings by what they mean for its verdict, and gives that verdict's reason in one line."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gradeproof.model.findings import Finding
from gradeproof.model.results import TaskResult
from gradeproof.reports.meanings import gist_of, meaning_of, rank_of
from gradeproof.reports.words import figures_of
from gradeproof.util.text import counted

MAY_BE_WRONG = ("bug", "cheat", "junk", "trick", "corruption", "shortcut", "submitted")


class Sorted(NamedTuple):
    """A task's findings, each kind from the worst."""

    faults: Sequence[Finding] = ()  # They make it flawed. Its own come before those that it shares.
    questions: Sequence[Finding] = ()  # the open ones
    harness: Sequence[Finding] = ()  # proven, but they count only under --strict
    leads: Sequence[Finding] = ()
    settled: Sequence[Finding] = ()  # accepted, or ruled to be no fault

    @property
    def own_faults(self) -> list[Finding]:
        return [fault for fault in self.faults if not fault.shared_by]


NOTHING_FOUND = Sorted()


def sort_findings(task: TaskResult) -> Sorted:
    proven = sorted((f for f in task.findings if f.level == "proven" and not f.accepted), key=rank_of)
    own, harness = ([finding for finding in proven if finding.scope == scope] for scope in ("task", "harness"))
    if task.verdict == "flawed" and not own:
        own, harness = harness, []
    unsettled = {*map(id, proven), *(id(f) for f in task.findings if f.is_open_question or f.is_open_lead)}
    return Sorted(
        sorted(own, key=lambda fault: bool(fault.shared_by)),
        sorted((finding for finding in task.findings if finding.is_open_question), key=rank_of),
        harness,
        [finding for finding in task.findings if finding.is_open_lead],
        [finding for finding in task.findings if id(finding) not in unsettled],
    )


def obstacle_of(task: TaskResult, found: Sorted) -> str | None:
    """Return what keeps a task from a verdict, unless that is only its questions."""
    if task.verdict != "unknown" or (found.questions and not task.obstructed and task.solved is not False):
        return None
    return str(task.reason)


def reason_of(task: TaskResult, found: Sorted) -> str:
    """Return the line that follows a verdict."""
    order = figures_of(task.rewards)[:1] if task.rewards and task.rewards.order else []
    if task.verdict == "flawed":
        return "; ".join([*_why_flawed(task, found), *order])
    if obstacle := obstacle_of(task, found):
        return obstacle.partition("\n")[0]
    if task.verdict == "unknown":
        asked = f"{counted(len(found.questions), 'question')} about what the prompt permits"
        return "; ".join([*order, f"{asked} will decide it, as {gist_of(found.questions[0])}"])
    return "; ".join([*order, *_why_clean(task, found)])


def _why_flawed(task: TaskResult, found: Sorted) -> Iterator[str]:
    own = found.own_faults
    if own:
        yield gist_of(own[0])
    if own[1:]:
        yield counted(len(own) - 1, "more proven fault")
    if found.questions:
        yield counted(len(found.questions), "open question")
    is_all = not (own or found.questions)
    if shared := len(found.faults) - len(own):
        yield f"{'only by ' * is_all}{counted(shared, 'fault')} shared with other tasks"
    if is_all and task.obstructed:
        yield "it could not be fully checked"


def _why_clean(task: TaskResult, found: Sorted) -> Iterator[str]:
    """Yield whatever would make a bare `clean` misleading."""
    accepted = [finding for finding in found.settled if finding.accepted and finding.level == "proven"]
    passing = {name for f in found.leads if meaning_of(f).harm != "unfair" for name in (f.candidate, *f.others)}
    tried = {row.name for row in task.candidates if row.kind in MAY_BE_WRONG and row.status != "not run"}
    tried |= {mutant.name for mutant in task.mutants if mutant.outcome not in ("untried", "unviable")}
    opening = "no other fault" if accepted else "no fault of its own" if found.harness else "no fault"
    if (count := len(passing & tried)) and not task.rewards:
        share = f"{count:,} of {counted(len(tried), 'candidate')} that may be wrong"
        yield f"{opening} is proven, but {share} got a reward ({counted(len(found.leads), 'lead')})"
    elif found.leads:
        yield f"{opening} is proven, but it has {counted(len(found.leads), 'lead')}"
    else:
        yield f"{opening} was found in what was tried"
    if accepted:
        yield f"{counted(len(accepted), 'fault')} accepted in gradeproof.toml"
    if found.harness:
        yield f"{counted(len(found.harness), 'fault')} of the harness"
    is_incomplete = task.coverage and task.coverage.incomplete
    if task.certificate:
        yield "certified as incomplete" if is_incomplete else "certified"
    elif is_incomplete:
        yield "incomplete"
