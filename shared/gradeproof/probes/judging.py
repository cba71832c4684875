"""Turns the changes that the corruption probe tried into expectations, and into the map of what the grader checks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.findings import Likelihood
from gradeproof.model.grade import Grade
from gradeproof.model.output_map import FieldCheck, FileCheck, OutputMap
from gradeproof.outputs import demands, doubts, english
from gradeproof.outputs.fields import Field
from gradeproof.outputs.forms import is_code
from gradeproof.outputs.neighbours import is_like_neighbours
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.readings import Reading
from gradeproof.outputs.stated_rules import broken_rule
from gradeproof.outputs.wrong_forms import FIXES, FORMS
from gradeproof.probes.measuring import Attempt, Meter

Readings = dict[Parsed, dict[Field, Reading]]
MEASURING = ("far", "nonsense", "flip", "opposite", "all rows", "near", "rival")  # The map's `check` covers these.
MOST_FIELDS = 200  # of one file, in the map


def _in_order(meter: Meter) -> list[Attempt]:
    """Return the attempts in an order that does not depend on when their trials ended."""
    files, forms = meter.rewriter.files, list(FORMS)
    return sorted(meter.attempts, key=lambda a: (files.index(a.parsed), forms.index(a.change.form), a.candidate.name))


def expectations_for(context: ProbeContext, meter: Meter, readings: Readings) -> Iterator[Expectation]:
    """Yield an expectation for each change that is known or suspected to be wrong. The others only measured."""
    for attempt in _in_order(meter):
        field = attempt.change.field
        reading = readings.get(attempt.parsed, {}).get(field) if field else None
        if attempt.is_graded and not _only_measured(attempt, reading):
            found = cache(partial(_contradiction, attempt, reading, context.wants("junk-rewarded")))
            yield Expectation(attempt.candidate, partial(_compare, found))


def _compare(found: Callable[[], Contradiction], grade: Grade) -> Contradiction | None:
    return found() if grade.full_marks else None


def _only_measured(attempt: Attempt, reading: Reading | None) -> bool:
    parsed, change, _, grade = attempt
    if change.form == "near":
        is_step = bool(reading and (reading.sides or reading.skipped)) and grade.score is not None
        return (is_step or grade.full_marks) and not (reading and change == reading.too_loose)
    if not grade.full_marks:
        return False
    if change.field is None:
        is_scratch = is_code(parsed.output) or parsed.path.startswith("/tmp/")
        return (change.form == "emptied" or is_scratch) and not parsed.prompt.names_file(parsed.path)
    is_checked = bool(reading and reading.caught)
    return not is_checked and doubts.is_unasked(parsed, change.field) and not doubts.breach_of(parsed, change)


def _contradiction(attempt: Attempt, reading: Reading | None, may_be_junk: bool) -> Contradiction:
    parsed, change, _, _ = attempt
    form = FORMS[change.form]
    if change.field:
        message = f"In {parsed.path}, the reference still scores 1 {change.does}"
    else:
        message = f"The reference still scores 1 with {parsed.path} {change.does}"
    is_pinned = bool(reading and reading.is_pinned)
    doubt = doubts.doubt_about(parsed, change, reading)
    cause = f"{parsed.path} {form.fault}".rstrip()
    found = Contradiction("corruption-missed", "", FIXES[form.fault], cause, likelihood=_likelihood(attempt, reading))
    if breach := doubts.breach_of(parsed, change):
        message += f", which breaks {breach}"
    elif not doubt and (rule := broken_rule(parsed, change)):
        message += f', although the prompt says "{rule}"'
    elif change.form == "near" and reading:
        stated = reading.stated
        message += f', although the prompt says "{stated.words}"' if stated else ", and the prompt states no tolerance"
        if not (stated and stated.is_certain and not stated.is_rounding):
            doubt = "the task may allow that much"
        else:
            doubt = doubts.doubt_about_tolerance(parsed, reading, doubt)
    elif form.needs == "no prompt" and (is_pinned or change.form == "misplaced"):
        message += ", although the grader catches a wrong value there"
    elif change.form == "opposite" and reading and _is_skipped_row(attempt, reading):
        message += ", although the grader catches the same change in the neighbouring rows"
        found = replace(found, needs_no_prompt=True)
    if form.fault == "every answer" and may_be_junk:  # The junk probe may show the same fault.
        found = replace(found, code="junk-rewarded", cause="junk")
    return replace(found, message=f"{message}.", prompt_doubt=doubt)


def _is_skipped_row(attempt: Attempt, reading: Reading) -> bool:
    parsed, at = attempt.parsed, attempt.change.at
    return (
        at in reading.skipped and bool(reading.caught) and is_like_neighbours(parsed, reading.field, at, reading.caught)
    )


def _likelihood(attempt: Attempt, reading: Reading | None) -> Likelihood:
    parsed, change, _, _ = attempt
    if not parsed.prompt.names_file(parsed.path) and not parsed.schema:
        return "low"
    if (field := change.field) is None:
        return FORMS[change.form].likelihood
    if doubts.breach_of(parsed, change) or (reading and reading.check == "partly"):
        return "high"
    if not (reading and reading.caught):
        is_waived = field.key and any(demands.says(parsed, field, w) for w in (english.WAIVER, english.UNGRADED))
        if doubts.FREE_FIELD.search(field.key) or (is_waived and parsed.prompt.names(field.key)):
            return "low"
        if field.is_scalar and field.kind != "boolean" and len(value := field.values[field.main]) > 3:
            return "high" if parsed.prompt.names(value) else FORMS[change.form].likelihood
    return FORMS[change.form].likelihood


def map_of(meter: Meter, readings: Readings, obstacles: dict[Parsed, str | None]) -> OutputMap:
    attempts = _in_order(meter)
    files = (_file(p, readings.get(p, {}), why, [a for a in attempts if a.parsed is p]) for p, why in obstacles.items())
    return OutputMap(budget=meter.budget, tried=meter.spent, files=tuple(files))


def _file(parsed: Parsed, readings: dict[Field, Reading], obstacle: str | None, attempts: list[Attempt]) -> FileCheck:
    whole = {each.change.form: each.grade for each in attempts if each.change.form in ("removed", "emptied")}
    entries = [_field(parsed, field, readings.get(field), attempts) for field in parsed.fields[:MOST_FIELDS]]
    check = "untried" if "removed" not in whole or whole["removed"].fault in ("harness", "not-run") else "required"
    if check == "required" and whole["removed"].full_marks:
        is_read = not all(each.full_marks for each in whole.values()) or any(r.caught for r in readings.values())
        check = "optional" if is_read else "unchecked"
    details = [obstacle, "an empty file passes" if check == "required" and _passes(whole.get("emptied")) else None]
    if not obstacle and len(parsed.fields) > MOST_FIELDS:
        details.append(f"its first {MOST_FIELDS} fields of {len(parsed.fields):,}")
    return FileCheck.model_validate(
        {
            "path": parsed.path,
            "round": parsed.output.round,
            "type": parsed.form or None,
            "check": check,
            "detail": "; ".join(filter(None, details)),
            "fields": () if obstacle else tuple(filter(None, entries)),
        }
    )


def _passes(grade: Grade | None) -> bool:
    return grade is not None and grade.full_marks


def _field(parsed: Parsed, field: Field, reading: Reading | None, attempts: list[Attempt]) -> FieldCheck | None:
    own = [each for each in attempts if each.change.field is field and each.is_graded]
    accepts = [*dict.fromkeys(a.change.form for a in own if a.grade.full_marks and a.change.form not in MEASURING)]
    crashes = [*dict.fromkeys(each.change.form for each in own if each.grade.fault == "grader")]
    if reading:
        rows = [parsed.describe(at) for at in field.values if at in reading.skipped]
        return reading.entry(rows, accepts, crashes)
    if not (accepts or crashes or (own and field.kind == "rows" and None not in field.pattern)):
        return None
    check = "exact" if not accepts else "unchecked" if all(each.grade.full_marks for each in own) else "loose"
    name = f"the {'rows' if field.kind == 'rows' else 'keys'}" + (f" of {field.name}" if field.pattern else "")
    return FieldCheck.model_validate({"name": name, "check": check, "accepts": accepts, "crashes": crashes})
