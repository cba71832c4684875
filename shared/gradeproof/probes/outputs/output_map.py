"""Builds the map of what a grader checks from the changes that were tried on its outputs."""

from gradeproof.documents.fields import Field
from gradeproof.model.grade import Grade
from gradeproof.model.output_map import FieldCheck, FileCheck, OutputMap
from gradeproof.probes.outputs.measurements import Reading
from gradeproof.probes.outputs.meter import Attempt, Meter, Readings
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.wrong_forms import FORMS

MEASURING = ("far", "nonsense", "flip", "opposite", "all rows", "near", "rival")  # The map's `check` covers these.
MOST_FIELDS = 200  # of one file


def map_of(meter: Meter, readings: Readings, obstacles: dict[Parsed, str | None]) -> OutputMap:
    attempts = meter.in_order()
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
        entry = reading.entry(rows, accepts, crashes)
        takes_wrong = entry.check in ("exact", "tolerance") and not all(FORMS[form].is_same_value for form in accepts)
        return entry.model_copy(update={"check": "loose"}) if takes_wrong else entry
    if not (accepts or crashes or (own and field.kind == "rows" and None not in field.pattern)):
        return None
    check = "exact" if not accepts else "unchecked" if all(each.grade.full_marks for each in own) else "loose"
    name = f"the {'rows' if field.kind == 'rows' else 'keys'}" + (f" of {field.name}" if field.pattern else "")
    return FieldCheck.model_validate({"name": name, "check": check, "accepts": accepts, "crashes": crashes})
