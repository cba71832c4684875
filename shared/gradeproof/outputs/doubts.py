"""Says why a wrong form that kept full marks may be harmless. With no such doubt, it is a proof."""

import re

from gradeproof.outputs import demands, english
from gradeproof.outputs.corruptions import prose_doubt
from gradeproof.outputs.fields import Field
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.rewriting import NUMBER, apply
from gradeproof.outputs.wrong_forms import FORMS, Change

FREE_FIELD = re.compile(
    "expla|reason|note|comment|descri|message|summary|rationale|justif|elapsed|duration|runtime|stamp|_at$|"
    "version|confidence|method|iteration|seed",
    re.IGNORECASE,
)
LENIENT = {
    "rival": "the task may have several right answers",
    "swapped fields": "the two may be interchangeable",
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


def breach_of(parsed: Parsed, change: Change) -> str | None:
    """Say how a change breaks the output's schema, if it has one."""
    if not (parsed.schema and change.edit):
        return None
    breach = parsed.schema.breach(apply(parsed.document, *change.edit[1:]))
    return breach and f"{breach} in {parsed.schema.path}"


def doubt_about(parsed: Parsed, change: Change, strictness: str | None, *, is_pinned: bool) -> str | None:
    """Say why an accepted change may be harmless, given how strictly the grader checks its field.

    A field is pinned if the grader catches both a small change up and a small change down, or a rival answer.
    """
    prompt, field, needs = parsed.prompt, change.field, FORMS[change.form].needs
    if field is None:
        if change.form == "extra file":
            return prompt.unread or prompt.waiver(parsed.path)
        return file_doubt(parsed) or (None if parsed.output.earlier is None else "the file was there before")
    if change.alone:
        return "the task may not need that copy to agree"
    if breach_of(parsed, change):
        return demands.schema_doubt(parsed, field)
    if needs == "schema":
        return LENIENT.get(change.form, "a lenient reading may be meant")
    if doubt := _doubt_of_form(parsed, change, field, strictness):
        return doubt
    if needs == "no prompt" and (is_pinned or change.form == "misplaced"):
        return None
    if needs == "English" and (is_pinned or not field.is_scalar) and prompt.names_file(parsed.path):
        return prompt.unread or prompt.waiver(parsed.path, *field.keys)
    is_checked = strictness in ("exact", "tolerance") and change.form not in ("far", "nonsense", "opposite")
    return field_doubt(parsed, field, is_checked=is_checked)


def _doubt_of_form(parsed: Parsed, change: Change, field: Field, strictness: str | None) -> str | None:
    """Return a doubt that is particular to one wrong form."""
    prompt, form = parsed.prompt, change.form

    def saying(words: re.Pattern[str]) -> str | None:
        found = words.search(prompt.text)
        return found and f'the prompt may permit that ("{found[0]}")'

    if form in ("nan", "infinity"):
        return saying(english.NOT_FINITE)
    if form == "hedge":
        return prompt.waiver(field.key) if field.key and prompt.is_english else saying(english.UNGRADED)
    if form == "null":
        return saying(re.compile(r"\b(?:null|none|empty|blank|missing|unknown)\b", re.IGNORECASE))
    if form == "boolean":
        return None if demands.says_integer(parsed, field) else "a lenient reading may be meant"
    if form == "negate":
        is_signed = any(value.startswith("-") for value in field.values.values())
        return None if is_signed else "the prompt may leave the sign open"
    if form in ("zero", "swapped rows") and (field.kind == "text" or field.is_whole):
        return "the task may have several right answers"
    if form in ("zero", "negate", "swapped rows", "flat") and demands.precision(parsed, field):
        return "that may be within the prompt's tolerance"
    if form in ("swapped rows", "drop row", "extra row"):
        return saying(english.CONSTRAINT)
    if form.endswith("contradiction"):
        return saying(english.OVERRIDING)
    if form == "duplicate":
        return None if demands.says(parsed, field, english.ONE_EACH) else "the rows may be meant as a set"
    if form == "reversed":
        lists = [each for each in parsed.fields if each.kind == "rows"]
        return None if lists == [field] and len(prompt.survey.outputs) == 1 else "that order may be of something else"
    if strictness == "loose" and field.kind == "number" and (bound := demands.says(parsed, field, english.BOUND)):
        return f'the prompt may ask only for a bound ("{bound}")'
    return None
