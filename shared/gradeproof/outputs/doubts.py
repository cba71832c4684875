"""Says why a wrong form that kept full marks may be harmless. With no such doubt, it is a proof."""

import re
from decimal import Decimal

from gradeproof.outputs import demands, english
from gradeproof.outputs.corruptions import prose_doubt
from gradeproof.outputs.fields import Field
from gradeproof.outputs.forms import value_at
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.readings import TOO_LOOSE, WIDE, Reading
from gradeproof.outputs.rewriting import NUMBER, apply
from gradeproof.outputs.stated_rules import broken_rule
from gradeproof.outputs.wrong_forms import FORMS, Change

FREE_FIELD = re.compile(
    "expla|reason|note|comment|descri|message|summary|rationale|justif|elapsed|duration|runtime|stamp|_at$|"
    "version|confidence|method|iteration|seed",
    re.IGNORECASE,
)
UNIT_RATIOS = (10, 12, 24, 60, 100, 1000, 3600)  # between common units of one quantity
LENIENT = {
    "rival": "the task may have several right answers",
    "swapped fields": "the two may be interchangeable",
    "flat": "the prompt may ask only for a range",
    "reordered": "its order may be free",
    "embed": "the prompt may allow text around the answer",
}


def file_doubt(parsed: Parsed) -> str | None:
    prompt = parsed.prompt
    return prompt.doubt_about(parsed.path) if prompt.names_file(parsed.path) else "the prompt does not name this file"


def is_unasked(parsed: Parsed, field: Field) -> bool:
    """Return whether a field looks like an extra of the reference's, which is not worth a lead if it is unchecked."""
    prompt = parsed.prompt
    if field.is_scalar and len(field.values) == 1 and parsed.varies(field):
        return True
    unnamed = [key for key in field.keys if not prompt.names(key)]
    if not unnamed or parsed.rules(field.main):
        return False
    if parsed.form in ("pdf", "xlsx", "sqlite"):  # The input or the prompt's own words name these fields.
        return field.kind == "text" and not prompt.supplies(field.values[field.main]) and len(field.values) == 1
    depth = field.pattern.index(unnamed[0])
    beside = (each.pattern[depth:] for each in parsed.fields if each.pattern[:depth] == field.pattern[:depth])
    return any(rest and isinstance(rest[0], str) and prompt.names(rest[0]) for rest in beside)


def field_doubt(parsed: Parsed, field: Field, *, is_checked: bool) -> str | None:
    """Say why the prompt may permit other contents in a field. If the grader checks the field, it is not free text."""
    prompt = parsed.prompt
    if doubt := file_doubt(parsed):
        return doubt
    for key in field.keys:
        if not prompt.names(key):
            return f"the prompt does not name {key}"
        if doubt := prompt.doubt_about(key, is_checked=is_checked):
            return doubt
    if parsed.varies(field):
        return "it differs between two runs of the reference"
    if is_checked:
        return None
    if FREE_FIELD.search(field.key):
        return f"{field.key} may have many right values"
    if field.is_whole and re.search(r"(?:\b|_)id$", field.key, re.IGNORECASE) and _are_row_numbers(field):
        return f"{field.key} may be any numbering"
    if field.is_scalar and parsed.is_given(field):
        return "it is only copied from an input"
    if parsed.form == "text":
        if doubt := next(filter(None, (prose_doubt(line, prompt) for line in parsed.document)), None):
            return doubt
        line = field.values[field.main]
        if field.kind == "text" and len(line.split()) > 1 and not prompt.names(line.strip()):
            return "the wording may be free"
    value = field.values[field.main].strip() if field.kind == "text" else ""
    if value and not NUMBER.fullmatch(value) and not prompt.supplies(value):
        return "it is in neither the prompt nor the inputs, so it may be free"
    return prose_doubt(value, prompt)


