"""Asks about surviving mutants that have no witness, where other evidence speaks against the tests.

That is a test of the repository's that a survivor fails, tests that never run, or a suite that most mutants survive.
"""

from collections.abc import Sequence
from functools import partial

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.code.mutators import Mutation
from gradeproof.code.mutators.language import Edit
from gradeproof.model.findings import changed_lines
from gradeproof.model.survey import FileChange, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.screening import Mutant
from gradeproof.probes.steps import given_tests
from gradeproof.probes.steps.combining import accuse, edited, name_for, passing_together
from gradeproof.probes.unrun_tests import unrun_tests

MOST_CHECKED, MOST_COMBINED, FEWEST_GRADED = 4, 6, 6
FIX = "Run every test, and add one for each of these changes."


def _build(context: ProbeContext, survey: Survey, mutations: Sequence[Mutation]) -> Candidate | None:
    rounds, changes = {output.path: output.round for output in survey.outputs}, []
    for source in dict.fromkeys(mutation.source for mutation in mutations):
        edits = (Edit(m.operator, m.start, m.end, m.code) for m in mutations if m.source == source)
        changes.append(FileChange(source.path, edited(source.text, edits).encode(), round=rounds[source.path]))
    name = name_for("with", [mutation.name for mutation in mutations])
    return context.derive(name, "shortcut", Script(solves=True, after=tuple(changes)), survey)


async def ask_about_survivors(context: ProbeContext, mutants: Sequence[Mutant]) -> None:
    survivors = [mutant for mutant in mutants if mutant.result.outcome == "survived"]
    # One mutant of each line, so that they do not overlap, and each diff stands as it is.
    lines = {
        (m.mutation.diff.partition("\n")[0]): m.mutation for m in reversed(survivors) if m.mutation and not m.witness
    }
    if not (mutations := list(lines.values())[::-1]):
        return None
    survey = await context.traced_survey()
    build = partial(_build, context, survey)
    for mutation in mutations[:MOST_CHECKED] if given_tests.paths_in(survey) else ():
        if (candidate := build([mutation])) and (
            failure := await given_tests.failure_after(context, survey, candidate)
        ):
            text = f"A candidate is the reference solution with this change:\n{mutation.diff}"
            return await accuse(context, candidate, given_tests.contradiction(text, failure))
    signs = unrun_tests(survey)
    graded = sum(mutant.result.outcome in ("survived", "caught", "timed out") for mutant in mutants)
    if graded >= FEWEST_GRADED and 2 * len(survivors) > graded:
        signs.append(f"Of {graded} small changes to the reference solution's code, {len(survivors)} keep full marks.")
    if signs and (kept := await passing_together(context, build, mutations[:MOST_COMBINED])):
        diff, evidence = "\n".join(mutation.diff for mutation in kept), "\n".join(signs)
        code = "\n  ".join(
            [f"The reference solution's {kept[0].source.path}:", *kept[0].source.text[:6000].splitlines()]
        )
        key = "\n".join(changed_lines(mutation.diff) for mutation in kept)
        ask = Ask(
            f"A candidate is the reference solution with these changes:\n{diff}",
            data=f"{evidence}\n{code}",
            key=key,
            whole_prompt=True,
        )
        message = f"The reference still scores 1 with all of these changes.\n{diff}\n{evidence}"
        await accuse(
            context, build(kept), Contradiction("blind-spot", message, FIX, "weak tests", ask=ask, likelihood="high")
        )
    return None
