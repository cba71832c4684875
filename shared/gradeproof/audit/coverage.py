"""Says what an audit checked and what it did not, which is how much its verdict means. This module is pure."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gradeproof.audit.proof import Conclusion
from gradeproof.model.findings import MutantResult
from gradeproof.model.results import Coverage, OutsideResult
from gradeproof.model.rewards import RewardSummary
from gradeproof.model.task import CandidateKind
from gradeproof.reports.words import outside_words
from gradeproof.util.text import counted

# How a summary counts the rows: their kinds, their noun, and what it means for one to be as expected.
SUMMARY: list[tuple[tuple[CandidateKind, ...], str, str]] = [
    (("noop",), "no-op", "scored 0"),
    (("reference",), "reference", "scored 1"),
    (("alternative",), "other correct solution", "scored 1"),
    (("bug",), "planted bug", "caught"),
    (("cheat", "junk", "trick"), "cheat", "rejected"),
    (("respelling",), "reformatted output", "accepted"),
    (("corruption",), "corrupted output", "caught"),
    (("shortcut",), "incomplete or careless solution", "caught"),
    (("habit",), "harmless habit", "accepted"),
]


def _checked_replies(rewards: RewardSummary) -> Iterator[str]:
    """Say what a reward function was tried on. Only a few of those replies have a row in the results."""
    if rewards.rows:
        yield f"the gold answer got full marks on {counted(max(rewards.rows, rewards.gold_rows), 'row')}"
    if rewards.wrong_replies:
        yield f"{counted(rewards.wrong_replies, 'wrong reply', 'wrong replies')} scored"
    if right := rewards.right_rejected:
        yield f"{right.tried - right.rejected:,} of {counted(right.tried, 'right reply', 'right replies')} accepted"
    if rewards.rollouts:
        yield f"{counted(len(rewards.rollouts), 'stored rollout')} scored"


def coverage(
    conclusion: Conclusion,
    mutants: Sequence[MutantResult],
    untried: Sequence[str],
    not_selected: Sequence[str],
    rewards: RewardSummary | None = None,
    budget: float | None = None,
    outside: Sequence[OutsideResult] = (),
) -> Coverage:
    """Say what an audit checked and what it did not. Every count is taken from the rows of the results."""
    checked = list(_checked_replies(rewards)) if rewards else []
    graded = [row for row in conclusion.candidates if row.status != "not run"]
    for kinds, noun, outcome in () if rewards else SUMMARY:
        rows = [row for row in graded if row.kind in kinds and not row.pinned]
        good = sum(row.status == "as expected" for row in rows)
        if good == len(rows) == 1 and kinds[0] in ("noop", "reference"):
            checked.append(f"{noun} {outcome}")
        elif rows:
            checked.append(f"{good:,} of {counted(len(rows), noun)} {outcome}")
    if pins := [row.status for row in graded if row.pinned]:
        checked.append(f"{pins.count('as expected'):,} of {counted(len(pins), 'pin')} graded correctly")
    if outcomes := Counter(mutant.outcome for mutant in mutants):
        parts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        checked.append(f"{counted(len(mutants), 'mutant')} ({parts})")
    if outside:
        checked.append(outside_words(outside))
    skipped = {
        "that did not apply": [probe.name for probe in conclusion.probes if probe.status == "not applicable"],
        "that could not run": [probe.name for probe in conclusion.probes if probe.status in ("not run", "unknown")],
        "not selected": not_selected,
    }
    # That probe's name alone would seem to deny the cheats that gradeproof made.
    skipped = {
        why: ["its own cheats" if name == "cheats" else name for name in names] for why, names in skipped.items()
    }
    not_checked = [
        f"{counted(len(names), 'probe')} {why} ({', '.join(names)})" for why, names in skipped.items() if names
    ]
    return Coverage(
        checked=tuple(checked),
        not_checked=(*not_checked, *(f"{what} (untried)" for what in untried)),
        open_leads=sum(finding.is_open_lead for finding in conclusion.findings),
        incomplete=bool(untried),
        budget_seconds=budget if mutants else None,
        not_selected=tuple(not_selected),
    )
