"""The probe for outside candidates, that come with no claim. One with full marks is refuted, or asked about."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.audit.questions import identity_of
from gradeproof.formats.base import Inspectable, Mutable
from gradeproof.model.grade import Grade
from gradeproof.model.results import OutsideResult
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.jobs import confirm, search_against
from gradeproof.probes.blind_spots.mutants import ask_about, doubt_about, fix_for, plan_for, witness_lines
from gradeproof.probes.blind_spots.screening import Mutant
from gradeproof.probes.claims.facts import Observed, observed
from gradeproof.probes.claims.questions import ask_about_solution
from gradeproof.util.text import listed

FIX = "Add a test that this candidate fails, and that every right solution passes."
NO_INPUTS = "the tests call no function or program whose inputs can be varied"


async def _searched(context: ProbeContext, passing: Sequence[Candidate]) -> dict[str, Mutant]:
    """Search for a witness against each candidate. Return nothing if this task's inputs cannot be varied."""
    if not (passing and context.facts.reference and isinstance(context.task, Mutable)):
        return {}
    survey = replace(await context.survey(), inputs=(), readable=None)
    shares, plan = filter(None, (passing[n :: context.workers] for n in range(context.workers))), plan_for(context)
    searches = await context.together(
        context.call(partial(search_against, share, context.seeds, plan, survey)) for share in shares
    )
    if names := [
        each.result.name for found in searches if found.cut_short for each in found.mutants if not each.witness
    ]:
        context.leave_untried(f"the rest of the witness search, for {listed(names)}")
    return {each.result.name: each for found in searches for each in found.mutants}


async def _accusation(context: ProbeContext, searched: Mutant | None) -> Contradiction | None:
    """Return the finding for a candidate's full marks, if there is a witness against it."""
    if not (searched and searched.candidate and (witness := searched.witness)):
        return None
    if searched.raised and searched.inference:  # A correct program may refuse an input that only seems valid.
        return None
    again = await context.call(partial(confirm, searched.candidate, witness))
    doubt = None if again.holds else f"in a fresh sandbox, {again.reason}"
    ask = ask_about(
        searched,
        f"A candidate, {searched.result.name}, is a program from outside.",
        f"{identity_of(searched.candidate.files)} refuted",
    )
    lines = [f"The candidate {searched.result.name} gets full marks.", *witness_lines(witness, searched.inference)]
    # One input that refutes several candidates is one blind spot.
    cause = f"witness {hashlib.sha256(json.dumps(witness.data).encode()).hexdigest()[:12]}"
    return Contradiction("blind-spot", "\n".join(lines), fix_for(witness), cause, doubt=doubt, ask=ask, witness=witness)


async def _questions(context: ProbeContext, passing: Sequence[Candidate]) -> dict[str, Contradiction]:
    """Return one question for each group of candidates that end alike, and unlike the reference."""
    seen = await context.together(observed(context.call, context.task, candidate) for candidate in passing)
    reference, groups = context.facts.reference, defaultdict[object, list[tuple[Candidate, Observed]]](list)
    has_state = isinstance(context.task, Inspectable)
    for candidate, own in zip(passing, seen, strict=True):
        ending = own.ending if has_state else identity_of(candidate.files)
        if not reference or (own.difference if has_state else ending != identity_of(reference.files)):
            groups[ending].append((candidate, own))
    found: dict[str, Contradiction] = {}
    for group in groups.values():
        (first, own), names = group[0], [candidate.name for candidate, _ in group]
        ask = ask_about_solution(names, first, own, context.facts, await context.survey(), context.files)
        message = "\n".join(
            [f"The candidate {first.name} gets full marks, and is not the reference.", *own.difference[:6]]
        )
        found |= dict.fromkeys(names, Contradiction("blind-spot", message, FIX, f"like {first.name}", ask=ask))
    return found


def _compare(found: Contradiction | None, grades: list[Grade], grade: Grade) -> Contradiction | None:
    grades.append(grade)
    return found if grade.full_marks else None


def _result(name: str, grades: Sequence[Grade], searched: Mutant | None, found: Contradiction | None) -> OutsideResult:
    worst = min(grades, key=lambda grade: -1 if grade.score is None else grade.score)
    outcome: Any
    reason: str | None
    if worst.ambiguity:
        outcome, reason = "no score", worst.ambiguity
    elif not worst.full_marks:
        outcome, reason = "no score" if worst.score is None else "rejected", worst.reason
    elif found:
        reason = found.doubt or (doubt_about(searched) if searched else None)
        outcome = "suspected" if reason else "refuted"
    elif searched and searched.result.inputs_tried:
        outcome, reason = "not refuted", None
    else:
        outcome, reason = "not searched", "the budget ended first" if searched else NO_INPUTS
    tried = searched.result.inputs_tried if searched else 0
    return OutsideResult(name=name, outcome=outcome, score=worst.score, reason=reason, inputs_tried=tried)


async def _run(context: ProbeContext) -> None:
    candidates = [each for each in context.given.outside.values() if isinstance(each, Candidate)]
    first = await context.together(map(context.grade, candidates))
    grades = {candidate.name: [grade] for candidate, grade in zip(candidates, first, strict=True)}
    searched = await _searched(context, [each for each in candidates if grades[each.name][0].full_marks])
    accusations = await context.together(_accusation(context, searched.get(each.name)) for each in candidates)
    found = {candidate.name: accusation for candidate, accusation in zip(candidates, accusations, strict=True)}
    passing = [candidate for candidate in candidates if grades[candidate.name][0].full_marks]
    asked = await _questions(context, [c for c in passing if not (found[c.name] or grades[c.name][0].ambiguity)])

    def expectation(candidate: Candidate) -> Expectation:
        surprise = found[candidate.name] or asked.get(candidate.name)
        return Expectation(candidate, partial(_compare, surprise, grades[candidate.name]), hostile=True)

    # Each that is refuted is confirmed by itself, since one program's grade says nothing about another's.
    alone = ([expectation(candidate)] for candidate in candidates if candidate.name not in asked)
    await context.together(map(context.expect, [*alone, [expectation(c) for c in candidates if c.name in asked]]))
    for name, given in context.given.outside.items():
        if isinstance(given, str):
            context.outside.append(OutsideResult(name=name, outcome="unreadable", reason=given))
            context.leave_untried(f"the candidate {name}: {given}")
        else:
            context.outside.append(_result(name, grades[name], searched.get(name), found[name]))
            if ambiguity := grades[name][0].ambiguity:
                context.leave_untried(f"the candidate {name}: {ambiguity}")
    if names := [each.name for each in context.outside if each.reason == NO_INPUTS]:
        context.leave_untried(f"a witness search for {listed(names)}, since {NO_INPUTS}")


PROBE = Probe("outside", ("blind-spot",), _run, after=None, deep=True, given="outside")
