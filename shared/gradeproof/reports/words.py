"""Puts scores, statuses, findings and verdicts into words, for both the terminal and the report files."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from gradeproof.model.findings import Finding
from gradeproof.model.grade import ROUNDING
from gradeproof.model.results import OutsideResult, Passing
from gradeproof.model.rewards import RewardSummary
from gradeproof.model.task import Environment, Image, OwnKind
from gradeproof.util.text import counted, listed

OWN_KINDS = get_args(OwnKind)
PASSING = get_args(Passing)


def number(value: float | None) -> str:
    """Format a score with two decimals. Only no reward is shown as 0.00, and only full marks as 1.00."""
    if value is None:
        return "-"
    return f"{round(value) if abs(value - round(value)) <= ROUNDING else min(max(value, 0.01), 0.99):.2f}"


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:]


def image_words(image: Image) -> str:
    swapped = "".join(f", {new} standing in for {old}" for old, new in image.substituted.items())
    return f"{image.name} on {image.base} ({image.base_digest[:19]}){swapped}"


def environment_words(environment: Environment) -> str:
    if environment.image:
        screened = ", screened in the overlay runner" if environment.screened_in_overlay else ""
        why = [f"no overlay, since {environment.no_overlay}"] if environment.no_overlay else []
        where = f"{environment.sandbox}{screened}, image {image_words(environment.image)}"
        return "; ".join([where, *why, *environment.notes])
    if python := environment.python:
        return f"{environment.sandbox}, Python {python.version} of {python.executable}"
    return f"{environment.sandbox}, unpinned: this machine's system folders stand in for the task's image"


def brief_environment_words(environment: Environment) -> str:
    """Say where a trial ran, without the image's digests and what was prefetched."""
    if not environment.image:
        return environment_words(environment)
    swapped = (f"{new} standing in for {old}" for old, new in environment.image.substituted.items())
    return ", ".join([environment.sandbox, *swapped, *(() if environment.prefetch else environment.notes)])


def label_of(name: str, kind: str) -> str:
    return name if kind in (*OWN_KINDS[:3], "submitted") else f"{kind} {name}"


def status_words(kind: str, status: str, score: float | None) -> str:
    """Return the last cell of a candidate's row."""
    if kind == "bug" and status == "contradicted":
        return "MISSED" if score is None or score >= 1 - ROUNDING else "caught elsewhere"
    return {"as expected": "caught" if kind == "bug" else "ok", "contradicted": "WRONG"}.get(status, status)


def title_of(finding: Finding) -> str:
    standing: str = "question" if finding.question else finding.level
    if finding.ruling and not finding.question:
        standing = "proven by a ruling" if finding.level == "proven" else f"ruled {finding.ruling.ruling}"
    marks = {standing: True, "of the harness": finding.scope == "harness", "in the baseline": finding.in_baseline}
    marks[f"shared by {counted(finding.shared_by, 'task')}"] = bool(finding.shared_by)
    if standing == "lead":
        marks |= {"likely": finding.likelihood == "high", "unlikely": finding.likelihood == "low"}
    return f"{finding.code} ({', '.join(mark for mark, applies in marks.items() if applies)})"


def ruling_words(finding: Finding) -> str | None:
    if not (ruling := finding.ruling):
        return None
    return f"{ruling.ruling}, by {'the model ' if ruling.role == 'model' else ''}{ruling.by}: {ruling.reason}"


def text_of(finding: Finding, command: str | None = None, place: str = "") -> str:
    """Return a finding in full. `command` takes the place of its own."""
    parts = {
        "": finding.message,
        "question: ": finding.question and finding.question.id,
        "ruling: ": ruling_words(finding),
        "accepted: ": finding.accepted,
        "fix: ": finding.fix,
        "see: ": place,
        "without gradeproof:\n": finding.snippet,
        "reproduce: ": command or finding.reproduce,
    }
    return "\n".join(label + text for label, text in parts.items() if text)


def figures_of(rewards: RewardSummary) -> list[str]:
    """Return the figures that open a reward function's summary, or those of them that were measured."""
    figures = []
    if (order := rewards.order) and order.outcome == "wrong first":
        figures.append(f"a wrong reply ({order.wrong.score:.4g}) outscores a right one ({order.right.score:.4g})")
    elif order:
        is_tie = order.outcome == "tie"
        figures.append("a wrong reply scores as much as a right one" if is_tie else "right replies outscore wrong ones")
    full = "" if rewards.top_score is None else f" of {rewards.top_score:.4g}"
    if rewards.best_wrong:
        figures.append(f"best wrong reply {rewards.best_wrong.score:.4g}{full}")
    if rewards.best_policy:
        figures.append(f"best mean without the gold answer {rewards.best_policy.score:.4g}")
    if right := rewards.right_rejected:
        figures.append("right replies rejected {:.0%} (95%: {:.0%} to {:.0%})".format(right.share, *right.interval))
    return figures


def reward_notes(rewards: RewardSummary | None) -> list[str]:
    """Return what is behind a reward function's figures: its form of reply, its best replies and its rollouts."""
    if rewards is None:
        return []
    notes = [f"called {rewards.called}"] if rewards.called else []
    notes += [f"the sum of {listed(rewards.parts, 12)}"] if rewards.parts else []
    notes += [f"gold answer: {rewards.gold_field or 'none'}; form of a reply: {rewards.form!r}"] if rewards.form else []
    weakest = rewards.order.right if rewards.order and rewards.order.outcome != "right first" else None
    for label, best in (
        ("lowest right reply", weakest),
        ("best wrong reply", rewards.best_wrong),
        ("best without the gold answer", rewards.best_policy),
    ):
        if best:
            notes.append(f"{label}: {best.name}, such as: {best.reply or '(empty)'}")
    if rollouts := rewards.rollouts:
        full = sum(each.full_marks for each in rollouts)
        words = f"stored rollouts: {full:,} of {len(rollouts):,} get full marks"
        if labelled := [each for each in rollouts if each.label is not None]:
            agreeing = sum(each.full_marks == each.label for each in labelled)
            words += f"; {agreeing:,} of {counted(len(labelled), 'label')} agree"
        notes.append(words)
    if rewards.prints:
        notes.append("the function prints while it scores, which is ignored")
    return notes


def outside_words(results: Sequence[OutsideResult]) -> str:
    counts = Counter(each.outcome for each in results)
    passing = [f"{counts.pop(each):,} {each}" for each in PASSING if each in counts]
    parts = [f"{count:,} {outcome}" for outcome, count in counts.items()]
    parts += [f"{len(results) - counts.total():,} with full marks: {', '.join(passing)}"] if passing else []
    return f"{counted(len(results), 'outside candidate')} ({'; '.join(parts)})"


def outside_notes(results: Sequence[OutsideResult]) -> list[str]:
    """Return the count of the outside candidates, and the names of those with full marks by what came of them."""
    names = {outcome: [each.name for each in results if each.outcome == outcome] for outcome in PASSING}
    lines = [f"{outcome}: {listed(some, 20)}" for outcome, some in names.items() if some]
    return [outside_words(results), *lines] if results else []
