"""No mutant of the reference gets full marks and yet gives a wrong answer on a valid input."""

import json
from collections import defaultdict
from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, NotApplicable, Probe, Reusable
from gradeproof.probes import reference
from gradeproof.search.witness import Hunt, Quarry, confirm, hunt
from gradeproof.util.text import counted, listed

MOST_FINDINGS = 5
LONGEST_PASTE = 20_000


def _contradiction(found: Quarry, others: list[Quarry], doubt: str | None) -> Contradiction:
    lines = [f"The mutant {found.result.name} gets full marks.", found.result.diff]
    if witness := found.witness:
        lines += [
            f"{witness.claim}:",
            f"input    {witness.input}",
            f"expected {witness.expected}",
            f"got      {witness.got}",
        ]
        lines += [f"That input shows {listed([each.result.name for each in others])} wrong too."] * bool(others)
    elif found.result.inputs_tried:
        lines.append(f"It may be harmless: it was right on {counted(found.result.inputs_tried, 'more input')}.")
    lines += [f"It is only a lead: {doubt}."] * bool(doubt)
    fix = f"Add this case to the grader:\n{witness.paste}" if witness else None
    if fix and len(fix) > LONGEST_PASTE:
        fix = "Add a case like that of witness.json to the grader. With valid(case), a witness is shrunk."
    provable = bool(witness and not doubt)
    return Contradiction("blind-spot", "\n".join(lines), provable, fix=fix, diff=found.result.diff, witness=witness)


def _compare(contradiction: Contradiction, grade: Grade) -> Contradiction | None:
    return contradiction if grade.score == 1 else None


def _is_final(found: Hunt) -> bool:
    return found.in_time and all(q.result.outcome != "no score" for q in found.quarry)


async def _run(lab: Lab) -> None:
    shares = lab.workers
    survey = await lab.survey() if lab.facts.mutates_outputs else None
    hunts = await lab.errands(
        Reusable(partial(hunt, share, shares, lab.seeds, lab.deadline(), survey), f"hunt {share}/{shares}", _is_final)
        for share in range(shares)
    )
    quarry = sorted((each for found in hunts for each in found.quarry), key=lambda each: each.order)
    if not quarry:
        raise NotApplicable("the reference has no Python to mutate")
    lab.mutants.extend(each.result for each in quarry)
    if untried := sum(each.result.outcome == "untried" for each in quarry):
        lab.leave_untried(f"{untried:,} of {counted(len(quarry), 'mutant')}")
    # A real trial of these shows how the grader breaks.
    unscored = [each.candidate for each in quarry if each.candidate and each.result.outcome == "no score"]
    await lab.expect(Expectation(candidate, lambda _: None) for candidate in unscored[:MOST_FINDINGS])
    survivors = [each for each in quarry if each.result.outcome == "survived"]
    if any(found.cut_short for found in hunts):
        lab.leave_untried(
            f"the rest of the witness search, for {listed([s.result.name for s in survivors if not s.witness])}"
        )

    alike = defaultdict(list)
    for each in survivors:
        if each.witness and not each.doubt:
            alike[json.dumps(each.witness.data)].append(each)
        else:
            lab.report(_contradiction(each, [], each.doubt), each.candidate)
    # A wrong answer before an error, and then the witness that shows the most.
    ranked = sorted(
        (sorted(group, key=lambda q: q.raised) for group in alike.values()), key=lambda g: (g[0].raised, -len(g))
    )
    if rest := ranked[MOST_FINDINGS:]:
        lab.leave_untried(f"confirming the witnesses against {listed([group[0].result.name for group in rest])}")
    await _confirm(lab, ranked[:MOST_FINDINGS])


async def _confirm(lab: Lab, groups: list[list[Quarry]]) -> None:
    firsts = [(first.candidate, first.witness) for first, *_ in groups if first.candidate and first.witness]
    results, expectations = await lab.errands(partial(confirm, *first) for first in firsts), []
    for (first, *others), (candidate, _), result in zip(groups, firsts, results, strict=True):
        if result.holds:
            expectations.append(Expectation(candidate, partial(_compare, _contradiction(first, others, None))))
        else:
            lab.report(_contradiction(first, others, f"in a fresh sandbox, {result.reason}"), candidate)
    await lab.expect(expectations)


PROBE = Probe(
    "mutants", ("blind-spot",), ("reference",), _run, stands_on=reference.PROBE, most_candidates=2 * MOST_FINDINGS
)
