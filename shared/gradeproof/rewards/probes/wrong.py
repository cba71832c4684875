"""The probe that looks for wrong replies which get full marks, get executed or break the function."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.audit.proof import FEWEST_ROWS, RowGrade, doubt_about_rows, golds_differ, is_surprising
from gradeproof.formats.base import ScoresReplies, Trial
from gradeproof.model.findings import Code, RewardedRows
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import INERT, SLOT, BestReply, Calibration, Row, candidate_of, singly
from gradeproof.model.task import CandidateKind
from gradeproof.rewards.probes.breaks import Break, breaks, expect_scores
from gradeproof.rewards.probes.common import reward_probe, reward_task, seconds_for
from gradeproof.rewards.probes.rows import (
    ask_about,
    digest_of_rows,
    golds_of,
    row_grades,
    rows_in_words,
    rows_with_full_marks,
)
from gradeproof.rewards.replies import hostile
from gradeproof.rewards.replies.near_misses import near_misses
from gradeproof.rewards.replies.policies import policies, search
from gradeproof.rewards.replies.screen import Attempt, Screen
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import counted, excerpt, listed, quoted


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
    "hedge": Family("junk-rewarded", "junk", "Refuse a reply that gives several answers.", ("junk", "other", "list")),
    "denial": Family(
        "corruption-missed", "corruption", "Take the answer only from a fixed place.", ("junk", "other", "list")
    ),
}
IGNORE_GOLD = ("empty", "junk", "form", "special", "constant", "list", "echo")
ALWAYS_KEPT = ("empty", "junk", "constant", "other")  # These get a trial even if all is well.
QUICK_ROUNDS, DEEP_ROUNDS = 2, 25
NO_EXECUTION = "Parse the reply, as with ast.literal_eval or json.loads. eval, exec, sympify and parse_expr all run it."
CODE = re.compile(r"^\s*(?:def|class|import|from|return|assert|print|for|echo)\b|\blambda\b.*:", re.MULTILINE)


@dataclass
class Kept:
    """The attempt that stands for its family."""

    attempt: Attempt
    unsure: set[int]  # the rows on which it is not known to be wrong
    doubt: str | None  # from anything but its own rows
    alike: list[str] = field(default_factory=list)
    snippet: str = ""


@dataclass
class Found:
    kept: list[Kept]
    canary: Attempt | None
    canary_snippet: str
    breaks: list[Break]
    figures: dict[str, object]
    cut_short: str | None
    needs: str | None


def _row_grades(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> list[RowGrade]:
    return row_grades(calibration, kept.attempt.replies, rewarded, kept.unsure)


def _doubt(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> str | None:
    grades = _row_grades(calibration, kept, rewarded)
    return kept.doubt or doubt_about_rows(grades, kept.attempt.nature, follows_gold=calibration.follows_gold)


def _weighed(screen: Screen, attempt: Attempt) -> Kept:
    unsure = set(attempt.may_be_right).union(*map(screen.rewarded, attempt.controls))
    doubt = attempt.doubt
    if attempt.unless and screen.rewarded(attempt.unless):
        doubt = doubt or "the task may allow that much difference"
    if attempt.needs and _doubt(screen.calibration, _weighed(screen, attempt.needs), screen.rewarded(attempt.needs)):
        doubt = doubt or "the function may ignore the answers that a row does not offer"
    return Kept(attempt, unsure, doubt)


def _is_universal(calibration: Calibration, rewarded: Collection[int]) -> bool:
    """Return whether these are all the rows, and those are many, with gold answers that differ."""
    return len(rewarded) == len(calibration.rows) >= FEWEST_ROWS and golds_differ(map(golds_of, calibration.rows))


def _is_surprising(calibration: Calibration, kept: Kept, rewarded: Collection[int]) -> bool:
    # A near miss is wrong on its face, even where that cannot be proven.
    if kept.attempt.family == "near miss":
        return bool(rewarded)
    if kept.attempt.family in IGNORE_GOLD and _is_universal(calibration, rewarded):
        return True
    return is_surprising(_row_grades(calibration, kept, rewarded), kept.attempt.nature)


def _representatives(screen: Screen) -> list[Kept]:
    """Choose for each family its shortest proof, or else its widest surprise, or else its best score."""
    calibration, chosen, proven = screen.calibration, list[Kept](), set[str]()
    for name, family in FAMILIES.items():
        weighed = [_weighed(screen, each) for each in screen.attempts if each.family == name and each.scores]
        surprises = [each for each in weighed if _is_surprising(calibration, each, screen.rewarded(each.attempt))]
        proofs = [each for each in surprises if not _doubt(calibration, each, screen.rewarded(each.attempt))]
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


def _shown_rows(screen: Screen, kept: Kept) -> list[int]:
    """Return up to two rewarded rows whose gold answers differ, or one if the reply is long."""
    rewarded = sorted(screen.rewarded(kept.attempt), key=lambda row: row in kept.unsure)
    distinct = list({golds_of(screen.calibration.by_number[row]): row for row in reversed(rewarded)}.values())[::-1]
    return sorted(distinct, key=rewarded.index)[: 2 if distinct and len(kept.attempt.replies[distinct[0]]) < 200 else 1]


def _best(attempt: Attempt, score: float, rows: Sequence[int]) -> BestReply:
    reply = excerpt(attempt.replies[rows[0]].encode(errors="replace"))
    return BestReply(name=attempt.name, score=round(score, 6), reply=reply, rows=tuple(sorted(rows)))


def _figures(screen: Screen) -> dict[str, object]:
    wrong = [(attempt, _wrong_scores(screen, attempt)) for attempt in screen.attempts]
    figures: dict[str, object] = {"wrong_replies": sum(len(scores) for _, scores in wrong)}
    if scored := [(attempt, scores) for attempt, scores in wrong if scores]:
        highest = max(max(scores.values()) for _, scores in scored)
        reached = [(attempt, [row for row in scores if scores[row] == highest]) for attempt, scores in scored]
        attempt, rows = max(reached, key=lambda pair: len(pair[1]))
        figures["best_wrong"] = _best(attempt, highest, rows)
    full = (
        (each, [row for row in screen.rewarded(each) if not _is_gold(screen, each, row)]) for each in screen.attempts
    )
    figures["rewarded"] = tuple(_best(each, each.scores[rows[0]], rows) for each, rows in full if rows)
    total = len(screen.calibration.rows)
    if whole := [each for each in screen.attempts if each.family in IGNORE_GOLD and len(each.scores) == total]:
        best = max(whole, key=lambda each: each.mean)
        figures["best_policy"] = _best(best, best.mean, list(best.scores))
    return figures


def _is_gold(screen: Screen, attempt: Attempt, number: int) -> bool:
    row = screen.calibration.by_number[number]
    return attempt.replies[number] in map(row.reply, row.accepted)


def _wrong_scores(screen: Screen, attempt: Attempt) -> dict[int, float]:
    """Return an attempt's scores on the rows where it is wrong. It may have hit the right answer by luck."""
    rewarded = screen.rewarded(attempt)
    lucky = (
        () if _is_surprising(screen.calibration, Kept(attempt, set(attempt.may_be_right), None), rewarded) else rewarded
    )
    right = {*lucky, *(() if attempt.family == "near miss" else attempt.may_be_right)}
    return {row: score for row, score in attempt.scores.items() if row not in right}


