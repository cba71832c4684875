"""The probe that looks for blind spots: mutants of the reference with full marks that are wrong on a valid input."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial

from gradeproof.audit.context import DEFAULT_SECONDS, NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.audit.proof import validity_doubt
from gradeproof.formats.base import Inspectable, Mutable
from gradeproof.model.findings import Likelihood, Witness, changed_lines
from gradeproof.model.grade import Grade
from gradeproof.model.mutant_names import line_of, places_of
from gradeproof.model.task import Candidate
from gradeproof.model.validity import Inference
from gradeproof.probes.blind_spots.evidence import ask_about_survivors
from gradeproof.probes.blind_spots.jobs import Search, confirm, search
from gradeproof.probes.blind_spots.screening import Mutant
from gradeproof.probes.blind_spots.search import Plan
from gradeproof.util.text import counted, listed

MOST_FINDINGS, MOST_QUESTIONS = 5, 2
LONGEST_PASTE = 20_000
WITNESS_SECONDS_IF_SLOW = 15


def doubt_about(mutant: Mutant) -> str | None:
    """Return why a survivor's witness needs a ruling, or None if it may prove a blind spot by itself."""
    own = mutant.refuted.doubt if mutant.refuted else None
    return mutant.doubt or (validity_doubt(mutant.inference) if mutant.inference else None) or own


def ask_about(mutant: Mutant, opening: str, key: str) -> Ask | None:
    """Return the question about a survivor's witness, unless that is proof. `key` identifies the survivor."""
    if not ((witness := mutant.witness) and doubt_about(mutant)):
        return None
    lines = [
        f"{opening}\nIt gives another answer than the reference on an input that the tests may lack:",
        f"  input      {witness.input}\n  reference  {witness.expected}\n  candidate  {witness.got}",
        "That counts against it only if the prompt allows this input, and does not allow this answer.",
    ]
    return Ask("\n".join(lines), tuple(re.findall(r"^\w+", witness.input)), key=key)


def _likelihood(mutant: Mutant) -> Likelihood:
    if mutant.witness:
        return "medium" if mutant.doubt or (mutant.inference and mutant.inference.broken) else "high"
    # Without a search, or where no input reached the change, nothing says that it is harmless.
    return "medium" if not mutant.result.inputs_tried or mutant.closeness == 0 else "low"


def witness_lines(witness: Witness, inference: Inference | None) -> list[str]:
    lines = [f"{witness.claim}:", f"input    {witness.input}\nexpected {witness.expected}\ngot      {witness.got}"]
    if inference and not inference.broken:
        lines.append("Its validity is inferred: it keeps every invariant of the tests' own inputs.")
    return lines


def fix_for(witness: Witness) -> str:
    if len(witness.paste) > LONGEST_PASTE:
        return "Add the input in witness.json to the grader's cases. To get a smaller one, define valid(case)."
    return f"Add this case to the grader:\n{witness.paste}"


def plan_for(context: ProbeContext) -> Plan:
    """Return what a witness search may spend. A budget above the default makes it more patient."""
    seconds = context.search_seconds
    return Plan(context.deadline(), seconds, validity_doubt, max(1, seconds / DEFAULT_SECONDS))


def _contradiction(mutant: Mutant, others: list[Mutant], doubt: str | None) -> Contradiction:
    result, witness, fix = mutant.result, mutant.witness, None
    lines = [f"The mutant {result.name} gets full marks.", result.diff]
    key = changed_lines(result.diff)
    tried = counted(result.inputs_tried, "more input")
    if witness:
        lines += witness_lines(witness, mutant.inference)
        if others:
            lines.append(f"That input shows {listed([other.result.name for other in others])} wrong too.")
        if not doubt and (why := doubt_about(mutant)):
            lines.append(f"That is no proof by itself: {why}.")
        fix = fix_for(witness)
    elif result.inputs_tried and mutant.closeness == 0:
        lines.append(f"None of {tried} reached that code. It may be harmless, if no valid input can.")
    elif result.inputs_tried:
        lines.append(f"It may be harmless: it was right on {tried}.")
    return Contradiction(
        "blind-spot",
        "\n".join(lines),
        fix,
        cause=None if witness else line_of(result.diff),
        doubt=doubt,
        ask=ask_about(mutant, f"A candidate is the reference solution with this change:\n{result.diff}", key),
        likelihood=_likelihood(mutant),
        diff=result.diff,
        witness=witness,
        others=tuple(other.result.name for other in others),
    )


def _compare(mutant: Mutant, contradiction: Contradiction, grade: Grade) -> Contradiction | None:
    # The first grading of a mutant takes shortcuts, so full trials decide: it survives only if every one rewards it.
    if grade.full_marks:
        mutant.update(outcome="caught" if mutant.result.outcome == "caught" else "survived")
        return contradiction
    mutant.update(outcome="caught", caught_by=tuple(check.id for check in grade.failed))
    return None


def _expectation(mutant: Mutant, others: list[Mutant]) -> Expectation:
    assert mutant.candidate is not None
    return Expectation(mutant.candidate, partial(_compare, mutant, _contradiction(mutant, others, None)))