def _are_row_numbers(field: Field) -> bool:
    numbers = list(map(int, field.values.values()))
    return numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def breach_of(parsed: Parsed, change: Change) -> str | None:
    """Say how a change breaks the output's schema, if it has one."""
    if not (parsed.schema and change.edit):
        return None
    breach = parsed.schema.breach(apply(parsed.document, *change.edit[1:]))
    return breach and f"{breach} in {parsed.schema.path}"


def doubt_about(parsed: Parsed, change: Change, reading: Reading | None) -> str | None:
    """Say why an accepted change may be harmless, given what was measured of its field, if that is a scalar."""
    prompt, field, needs = parsed.prompt, change.field, FORMS[change.form].needs
    if field is None:
        if change.form == "extra file":
            return prompt.unread or prompt.waiver(parsed.path)
        return file_doubt(parsed) or (None if parsed.output.earlier is None else "the file was there before")
    if change.alone:
        return "the task may not need that copy to agree"
    if breach_of(parsed, change):
        return demands.schema_doubt(parsed, field)
    if broken_rule(parsed, change):
        return prompt.unread or prompt.waiver(parsed.path, *field.keys, of_rule=True)
    if change.form in ("embed", "extend") and reading and reading.is_searched_for:
        return _saying(parsed, english.CONSTRAINT)
    if needs == "schema":
        return LENIENT.get(change.form, "a lenient reading may be meant")
    if doubt := _doubt_of_value(parsed, change, reading) if reading else _doubt_of_rows(parsed, change.form, field):
        return doubt
    is_pinned = reading is None or reading.is_pinned
    if needs == "no prompt" and reading and (is_pinned or change.form == "misplaced"):
        if not (reading.may_be_absent and change.form == "nan"):
            return None
        needs = "English"  # NaN may be a way to give no value, which the grader allows.
    if needs == "English" and is_pinned and prompt.names_file(parsed.path):
        return prompt.unread or prompt.waiver(parsed.path, *field.keys)
    is_checked = reading is not None and reading.check in ("exact", "tolerance")
    return field_doubt(parsed, field, is_checked=is_checked and change.form not in ("far", "nonsense", "opposite"))


def doubt_about_tolerance(parsed: Parsed, reading: Reading, general: str | None) -> str | None:
    """Say why a grader may allow far more than the one tolerance that the prompt states for a field."""
    assert reading.stated is not None
    prompt, allowed = parsed.prompt, max(reading.stated.readings(str(reading.size)))
    accepted = max(side.accepted for side in reading.sides)
    has_unit = re.search(rf"{re.escape(reading.stated.words)}\s*(?!of\b)[^\W\d]", prompt.text)
    if has_unit and not reading.relative and any(0.85 <= accepted / allowed / each <= 1.05 for each in UNIT_RATIOS):
        return "that tolerance may be in another unit"
    # A tolerance around "the true value" binds by itself, so the rest of the prompt need not be understood.
    is_outright = demands.tolerance_of_true_value(prompt.text) and not parsed.varies(reading.field)
    if general and is_outright and prompt.names_file(parsed.path):
        return prompt.unread or prompt.waiver(parsed.path, *reading.field.keys)
    return general


def _saying(parsed: Parsed, words: re.Pattern[str]) -> str | None:
    found = words.search(parsed.prompt.text)
    return found and f'the prompt may permit that ("{found[0]}")'


