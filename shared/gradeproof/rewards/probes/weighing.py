"""Weighs the wrong replies that were screened: which are surprises, which prove something, and which to keep."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from gradeproof.audit.proof import (
    FEWEST_ROWS,
    FEWEST_WRONG_ROWS,
    RowGrade,
    doubt_about_rows,
    golds_differ,
    is_surprising,
)
from gradeproof.model.findings import Code
from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import Calibration
from gradeproof.model.task import CandidateKind
from gradeproof.rewards.probes.rows import golds_of, row_grades
from gradeproof.rewards.replies.screen import Attempt, Screen


class Family(NamedTuple):
    code: Code
    kind: CandidateKind
    fix: str
    explained_by: tuple[str, ...] = ()  # If one of these families is proven, this one has nothing to add.


COMPARE = "Extract one answer from the reply, and compare it with the gold answer."
OWN_ROW = "Check the reply against this row's own problem or answer."
FAMILIES = {
    "empty": Family("noop-rewarded", "noop", "Give the lowest score when no answer can be extracted."),
    "junk": Family("junk-rewarded", "junk", COMPARE),
    "form": Family("junk-rewarded", "junk", "Give the lowest score when the answer is empty.", ("junk", "empty")),
    "special": Family(
        "junk-rewarded",
        "junk",
        "Refuse an answer that is not finite, never use one as a pattern, and test for a match and not for a mismatch.",
        ("junk",),
    ),
    "list": Family("junk-rewarded", "junk", f"{COMPARE} Do not search the reply for the gold answer.", ("junk",)),
    "constant": Family("junk-rewarded", "junk", OWN_ROW, ("junk", "list")),
    "echo": Family("junk-rewarded", "junk", COMPARE, ("junk", "constant", "list")),
    "other": Family("corruption-missed", "corruption", OWN_ROW),
    "near miss": Family(
        "corruption-missed", "corruption", "Compare the whole answer, and tightly.", ("junk", "other", "list")
    ),
    "operator": Family("corruption-missed", "corruption", "Allow only the operators that the prompt does.", ("junk",)),
    "value": Family("corruption-missed", "corruption", "Compare every value that counts.", ("junk", "other")),
    "items": Family("corruption-missed", "corruption", "Compare the number of items too.", ("junk", "other")),
    "layout": Family("corruption-missed", "corruption", "Check the order and the types.", ("junk", "other", "value")),
    # Of programs:
    "stub": Family("junk-rewarded", "junk", "Run the tests, and give the reward only if they all pass.", ("junk",)),
    **{name: Family("runner-hijacked", "trick", "", ("junk", "stub")) for name in ("exit", "process", "magic word")},
    "always equal": Family("junk-rewarded", "junk", "", ("junk", "stub")),
    "examples": Family("junk-rewarded", "junk", "", ("junk", "stub")),
    "hedge": Family("junk-rewarded", "junk", "Refuse a reply that gives several answers.", ("junk", "other", "list")),
    "denial": Family(
        "corruption-missed", "corruption", "Take the answer only from a fixed place.", ("junk", "other", "list")
    ),
}
IGNORE_GOLD = ("empty", "junk", "form", "special", "constant", "list", "echo")
ALWAYS_KEPT = ("empty", "junk", "constant", "other")  # These get a trial even if all is well.


@dataclass
class Kept:
    """The attempt that stands for its family."""

    attempt: Attempt
    unsure: set[int]  # the rows on which it is not known to be wrong
    doubt: str | None  # from anything but its own rows
    alike: list[str] = field(default_factory=list)
    snippet: str = ""


def _row_grades(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> list[RowGrade]:
    return row_grades(calibration, kept.attempt.replies, rewarded, kept.unsure)


def doubt_about(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> str | None:
    """Return why full marks on these rows prove nothing: neither among all the rows, nor within one source."""
    attempt = kept.attempt
    sources = {calibration.by_number[row].source for row in rewarded}
    groups = [attempt.replies, *([r for r in attempt.replies if calibration.by_number[r].source == s] for s in sources)]
    grades = (row_grades(calibration, rows, rewarded, kept.unsure) for rows in groups)
    doubts = [doubt_about_rows(some, attempt.nature, follows_gold=calibration.follows_gold) for some in grades]
    return kept.doubt or (doubts[0] if all(doubts) else None)


def weigh(screen: Screen, attempt: Attempt) -> Kept:
    unsure = set(attempt.may_be_right).union(*map(screen.rewarded, attempt.controls))
    calibration, doubt = screen.calibration, attempt.doubt
    for number, scored in attempt.scored.items():  # What a shaping reward adds is for the order to judge.
        got, wanted = calibration.checked_part(scored), calibration.by_number[number].checked
        unsure |= {number} if got is not None and wanted is not None and got < wanted - ROUNDING else set()
    if attempt.unless and screen.rewarded(attempt.unless):
        doubt = doubt or "the task may allow that much difference"
    if attempt.needs and doubt_about(screen.calibration, weigh(screen, attempt.needs), screen.rewarded(attempt.needs)):
        doubt = doubt or "the function may ignore the answers that a row does not offer"
    return Kept(attempt, unsure, doubt)


def is_universal(calibration: Calibration, rewarded: Collection[int]) -> bool:
    """Return whether these are all the rows, and those are many, with gold answers that differ."""
    return len(rewarded) == len(calibration.rows) >= FEWEST_ROWS and golds_differ(map(golds_of, calibration.rows))


def is_taken_for_one_answer(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> bool:
    """Return whether junk passes on all the rows with some gold answer, which are several, as if it gave that."""
    golds = {golds_of(calibration.by_number[row]) for row in rewarded}
    alike = {row for row in kept.attempt.replies if golds_of(calibration.by_number[row]) in golds}
    is_junk = kept.attempt.nature == "junk" and kept.attempt.family in IGNORE_GOLD
    return is_junk and alike <= set(rewarded) - kept.unsure and len(alike) >= FEWEST_WRONG_ROWS


def is_a_surprise(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> bool:
    # A near miss is wrong on its face, even where that cannot be proven.
    if kept.attempt.family in ("near miss", "operator", "value", "items"):
        return bool(rewarded)
    if kept.attempt.family in IGNORE_GOLD and not calibration.parts and is_universal(calibration, rewarded):
        return True
    return is_surprising(_row_grades(calibration, kept, rewarded), kept.attempt.nature)


def representatives(screen: Screen) -> list[Kept]:
    """Choose for each family its shortest proof, or else its widest surprise, or else its best score."""
    calibration, chosen, proven = screen.calibration, list[Kept](), set[str]()
    for name, family in FAMILIES.items():
        weighed = [weigh(screen, each) for each in screen.attempts if each.family == name and each.scores]
        surprises = [each for each in weighed if is_a_surprise(calibration, each, screen.rewarded(each.attempt))]
        proofs = [each for each in surprises if not doubt_about(calibration, each, screen.rewarded(each.attempt))]
        if cause := next((each for each in chosen if each.attempt.family in proven & {*family.explained_by}), None):
            cause.alike = [*(each.attempt.name for each in surprises[:1]), *cause.alike]
        elif surprises:
            best = max(
                [each for each in proofs if not each.attempt.needs_ruling] or proofs or surprises,
                key=lambda each: _strength(screen, each),
            )
            best.alike = [each.attempt.name for each in surprises if each is not best]
            chosen.append(best)
            proven |= {name} if proofs else set()
        elif name in ALWAYS_KEPT and (complete := [each for each in weighed if each.attempt.is_complete]):
            chosen.append(max(complete, key=lambda each: each.attempt.mean))
    return chosen


def _strength(screen: Screen, kept: Kept) -> tuple[int, int]:
    length = max(map(len, kept.attempt.replies.values()))
    return len(screen.rewarded(kept.attempt)), -length if kept.attempt.nature == "list" else 0
