"""The probe that writes the reference's outputs in other forms that may be right. A loss of marks is a question."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.documents.differences import files_behind
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import change_for
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.rewriter import MOST_FILES, Rewriter, rewriter_for
from gradeproof.probes.outputs.right_forms import Variant, restyled, revalued

MOST_SERIES = 24  # of the values and the lists, for all files together
LIKELIEST_FIRST = ("high", "medium", "low")


def _rejected(parsed: Parsed, variant: Variant, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    outcome = "gets no score" if grade.score is None else f"scores {grade.score:.4g}, not 1,"
    why = "".join(f"\n{check.id}: {check.detail}" for check in grade.failed[:1])
    names = (parsed.path, *(step for step in variant.edit.at if isinstance(step, str)))
    return Contradiction(
        "correct-rejected",
        f"The reference {outcome} once {parsed.path} has {variant.has}.{why}",
        variant.fix,
        f"{parsed.path} {variant.cause}".rstrip(),
        doubt=variant.doubt or parsed.dependents.doubt,
        ask=Ask(variant.difference(parsed), names, files_behind(parsed.prompt.survey, parsed.output)),
        likelihood=variant.likelihood,
    )


async def _graded(rewriter: Rewriter, parsed: Parsed, has: str, edit: Edit) -> tuple[Candidate, bool] | None:
    """Return the candidate that makes an edit, and whether it gets full marks."""
    change = change_for(parsed.output, edit)
    candidate = change and rewriter.candidate(f"with {has}", "respelling", parsed.dependents.changes(change))
    return (candidate, (await rewriter.grade(candidate)).full_marks) if candidate else None


async def _tried(rewriter: Rewriter, parsed: Parsed, variant: Variant) -> tuple[Expectation, bool] | None:
    graded = await _graded(rewriter, parsed, variant.has, variant.edit)
    if graded and not graded[1] and variant.mirror:
        mirrored = await _graded(rewriter, parsed, f"{variant.has}, mirrored", variant.mirror)
        graded = mirrored if mirrored and mirrored[1] else graded
    compare = partial(_rejected, parsed, variant)
    return graded and (Expectation(graded[0], compare, broken=compare), graded[1])


async def _first_rejected(
    rewriter: Rewriter, parsed: Parsed, series: Sequence[Variant]
) -> tuple[Expectation, bool] | None:
    """Find by bisection the smallest change of a series that loses marks. If none does, return one that passed."""
    best, low, high, middle = None, 0, len(series), 0  # The first is the likeliest answer, so it is tried first.
    while low < high and (tried := await _tried(rewriter, parsed, series[middle])):
        best = tried if not (best and tried[1]) else best
        low, high = (middle + 1, high) if tried[1] else (low, middle)
        middle = (low + high) // 2
    return best


async def _of_file(rewriter: Rewriter, parsed: Parsed, values: list[list[Variant]]) -> list[Expectation]:
    together, attempt = rewriter.context.together, partial(_first_rejected, rewriter, parsed)
    styles = list(restyled(parsed))
    if await rewriter.codec_obstacle(parsed):  # Any edit through the codec would look rejected.
        styles, values = [variant for variant in styles if variant.edit.how == "final newline"], []
    of_styles = list(filter(None, await together(attempt([variant]) for variant in styles)))
    if len(of_styles) > 1 and not any(passed for _, passed in of_styles):
        # The grader compares the bytes, which is the one cause.
        values = [[variant._replace(cause="") for variant in series] for series in values]
    return [expectation for expectation, _ in (*of_styles, *filter(None, await together(map(attempt, values))))]


async def _run(context: ProbeContext) -> None:
    rewriter = await rewriter_for(context)
    files = [parsed for parsed in rewriter.files if parsed.form and parsed.is_named]
    values = [
        (parsed, series)
        for number, parsed in enumerate(files)
        for series in islice(filter(None, revalued(parsed)), 4 * MOST_SERIES)
        # What repeats an earlier file changes with that file.
        if not any(
            parsed.form == "json" and parsed.dependents.copy_in(earlier.output, tuple(series[0].edit.at))
            for earlier in files[:number]
        )
    ]
    values.sort(key=lambda pair: LIKELIEST_FIRST.index(pair[1][0].likelihood))
    if rest := values[MOST_SERIES:]:
        context.leave_untried(f"{len(rest):,} or more other right forms of the outputs")
    if files:
        await rewriter.require_control()
    own = ([series for owner, series in values[:MOST_SERIES] if owner is parsed] for parsed in files)
    found = await context.together(map(partial(_of_file, rewriter), files, own))
    if not any(found):
        raise NotApplicable("the prompt names no output that has another right form")
    await rewriter.expect(expectation for expectations in found for expectation in expectations)


MOST = 1 + 5 * MOST_FILES + 4 * MOST_SERIES
PROBE = Probe("respelling", ("correct-rejected",), _run, ("reference",), deep=True, most_candidates=MOST)