def _is_final(found: Search) -> bool:
    """Return whether a search may be cached: the budget cut nothing off, and every mutant got a score."""
    return found.in_time and all(mutant.result.outcome != "no score" for mutant in found.mutants)


async def _run(context: ProbeContext) -> None:
    if not isinstance(context.task, Mutable):
        raise NotApplicable("its format cannot mutate a reference")
    survey = replace(await context.survey(), inputs=(), readable=None)  # The workers need only the outputs.
    shares, plan = context.workers, plan_for(context)
    if survey.verifier.is_slow and context.budget is None:
        plan = plan._replace(witness_seconds=WITNESS_SECONDS_IF_SLOW)
    searches = await context.together(
        context.call(
            partial(search, share, shares, context.seeds, plan, survey),
            f"search {share}/{shares} x{plan.effort:g}",
            _is_final,
        )
        for share in range(shares)
    )
    mutants = sorted((mutant for found in searches for mutant in found.mutants), key=lambda mutant: mutant.order)
    if not mutants:
        raise NotApplicable("the reference has no code to mutate")
    context.places |= places_of(mutant.result for mutant in mutants)
    if untried := sum(mutant.result.outcome == "untried" for mutant in mutants):
        is_capped = all(found.in_time for found in searches)
        limit = f"the limit of {len(mutants) - untried:,} for one task" if is_capped else "the time limit"
        context.leave_untried(f"{untried:,} of {counted(len(mutants), 'mutant')}, past {limit}")
    if not all(found.all_made for found in searches):
        context.leave_untried("the mutants of the rest of the reference")
    survivors = [mutant for mutant in mutants if mutant.result.outcome == "survived"]
    if any(found.cut_short for found in searches):
        names = listed([mutant.result.name for mutant in survivors if not mutant.witness])
        context.leave_untried(f"the rest of the witness search, for {names}")
    try:
        # A full trial of a mutant that got no score shows how the grader breaks.
        unscored = [mutant for mutant in mutants if mutant.result.outcome == "no score"]
        await context.expect(_expectation(mutant, []) for mutant in unscored[:MOST_FINDINGS])
        if count := sum(mutant.result.outcome == "no score" for mutant in unscored):
            context.leave_untried(f"{counted(count, 'mutant')} that got no score")
        await _accuse(context, survivors)
        if isinstance(context.task, Inspectable):
            await ask_about_survivors(context, mutants)
    finally:
        context.mutants.extend(mutant.result for mutant in mutants)


async def _accuse(context: ProbeContext, survivors: list[Mutant]) -> None:
    """Prove or ask about the best few blind spots, one for each witness. Report every other survivor as a lead."""
    by_witness = defaultdict(list)
    for mutant in survivors:
        if mutant.witness:
            by_witness[json.dumps(mutant.witness.data), doubt_about(mutant)].append(mutant)
        else:
            context.report(_contradiction(mutant, [], "no input is known on which it is wrong"), mutant.candidate)
    # A wrong answer comes before an exception, and then the witness that refutes the most mutants.
    groups = [sorted(group, key=lambda mutant: mutant.raised) for group in by_witness.values()]
    groups.sort(key=lambda group: (group[0].raised, -len(group)))
    provable = [group for group in groups if not doubt_about(group[0])]
    doubtful = sorted((group for group in groups if doubt_about(group[0])), key=lambda group: _strangeness(group[0]))
    # Most inputs that break an invariant of the tests are invalid, so only the best of those is asked about.
    is_usual = [_strangeness(group[0]) < 2 for group in doubtful]
    asked = doubtful[: min(MOST_QUESTIONS, sum(is_usual)) + 1]
    for first, *others in (*provable[MOST_FINDINGS:], *doubtful[len(asked) :]):
        doubt = doubt_about(first) or f"only the first {MOST_FINDINGS} witnesses are confirmed"
        context.report(_contradiction(first, others, doubt), first.candidate)
    groups = [*provable[:MOST_FINDINGS], *asked]
    while groups:
        results = await context.together(context.call(partial(confirm, *_evidence(group[0]))) for group in groups)
        expectations = []
        for (first, *others), result in zip(groups, results, strict=True):
            if result.holds:
                expectations.append(_expectation(first, others))
            else:
                context.report(_contradiction(first, [], f"in a fresh sandbox, {result.reason}"), first.candidate)
        await context.expect(expectations)
        # Where the first mutant of a witness fell through, try the next.
        pairs = zip(groups, results, strict=True)
        groups = [
            rest
            for (first, *rest), result in pairs
            if rest and not (result.holds and first.result.outcome == "survived")
        ]


def _strangeness(mutant: Mutant) -> int:
    """Return 0 if a witness is like the tests' inputs, 1 if it only keeps their invariants, and 2 if it breaks one."""
    inference = mutant.inference
    return 0 if not (inference and validity_doubt(inference)) else 2 if inference.broken else 1


def _evidence(mutant: Mutant) -> tuple[Candidate, Witness]:
    assert mutant.candidate is not None and mutant.witness is not None
    return mutant.candidate, mutant.witness


PROBE = Probe(
    "mutants", ("blind-spot",), _run, ("reference",), deep=True, searches=True, most_candidates=2 * MOST_FINDINGS
)
