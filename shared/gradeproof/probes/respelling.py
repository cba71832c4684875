"""The probe that writes the reference's output in other right forms. Those must still get full marks.

Where the prompt prescribes the formatting, a reformatted output is wrong, and full marks for it are a lead.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.outputs.english import FORMAT_DEMANDS
from gradeproof.outputs.forms import change_for
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.rewriting import Edit
from gradeproof.outputs.right_forms import STYLES, Variant, restyled, revalued
from gradeproof.outputs.wrong_forms import FIXES
from gradeproof.probes.rewritten import MOST_FILES, Rewriter, rewriter_for

MOST_VARIANTS = 24  # of the values and the lists, for all files together


def _rejected(parsed: Parsed, variant: Variant, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    why = "".join(f"\n{check.id}: {check.detail}" for check in grade.failed[:1])
    return Contradiction(
        "correct-rejected",
        f"The reference scores {grade.score:.4g}, not 1, once {parsed.path} has {variant.has}.{why}",
        variant.fix,
        f"{parsed.path} {variant.cause}".rstrip(),
        prompt_doubt=variant.doubt,
        inconsistency=parsed.dependents.doubt,
        likelihood=variant.likelihood,
    )


def _accepted(path: str, how: str, grade: Grade) -> Contradiction | None:
    if not grade.full_marks:
        return None
    message = f"The reference still scores 1 once {path} has {STYLES[how]}, although the prompt prescribes that."
    doubt = "the leniency may be meant"
    return Contradiction("corruption-missed", message, FIXES["demands"], f"{path} {how}", doubt=doubt)


def _with(rewriter: Rewriter, parsed: Parsed, has: str, edit: Edit, kind: CandidateKind) -> Candidate | None:
    change = change_for(parsed.output, edit)
    return change and rewriter.candidate(f"with {has}", kind, parsed.dependents.changes(change))


async def _passes(rewriter: Rewriter, candidate: Candidate | None) -> bool:
    return candidate is not None and (await rewriter.grade(candidate)).full_marks


async def _try(rewriter: Rewriter, parsed: Parsed, variants: Sequence[Variant]) -> tuple[list[Expectation], bool]:
    """Grade each variant. Return their expectations, and whether all passed."""

    async def tried(variant: Variant) -> tuple[Expectation, bool] | None:
        if not (candidate := _with(rewriter, parsed, variant.has, variant.edit, "respelling")):
            return None
        if not (passed := await _passes(rewriter, candidate)) and variant.mirror:
            mirrored = _with(rewriter, parsed, f"{variant.has}, mirrored", variant.mirror, "respelling")
            if mirrored and await _passes(rewriter, mirrored):
                candidate, passed = mirrored, True
        return Expectation(candidate, partial(_rejected, parsed, variant)), passed

    results = list(filter(None, await rewriter.context.together(map(tried, variants))))
    return [expectation for expectation, _ in results], all(passed for _, passed in results)


async def _of_file(rewriter: Rewriter, parsed: Parsed, values: list[Variant]) -> list[Expectation]:
    demanded, styles = [], []
    for variant in restyled(parsed):
        how = variant.edit.how
        if how not in FORMAT_DEMANDS or not parsed.prompt.demands(parsed.path, how):
            styles.append(variant)
        elif candidate := _with(rewriter, parsed, variant.has, variant.edit, "corruption"):
            demanded.append(Expectation(candidate, partial(_accepted, parsed.path, how)))
    of_styles, is_parsed = await _try(rewriter, parsed, styles)
    if not is_parsed:  # The grader may compare the bytes, and then that is the one cause.
        is_bytewise = not any(await rewriter.context.together(_passes(rewriter, e.candidate) for e in of_styles))
        values = [variant._replace(cause="") if is_bytewise else variant for variant in values]
    return [*demanded, *of_styles, *(await _try(rewriter, parsed, values))[0]]


async def _run(context: ProbeContext) -> None:
    rewriter = await rewriter_for(context)
    files = [each for each in rewriter.files if each.form and (each.schema or rewriter.prompt.names_file(each.path))]
    values = [
        (parsed, variant)
        for number, parsed in enumerate(files)
        for variant in islice(revalued(parsed), 4 * MOST_VARIANTS)
        # What repeats an earlier file changes with that file.
        if not any(
            parsed.form == "json" and parsed.dependents.copy_in(e.output, tuple(variant.edit.at))
            for e in files[:number]
        )
    ]
    values.sort(key=lambda pair: ("high", "medium", "low").index(pair[1].likelihood))
    if rest := values[MOST_VARIANTS:]:
        context.leave_untried(f"{len(rest):,} or more other right forms of the outputs")
    if files:
        await rewriter.require_control()
    own = ([variant for each, variant in values[:MOST_VARIANTS] if each is parsed] for parsed in files)
    found = await context.together(map(partial(_of_file, rewriter), files, own))
    if not any(found):
        raise NotApplicable("the prompt names no output that has another right form")
    await rewriter.expect(expectation for each in found for expectation in each)


MOST = 1 + 4 * MOST_FILES + 2 * MOST_VARIANTS
PROBE = Probe("respelling", ("correct-rejected",), _run, ("reference",), deep=True, most_candidates=MOST)
