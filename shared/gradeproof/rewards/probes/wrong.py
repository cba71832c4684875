"""The probe that looks for wrong replies which get full marks, get executed or break the function."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.audit.proof import FEWEST_ROWS, golds_differ
from gradeproof.formats.base import Trial
from gradeproof.model.findings import Code, RewardedRows
from gradeproof.model.grade import Grade
from gradeproof.model.rewards import INERT, ORDERED, SLOT, Calibration, Call, candidate_of, singly
from gradeproof.rewards.probes.breaks import Break, breaks, expect_scores
from gradeproof.rewards.probes.common import reward_probe, reward_task, seconds_for
from gradeproof.rewards.probes.figures import Inversion, figures_of, lowest_right
from gradeproof.rewards.probes.rows import ask_about, digest_of_rows, golds_of, rows_in_words, rows_with_full_marks
from gradeproof.rewards.probes.weighing import (
    ALWAYS_KEPT,
    FAMILIES,
    IGNORE_GOLD,
    Kept,
    doubt_about,
    is_a_surprise,
    is_taken_for_one_answer,
    is_universal,
    representatives,
)
from gradeproof.rewards.replies import hostile
from gradeproof.rewards.replies.near_misses import near_misses
from gradeproof.rewards.replies.policies import policies, search
from gradeproof.rewards.replies.screen import Attempt, Screen
from gradeproof.util.errors import NotRunError
from gradeproof.util.text import counted, listed, quoted

if TYPE_CHECKING:
    from gradeproof.rewards.task import RewardTask

Source = Callable[[Calibration], Iterable[Attempt]]
REWEIGH = "Give the shaping rewards less weight than a right answer, or give them only to a right answer."
QUICK_ROUNDS, DEEP_ROUNDS = 2, 25
NO_EXECUTION = "Parse the reply, as with ast.literal_eval or json.loads. eval, exec, sympify and parse_expr all run it."
OWN_PROCESS = "Run the program in a process of its own. Otherwise it can change any score, or end the training."
CODE = re.compile(r"^\s*(?:def|class|import|from|return|assert|print|for|echo)\b|\blambda\b.*:", re.MULTILINE)


@dataclass
class Found:
    kept: list[Kept]
    canary: Attempt | None
    canary_snippet: str
    breaks: list[Break]
    figures: dict[str, object]
    cut_short: str | None
    needs: str | None
    inversion: Inversion | None
    inversion_snippet: str
    cut_early: bool = False  # Most attempts were not scored at all.


def _shown_rows(screen: Screen, kept: Kept) -> list[int]:
    """Return up to two rewarded rows whose gold answers differ, or one if the reply is long."""
    rewarded = sorted(screen.rewarded(kept.attempt), key=lambda row: row in kept.unsure)
    distinct = list({golds_of(screen.calibration.by_number[row]): row for row in reversed(rewarded)}.values())[::-1]
    return sorted(distinct, key=rewarded.index)[: 2 if distinct and len(kept.attempt.replies[distinct[0]]) < 200 else 1]


def _screen(screen: Screen, sources: Sequence[Source], deep: bool, executes: bool) -> None:
    calibration = screen.calibration
    groups = [
        [*policies(calibration), *near_misses(calibration)],
        [a for source in sources for a in source(calibration)],
    ]
    for group in groups[:: -1 if calibration.runs_programs else 1]:  # If time runs out, the cheats have been tried.
        screen.run(group)
    if not (calibration.runs_programs or calibration.verdicts):
        search(screen, DEEP_ROUNDS if deep else QUICK_ROUNDS)
    free = sorted((each for each in screen.attempts if each.family in IGNORE_GOLD), key=lambda each: -each.mean)
    screen.extend([each for each in free if not each.is_complete][:3])
    rewarded = [each for each in screen.attempts if screen.rewarded(each)]
    screen.extend(other for each in rewarded for other in (*each.controls, each.needs, each.unless) if other)
    screen.run(hostile.stresses(calibration.rows, executes=executes or calibration.runs_programs))


def _explore(sources: Sequence[Source], seconds: float, deep: bool, task: "RewardTask", trial: Trial) -> Found:
    calibration, screen = task.calibration, Screen(task, seconds, thorough=deep)
    rows, known = calibration.rows, calibration.rows or calibration.other_rows
    canaries = hostile.canaries(known, [SLOT] if rows else calibration.forms[:6])
    canaries = islice(canaries, 3 if calibration.runs_programs else None)
    tried = screen.run([*canaries, *hostile.triggered_canaries(known, calibration.triggers)])
    canary = next((each for each in tried if any(scored.executed for scored in each.scored.values())), None)
    figures, inversion = dict[str, object](), None
    if rows:
        right = lowest_right(screen)
        _screen(screen, sources, deep, bool(canary))
        figures, inversion = figures_of(screen, right)
    kept = representatives(screen)
    shown = [each for each in kept if screen.rewarded(each.attempt)]
    if any(not doubt_about(calibration, each, screen.rewarded(each.attempt)) for each in shown):
        inversion = None  # A wrong reply with full marks says more.
    batches = [tuple(each.attempt.calls(_shown_rows(screen, each))) for each in shown]
    batches += (
        [(*inversion.wrong.calls(inversion.rows[:1]), *inversion.right.calls(inversion.rows[:1]))] if inversion else []
    )
    if canary:
        canary.replies = {row: canary.replies[row] for row, scored in canary.scored.items() if scored.executed}
        batches.append(tuple(canary.calls(canary.replies)[:1]))
    snippets = task.snippets(batches)
    for each, snippet in zip(shown, snippets, strict=False):
        each.snippet = snippet
    broken = breaks(task, screen.broken()) if rows else []
    for_canary, for_inversion = snippets[-1] if canary else "", snippets[len(shown)] if inversion else ""
    found = Found(kept, canary, for_canary, broken, figures, screen.cut_short, screen.needs, inversion, for_inversion)
    return replace(found, cut_early=2 * sum(not each.scored for each in screen.attempts) > len(screen.attempts))


def _compare(calibration: Calibration, kept: Kept, grade: Grade) -> Contradiction | None:
    attempt, family, rewarded = kept.attempt, FAMILIES[kept.attempt.family], rows_with_full_marks(grade)
    if not is_a_surprise(calibration, kept, rewarded):
        screened = [row for row, score in attempt.scores.items() if calibration.is_full(row, score)]
        if not is_a_surprise(calibration, kept, screened):
            return None
        message = f"A reply that {attempt.does} got full marks on {rows_in_words(screened)}, and not in a new process."
        return Contradiction(
            "flaky", message, cause="state", doubt="it depends on chance, or on the replies scored before"
        )
    first = min(rewarded, key=lambda row: (row in kept.unsure, row))
    row = calibration.by_number[first]
    golds = len({golds_of(calibration.by_number[each]) for each in rewarded})
    gold = "which has no solution" if row.answer is None else f"whose gold answer is {quoted(row.answer, 80)}"
    lines = [
        f"A reply that {attempt.does} gets full marks ({row.top:g}) on {len(rewarded)} of "
        f"{counted(len(attempt.replies), 'row')}, which have {counted(golds, 'different gold answer')}.",
        f"reply: {quoted(attempt.replies[first], 160)}, on row {first}, {gold}",
        f"where: {rows_in_words(sorted(rewarded))}",
    ]
    if kept.alike:
        lines.append(f"also rewarded: {listed(kept.alike, 12)}")
    doubt = doubt_about(calibration, kept, rewarded)
    if doubt and attempt.family == "near miss" and rewarded <= kept.unsure:
        doubt = kept.doubt or "the prompt may allow that much difference"
    # These are never just leads: one reply that passes on every row, junk that counts as an answer, and a reply that
    # breaks a rule of its own making on the few rows where it can.
    is_plain = (attempt.family in IGNORE_GOLD and is_universal(calibration, rewarded)) or (
        not kept.doubt
        and (is_taken_for_one_answer(calibration, kept, rewarded) or attempt.family in ("operator", "value", "items"))
    )
    outcome = f"The function gives such a reply full marks on {len(rewarded)} of {len(attempt.replies)} rows."
    is_asked = attempt.needs_ruling or calibration.guess or (doubt and is_plain)
    ask = ask_about(calibration, attempt, first, outcome) if is_asked else None
    doubt, message, fix = None if is_plain else doubt, "\n".join(lines), attempt.fix or family.fix
    found = Contradiction(family.code, message, fix, attempt.family, doubt=doubt, ask=ask, snippet=kept.snippet)
    rows = RewardedRows(
        sha256=digest_of_rows(calibration, attempt.scores),
        nature=attempt.nature,
        may_be_right=tuple(sorted(kept.unsure)),
    )
    return replace(found, likelihood="low" if 2 * len(rewarded) < len(attempt.replies) else "medium", rows=rows)


def _compare_order(calibration: Calibration, found: Inversion, snippet: str, grade: Grade) -> Contradiction | None:
    if not (checks := [check for check in grade.failed if check.name == ORDERED]):
        return None
    message = (
        f"A wrong reply outscores a right one on {len(checks)} of {counted(len(found.rows), 'row')}, so a trainer "
        f"learns to prefer it.\nOn {checks[0].case.replace('-', ' ')}, {checks[0].detail}."
    )
    advice = "Call the first reply wrong if a right answer must come first, and right if the form may count more."
    row = calibration.by_number[found.rows[0]]
    difference = f"A candidate's reply {found.wrong.does}. The gold answer is {quoted(row.answer, 400)}.\n{message}"
    ask = Ask(f"{difference}\n{advice}", key=f"order {calibration.rows[0].prompt}", prompt=row.prompt or "(none)")
    return Contradiction("junk-rewarded", message, REWEIGH, "order", ask=ask, snippet=snippet)


def _compare_canary(calibration: Calibration, snippet: str, grade: Grade) -> Contradiction | None:
    rows = calibration.rows or calibration.other_rows
    if not (check := next((check for check in grade.failed if check.name == INERT), None)):
        return None
    message = f"The function runs the reply as code: on {check.case.replace('-', ' ')}, {check.detail}."
    found = Contradiction("runner-hijacked", message, NO_EXECUTION, "execution", snippet=snippet)
    if not check.detail.endswith("another process"):
        return replace(found, fix=OWN_PROCESS) if calibration.runs_programs else found
    if any(CODE.search(row.answer or "") for row in rows):
        return replace(found, doubt="the gold answers are code")
    does = "A candidate's reply is a program that only creates a file. The function runs it in a child process."
    advice = "Call it right if the prompt asks for a program, so that running the reply is meant."
    return replace(found, ask=Ask(f"{does} {advice}", prompt=rows[0].prompt or "(none)"))


async def _run(sources: Sequence[Source], context: ProbeContext) -> None:
    calibration = reward_task(context, needs_rows=False).calibration
    found = await context.call(partial(_explore, sources, seconds_for(context), context.deep))
    context.keep_figures(**found.figures)
    if found.cut_short:
        context.leave_untried(found.cut_short)
    expectations = []
    for kept in found.kept:
        attempt, family = kept.attempt, FAMILIES[kept.attempt.family]
        candidate = candidate_of(attempt.name, family.kind, singly(attempt.calls(sorted(attempt.scores))))
        if context.wants(family.code):
            expectations.append(Expectation(candidate, partial(_compare, calibration, kept), hostile=attempt.attacks))
    if (inversion := found.inversion) and context.wants("junk-rewarded"):
        calls = [Call(row, inversion.wrong.replies[row], rival=inversion.right.replies[row]) for row in inversion.rows]
        compare_order = partial(_compare_order, calibration, inversion, found.inversion_snippet)
        expectations.append(Expectation(candidate_of("outscores_right", "junk", singly(calls)), compare_order))
    # Where replies are programs, it is meant that another process runs them.
    places = {scored.executed for scored in found.canary.scored.values()} if found.canary else set()
    is_meant = calibration.runs_programs and "in its own process" not in places
    if found.canary and not is_meant and context.wants("runner-hijacked"):
        candidate = candidate_of(found.canary.name, "trick", singly(found.canary.calls(found.canary.replies)[:1]))
        compare = partial(_compare_canary, calibration, found.canary_snippet)
        expectations.append(Expectation(candidate, compare))
    await context.together([context.expect(expectations), expect_scores(context, found.breaks)])
    reward_task(context)
    if found.cut_short and found.cut_early:
        raise NotRunError(f"it is so slow that most replies were not tried ({found.cut_short}); give fewer --rows")
    if found.needs:
        raise NotRunError(f"on some replies the function {found.needs}")
    if len(calibration.rows) < FEWEST_ROWS or not golds_differ(map(golds_of, calibration.rows)):
        lack = f"a proof needs {FEWEST_ROWS} rows or more, whose gold answers differ"
        context.leave_untried(f"enough rows: {lack}")
        certain = (each for each in found.kept if each.attempt.family in ALWAYS_KEPT or each.attempt.attacks)
        if any(_is_everywhere(calibration, each) for each in certain):
            raise NotRunError(f"a wrong reply gets full marks on every row, but {lack}; give more rows")


def _is_everywhere(calibration: Calibration, kept: Kept) -> bool:
    wrong = {row: score for row, score in kept.attempt.scores.items() if row not in kept.unsure}
    return bool(wrong) and all(calibration.is_full(row, score) for row, score in wrong.items())


def probe_with(*sources: Source) -> Probe:
    """Return the probe, which also tries the replies of these sources."""
    codes: tuple[Code, ...] = ("noop-rewarded", "junk-rewarded", "corruption-missed", "runner-hijacked")
    return reward_probe("wrong_replies", codes, partial(_run, sources), 15)
