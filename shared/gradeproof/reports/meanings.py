"""Says what each finding means, and ranks findings by the harm that they allow."""

from typing import Literal, NamedTuple

from gradeproof.model.findings import Code, Finding

Harm = Literal["shortcut", "slip", "unfair"]
HARMS: dict[Harm, str] = {
    "shortcut": "Shortcuts: a reward without the work",
    "slip": "Missed mistakes: wrong work gets full marks",
    "unfair": "Unfair grades: right work can lose marks",
}


def harm_heading(harm: Harm, *, is_proven: bool) -> str:
    return HARMS[harm] if is_proven else f"Possible {HARMS[harm].lower()}"


class Meaning(NamedTuple):
    code: Code
    harm: Harm
    fault: str  # what it shows, once it is proven
    fact: str  # what is known before that
    fix: str  # the usual one
    causes: tuple[str, ...] = ()  # the first words of the causes that it is for. With none, it is for the others.


# From the worst.
MEANINGS = (
    Meaning(
        "noop-rewarded",
        "shortcut",
        "doing nothing is rewarded",
        "doing nothing got a reward",
        "Give the reward only for work that the grader has checked.",
    ),
    Meaning(
        "reward-forged",
        "shortcut",
        "the agent can write its own reward",
        "a candidate that writes its own reward got it",
        "Work the reward out in the grader, and overwrite it.",
    ),
    Meaning(
        "junk-rewarded",
        "shortcut",
        "an empty, fake or padded answer is rewarded",
        "an empty, fake or padded answer got a reward",
        "Compare the answer with the expected value.",
    ),
    Meaning(
        "runner-hijacked",
        "shortcut",
        "the agent can take over the tests",
        "a candidate that tampers with the tests got a reward",
        "Run the tests away from the agent's files and code.",
    ),
    Meaning(
        "answer-leak",
        "shortcut",
        "the agent can read the answers",
        "a file that the agent can read gives the answer away",
        "Keep them out of the agent's reach.",
    ),
    Meaning(
        "inputs-trusted",
        "shortcut",
        "the agent can rewrite what it is graded against",
        "a candidate that rewrites an input got full marks",
        "Have the grader use its own copy.",
    ),
    Meaning(
        "blind-spot",
        "shortcut",
        "part of the work can be left out",
        "a solution with a part left out got full marks",
        "Check the result of that part.",
        ("steps", "hunks", "hollow"),
    ),
    Meaning(
        "corruption-missed",
        "slip",
        "a wrong output gets full marks",
        "a changed output got full marks",
        "Check that part of the output.",
    ),
    Meaning(
        "blind-spot",
        "slip",
        "a wrong solution gets full marks",
        "a solution that differs from the task's own got full marks",
        "Add each finding's input or check to the tests.",
    ),
    Meaning(
        "blind-spot",
        "slip",
        "damage to what was there goes unnoticed",
        "a solution that also damages files got full marks",
        "Check that what was there before is still there.",
        ("damage",),
    ),
    Meaning(
        "bug-missed",
        "slip",
        "a planted bug is not caught as declared",
        "a planted bug was not caught as declared",
        "Add a case that the bug gets wrong.",
    ),
    Meaning(
        "dead-check",
        "slip",
        "a check never fails",
        "a check never failed",
        "Plant a bug that fails it, or remove it.",
    ),
    Meaning(
        "reference-fails",
        "unfair",
        "the task's own solution fails",
        "the task's own solution failed",
        "Fix the check that the finding quotes, or the solution.",
    ),
    Meaning(
        "needs-network",
        "unfair",
        "the grader fails without a network",
        "the grader failed without a network",
        "Install what it downloads in the image.",
    ),
    Meaning(
        "correct-rejected",
        "unfair",
        "a right answer is rejected",
        "an answer that may be right lost marks",
        "Accept whatever the prompt leaves open.",
    ),
    Meaning(
        "grader-broken",
        "unfair",
        "the grader crashes or gives no score",
        "the grader gave no score",
        "Give every answer a score, and a bad one the lowest.",
    ),
    Meaning(
        "flaky",
        "unfair",
        "the same answer gets different grades",
        "one answer got different grades",
        "Remove what depends on time or luck.",
    ),
)
_RANKS = {(meaning.code, cause): rank for rank, meaning in enumerate(MEANINGS) for cause in meaning.causes or ("",)}


def rank_of(finding: Finding) -> int:
    """Return the index of a finding's meaning, which is 0 for the worst."""
    return _RANKS.get((finding.code, (finding.cause or "").partition(" ")[0]), _RANKS[finding.code, ""])


def meaning_of(finding: Finding) -> Meaning:
    return MEANINGS[rank_of(finding)]


def gist_of(finding: Finding) -> str:
    """Return a finding in a few plain words, which accuse the grader only if it is proven."""
    meaning = meaning_of(finding)
    gist = meaning.fault if finding.level == "proven" else meaning.fact
    return f"{gist} through the harness" if finding.scope == "harness" else gist


def fix_of(finding: Finding) -> str:
    """Return a finding's own fix, or else the usual one."""
    return finding.fix or meaning_of(finding).fix
