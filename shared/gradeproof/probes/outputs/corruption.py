"""The probe that puts one wrong form at a time into the reference's outputs. That must not get full marks.

It first measures which fields the grader checks, which gives the map. Then it tries the wrong forms that suit each
field, and the other rows, until its budget is spent.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice, zip_longest
from typing import TypeVar

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation, if_full_marks
from gradeproof.documents.fields import Field
from gradeproof.documents.file_types import obstacle
from gradeproof.model.survey import FileChange, Script
from gradeproof.probes.outputs import wrong_forms
from gradeproof.probes.outputs.causes import Judge
from gradeproof.probes.outputs.measurements import Reading
from gradeproof.probes.outputs.meter import BUDGETS, SLOW_BUDGETS, Meter, Readings, alone, budget_for, other_rows
from gradeproof.probes.outputs.nonsense import all_wrong, is_computed
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.output_map import map_of
from gradeproof.probes.outputs.rewriter import MOST_FILES, Rewriter, rewriter_for
from gradeproof.probes.outputs.wrong_forms import FIXES, FORMS, Change
from gradeproof.util.text import counted

Item = TypeVar("Item")
ORDER = {form: rank for rank, form in enumerate(FORMS)}
LEAST_TELLING = ORDER["shape"]  # From this form on, they wait until the tolerances are measured.
CHANGES_PER_FIELD = 4  # on average, to measure it
MOST_OTHER_ROWS = 64
TURNS_IF_SLOW = 2  # how many fields get each wrong form
NOT_NEEDED = "the prompt does not name it, and the tests ignore it or make it anew"


async def _run(context: ProbeContext) -> None:
    rewriter = await rewriter_for(context)
    await rewriter.require_control()
    meter = Meter(rewriter)
    obstacles = await context.together(_try_whole(meter, parsed) for parsed in rewriter.files)
    times = (each.grade.axes.latency.trial_seconds for each in meter.attempts if each.grade.axes.latency)
    meter.budget = budget_for(min(times, default=0), context.budget, rewriter.survey.verifier.is_slow)
    files = [parsed for parsed, why in zip(rewriter.files, obstacles, strict=True) if why is None]
    readings: Readings = {parsed: _readings(parsed, files[:number]) for number, parsed in enumerate(files)}
    await _explore(meter, readings)
    further = f"further changes to the outputs (at least {meter.refused:,}; the rest were not counted)"
    if meter.refused and context.is_out_of_time:
        context.leave_untried(f"{further}, past --budget")
    elif meter.refused:
        context.leave_untried(f"{further}, past the limit of {meter.budget:,}")
    if spoiled := [each.grade for each in meter.attempts if not each.is_graded]:
        why = str(spoiled[0].reason).partition("\n")[0]
        context.leave_untried(f"{counted(len(spoiled), 'change')} to the outputs that got no score: {why}")
    context.keep_map(map_of(meter, readings, dict(zip(rewriter.files, obstacles, strict=True))))
    await rewriter.expect(await Judge(meter, readings).expectations())
    if any(each.grade.full_marks and each.change.form in ("far", "nonsense", "flip") for each in meter.attempts):
        await _try_all_wrong(rewriter)


async def _try_whole(meter: Meter, parsed: Parsed) -> str | None:
    """Remove and empty a file. Return why its values cannot be measured, or None if they can."""
    output, context = parsed.output, meter.rewriter.context
    if parsed.dependents.untraced:
        context.leave_untried(f"changes to {output.path} that agree with the digests in {parsed.dependents.untraced}")
    contents = {"removed": None, **({"emptied": b""} if output.data.strip() else {})}
    await context.together(
        meter.accepts(parsed, Change(form, form), FileChange(output.path, data, round=output.round))
        for form, data in contents.items()
    )
    if not parsed.form:
        return obstacle(output) or "its type of file is not read, so it was only removed and emptied"
    if all(each.grade.full_marks for each in meter.attempts if each.parsed is parsed):
        return None if parsed.prompt.names_file(output.path) else NOT_NEEDED
    return await meter.rewriter.codec_obstacle(parsed)


def _readings(parsed: Parsed, earlier: list[Parsed]) -> dict[Field, Reading]:
    return {field: Reading(field, _original(parsed, field, earlier)) for field in parsed.fields if field.is_scalar}


def _original(parsed: Parsed, field: Field, earlier: list[Parsed]) -> str | None:
    holders = (each for each in earlier if parsed.form == "json" and parsed.dependents.copy_in(each.output, field.main))
    return next((each.path for each in holders), None)


def _in_turn(groups: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Yield the first item of each group, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)


async def _explore(meter: Meter, readings: Readings) -> None:
    together = meter.rewriter.context.together

    def asked_first(parsed: Parsed) -> list[tuple[Parsed, Reading]]:
        own = list(readings[parsed].values())[: BUDGETS[0]]
        return [(parsed, each) for each in sorted(own, key=lambda each: parsed.is_extra(each.field))]

    fields = sorted(_in_turn(map(asked_first, readings)), key=lambda pair: bool(pair[1].copy_of))
    meter.refused += sum(map(len, readings.values())) - len(fields)
    fields, other_fields = fields[: meter.budget // CHANGES_PER_FIELD], fields[meter.budget // CHANGES_PER_FIELD :]
    await together(meter.read(*pair) for pair in fields)

    files = list(readings)
    wrong = [(p, each) for n, p in enumerate(files) for each in _wrong_forms(p, readings[p], files[:n])]
    wrong.sort(key=lambda pair: ORDER[pair[1].form])
    # A grader tends to treat its fields alike, so each form gets one turn before any gets a second.
    by_form = [list(alike) for _, alike in groupby(wrong, key=lambda pair: pair[1].form)]
    turns = TURNS_IF_SLOW if meter.rewriter.survey.verifier.is_slow and meter.budget <= SLOW_BUDGETS[0] else None
    wrong = list(_in_turn(alike[:turns] for alike in by_form))
    meter.refused += sum(map(len, by_form)) - len(wrong)
    swept = [(parsed, each) for parsed, each in fields if not each.copy_of and _is_worth_sweeping(each)]
    by_field = ([(*pair, at) for at in other_rows(pair[1], offset)] for offset, pair in enumerate(swept))
    rows = list(islice(_in_turn(by_field), MOST_OTHER_ROWS))
    first_rows = min(2 * len(swept), meter.budget // 8)

    await together(meter.accepts(*pair) for pair in wrong if ORDER[pair[1].form] < LEAST_TELLING)
    await together(meter.read_row(*each) for each in rows[:first_rows])
    await together(meter.bisect(parsed, each) for parsed, each in fields if each.sides)
    await together(meter.accepts(*pair) for pair in wrong if ORDER[pair[1].form] >= LEAST_TELLING)
    for parsed, wrong_form, _, grade in meter.attempts:
        if wrong_form.form in ("null", "drop") and wrong_form.field and grade.full_marks:
            readings[parsed][wrong_form.field].may_be_absent = True
    await together(meter.read(*pair) for pair in other_fields)
    # The rows are a sample in any case, and the map says how many were tried.
    await together(meter.read_row(*each) for each in rows[first_rows:][: max(0, meter.budget - meter.spent)])


def _is_worth_sweeping(reading: Reading) -> bool:
    is_bounded = all(side.rejected is not None for side in reading.sides)
    return (bool(reading.caught) and is_bounded) or reading.all_at_once is False


def _wrong_forms(parsed: Parsed, readings: dict[Field, Reading], earlier: list[Parsed]) -> Iterator[Change]:
    checked = {field for field, each in readings.items() if each.caught}
    for field in parsed.fields[: BUDGETS[0]]:
        if reading := readings.get(field):
            if reading.copy_of:
                yield from map(alone, wrong_forms.retyped(parsed, field, is_copy=True) if reading.caught else ())
                continue
            if reading.caught:
                yield from wrong_forms.of_value(parsed, field)
            if reading.sides or reading.check in ("loose", "unchecked"):
                yield from wrong_forms.of_loose_value(parsed, field)
        elif not _original(parsed, field, earlier):
            is_read = any(each.pattern[: len(field.pattern)] == field.pattern for each in checked)
            if is_read or not parsed.is_extra(field):
                forms = wrong_forms.of_rows if field.kind == "rows" else wrong_forms.of_record
                yield from forms(parsed, field, checked)


async def _try_all_wrong(rewriter: Rewriter) -> None:
    """Write the outputs with every value too high, and too low, without running the reference."""
    context, survey = rewriter.context, rewriter.survey
    made = [output for output in survey.outputs if output.earlier is None][:MOST_FILES]
    high, low = all_wrong(made, "number"), all_wrong(made, "opposite")
    first = context.derive("every value too high", "corruption", Script(after=high), survey)
    second = context.derive("every value wrong", "corruption", Script(after=low), survey)
    if not (high and low and first and second and is_computed(made, rewriter.prompt)):
        return
    if (await context.grade(first)).full_marks:
        message = f"A candidate that only writes {high[0].path}, with every value wrong at once, scores 1."
        found = Contradiction("corruption-missed", message, FIXES[""], high[0].path)
        await context.expect([Expectation(second, if_full_marks(found))])


MOST = 3 + MOST_FILES + BUDGETS[0]
PROBE = Probe("corruption", ("corruption-missed",), _run, ("reference",), deep=True, most_candidates=MOST)