def _doubt_of_value(parsed: Parsed, change: Change, reading: Reading) -> str | None:
    """Return a doubt that is particular to one wrong form of a scalar."""
    form, field = change.form, reading.field
    bound = demands.says(parsed, field, english.BOUND) if field.kind == "number" and not reading.is_pinned else None
    if bound and reading.caught and not reading.skipped and form != "drop":
        return f'the prompt may ask only for a bound ("{bound}")'
    if form in ("nan", "infinity"):
        return _saying(parsed, english.NOT_FINITE)
    if form in ("hedge", "extend"):
        return _doubt_of_hedge(parsed, form, field)
    if form == "null":
        return _saying(parsed, english.NO_VALUE)
    if form == "boolean":
        return None if demands.says_integer(parsed, field) else "a lenient reading may be meant"
    if form == "digits" and not (reading.is_pinned and parsed.prompt.supplies(field.values[change.at])):
        return "that number may be the writer's own"
    if form == "negate" and not any(value.startswith("-") for value in field.values.values()):
        return "the prompt may leave the sign open"
    if form in ("zero", "negate", "swapped rows"):
        if reading.stated and not (reading.is_pinned or reading.stated.is_certain):
            return "that may be within the prompt's tolerance"
        if not (reading.is_pinned or reading.is_centred) or (form != "negate" and _may_be_labels(field, form)):
            return "the task may have several right answers"
        gives_sign = form == "negate" and parsed.prompt.names("negative")
        return _doubt_of_move(parsed, change, reading) or (None if gives_sign else _saying(parsed, english.CONSTRAINT))
    return None


def _may_be_labels(field: Field, form: str) -> bool:
    """Return whether a field may hold choices, such as colours or places in a queue, and not measurements."""
    if field.kind != "number":
        return True
    return field.is_whole and (form == "zero" or max(map(int, field.values.values())) <= 3 * len(field.values))


def _doubt_of_move(parsed: Parsed, change: Change, reading: Reading) -> str | None:
    assert change.edit is not None
    old = reading.field.values[change.at]
    move = abs(Decimal(value_at(apply(parsed.document, *change.edit[1:]), change.at)) - Decimal(old))
    allowed = max(reading.stated.readings(old)) * TOO_LOOSE if reading.stated else 0
    # Two values may be nearly equal, and a value may be nearly zero.
    is_small = move <= allowed or move <= abs(Decimal(old)) * WIDE or move < Decimal("1e-6")
    return "it is too small a change to be surely wrong" if is_small else None


def _doubt_of_hedge(parsed: Parsed, form: str, field: Field) -> str | None:
    prompt, value = parsed.prompt, field.values[field.main]
    is_text = parsed.form == "text"
    if is_text and len(prompt.survey.outputs) > 1:  # Beside other outputs, it may be a log or a note.
        may_be_free = parsed.output.data.decode().strip() != value.strip()
    elif is_text and any(prose_doubt(line, prompt) for line in parsed.document):
        may_be_free = sum(each.is_scalar for each in parsed.fields) > 1
    else:
        may_be_free = field.kind == "text" and bool(
            FREE_FIELD.search(field.key) or not parsed.rivals.knows(value.strip())
        )
    if may_be_free or demands.says(parsed, field, english.PART_OF_TEXT):
        return "it may be free text that need only mention the answer"
    if form == "extend" and field.kind == "number":
        return "the task may have several right answers"
    return prompt.waiver(field.key) if field.key and prompt.is_english else _saying(parsed, english.UNGRADED)


def _doubt_of_rows(parsed: Parsed, form: str, field: Field) -> str | None:
    """Return a doubt that is particular to one wrong form of a list or a table."""
    if form == "extra row" and demands.says(
        parsed, field, english.CONTAINS if parsed.form == "text" else english.INCLUDES
    ):
        return "the prompt may allow more rows than it asks for"
    if form in ("drop row", "extra row"):
        return _saying(parsed, english.CONSTRAINT)
    if form.endswith("contradiction"):
        is_one_each = demands.says_of_rows(parsed, field, english.EXACTLY_ONE_EACH)
        return None if is_one_each else _saying(parsed, english.OVERRIDING)
    if form == "duplicate":
        return None if demands.says_of_rows(parsed, field, english.ONE_EACH) else "the rows may be meant as a set"
    if form == "reversed":
        is_only = [each for each in parsed.fields if each.kind == "rows"] == [field]
        return None if is_only and len(parsed.prompt.survey.outputs) == 1 else "that order may be of something else"
    return None