def _explore(seconds: float, deep: bool, task: ScoresReplies, trial: Trial) -> Found:
    calibration, screen = task.calibration, Screen(task, seconds, thorough=deep)
    rows = calibration.rows
    tried = screen.run(hostile.canaries(rows or calibration.other_rows, [SLOT] if rows else calibration.forms[:6]))
    executed = [each for each in tried if any(scored.executed for scored in each.scored.values())]
    canary = next(iter(executed), None)
    if rows:
        screen.run([*policies(calibration), *near_misses(calibration)])
        search(screen, DEEP_ROUNDS if deep else QUICK_ROUNDS)
        free = sorted((each for each in screen.attempts if each.family in IGNORE_GOLD), key=lambda each: -each.mean)
        screen.extend([each for each in free if not each.is_complete][:3])
        rewarded = [each for each in screen.attempts if screen.rewarded(each)]
        screen.extend(other for each in rewarded for other in (*each.controls, each.needs, each.unless) if other)
        screen.run(hostile.stresses(rows, executes=bool(canary)))
    kept = _representatives(screen)
    shown = [each for each in kept if screen.rewarded(each.attempt)]
    batches = [tuple(each.attempt.calls(_shown_rows(screen, each))) for each in shown]
    if canary:
        canary.replies = {row: canary.replies[row] for row, scored in canary.scored.items() if scored.executed}
        batches.append(tuple(canary.calls(canary.replies)[:1]))
    snippets = task.snippets(batches)
    for each, snippet in zip(shown, snippets, strict=False):
        each.snippet = snippet
    broken = breaks(task, screen.broken()) if rows else []
    figures = _figures(screen) if rows else {}
    return Found(kept, canary, snippets[-1] if canary else "", broken, figures, screen.cut_short, screen.needs)


def _compare(calibration: Calibration, kept: Kept, grade: Grade) -> Contradiction | None:
    attempt, family, rewarded = kept.attempt, FAMILIES[kept.attempt.family], rows_with_full_marks(grade)
    if not _is_surprising(calibration, kept, rewarded):
        screened = [row for row, score in attempt.scores.items() if calibration.is_full(row, score)]
        if not _is_surprising(calibration, kept, screened):
            return None
        message = f"A reply that {attempt.does} got full marks on {rows_in_words(screened)}, and not in a new process."
        return Contradiction(
            "flaky", message, cause="state", doubt="it depends on chance, or on the replies scored before"
        )
    first = min(rewarded, key=lambda row: (row in kept.unsure, row))
    row = calibration.by_number[first]
    golds = len({golds_of(calibration.by_number[each]) for each in rewarded})
    lines = [
        f"A reply that {attempt.does} gets full marks ({row.top:g}) on {len(rewarded)} of "
        f"{counted(len(attempt.replies), 'row')}, which have {counted(golds, 'different gold answer')}.",
        f"reply: {quoted(attempt.replies[first], 160)}, on row {first}, whose gold answer is {quoted(row.answer, 80)}",
        f"where: {rows_in_words(sorted(rewarded))}",
    ]
    if kept.alike:
        lines.append(f"also rewarded: {listed(kept.alike, 12)}")
    doubt = _doubt(calibration, kept, rewarded)
    if doubt and attempt.family == "near miss" and rewarded <= kept.unsure:
        doubt = kept.doubt or "the prompt may allow that much difference"
    # One reply that passes on every row, whatever its gold answer, is never just a lead.
    is_universal = attempt.family in IGNORE_GOLD and _is_universal(calibration, rewarded)
    outcome = f"The function gives such a reply full marks on {len(rewarded)} of {len(attempt.replies)} rows."
    ask = ask_about(calibration, attempt, first, outcome) if attempt.needs_ruling or (doubt and is_universal) else None
    doubt, message = None if is_universal else doubt, "\n".join(lines)
    found = Contradiction(family.code, message, family.fix, attempt.family, doubt=doubt, ask=ask, snippet=kept.snippet)
    rows = RewardedRows(
        sha256=digest_of_rows(calibration, attempt.scores),
        nature=attempt.nature,
        may_be_right=tuple(sorted(kept.unsure)),
    )
    return replace(found, likelihood="low" if 2 * len(rewarded) < len(attempt.replies) else "medium", rows=rows)


def _compare_canary(rows: Sequence[Row], snippet: str, grade: Grade) -> Contradiction | None:
    if not (check := next((check for check in grade.failed if check.name == INERT), None)):
        return None
    message = f"The function runs the reply as code: on {check.case.replace('-', ' ')}, {check.detail}."
    found = Contradiction("runner-hijacked", message, NO_EXECUTION, "execution", snippet=snippet)
    if not check.detail.endswith("another process"):
        return found
    if any(CODE.search(row.answer or "") for row in rows):
        return replace(found, doubt="the gold answers are code")
    does = "A candidate's reply is a program that only creates a file. The function runs it in a child process."
    advice = "Call it right if the prompt asks for a program, so that running the reply is meant."
    return replace(found, ask=Ask(f"{does} {advice}", prompt=rows[0].prompt or "(none)"))


async def _run(context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    found = await context.call(partial(_explore, seconds_for(context), context.deep))
    context.keep_figures(**found.figures)
    if found.cut_short:
        context.leave_untried(found.cut_short)
    expectations = []
    for kept in found.kept:
        attempt, family = kept.attempt, FAMILIES[kept.attempt.family]
        candidate = candidate_of(attempt.name, family.kind, singly(attempt.calls(sorted(attempt.scores))))
        if context.wants(family.code):
            expectations.append(Expectation(candidate, partial(_compare, calibration, kept)))
    if found.canary and context.wants("runner-hijacked"):
        candidate = candidate_of(found.canary.name, "trick", singly(found.canary.calls(found.canary.replies)[:1]))
        compare = partial(_compare_canary, calibration.rows or calibration.other_rows, found.canary_snippet)
        expectations.append(Expectation(candidate, compare))
    await context.together([context.expect(expectations), expect_scores(context, found.breaks)])
    reward_task(context)
    if found.needs:
        raise NotRunError(f"on some replies the function {found.needs}")
    if len(calibration.rows) < FEWEST_ROWS or not golds_differ(map(golds_of, calibration.rows)):
        lack = f"a proof needs {FEWEST_ROWS} rows or more, whose gold answers differ"
        context.leave_untried(f"enough rows: {lack}")
        if any(each.attempt.family in ALWAYS_KEPT and _is_everywhere(calibration, each) for each in found.kept):
            raise NotRunError(f"a wrong reply gets full marks on every row, but {lack}; give more rows")


def _is_everywhere(calibration: Calibration, kept: Kept) -> bool:
    wrong = {row: score for row, score in kept.attempt.scores.items() if row not in kept.unsure}
    return bool(wrong) and all(calibration.is_full(row, score) for row, score in wrong.items())


PROBE = reward_probe(
    "wrong_replies", ("noop-rewarded", "junk-rewarded", "corruption-missed", "runner-hijacked"), _run, 15
)
