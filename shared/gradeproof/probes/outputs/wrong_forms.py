"""The wrong forms of a value, a row or a file, and the changes that put each into an output."""

from collections.abc import Collection, Iterator
from itertools import combinations, islice, takewhile
from typing import Any, NamedTuple

from gradeproof.documents.edits import NONSENSE, NUMBER, WORD, Edit, apply
from gradeproof.documents.fields import Field
from gradeproof.documents.file_types import Location, value_at
from gradeproof.model.findings import Likelihood
from gradeproof.probes.outputs.output_file import TYPED, Parsed

MOST_PAIRS, MOST_HEDGED = 4, 6
FIXES = {
    "": "Check that value, row or file against what the grader works out; or say in the prompt that any will do.",
    "finite": "Test for success, as in `abs(got - want) <= tolerance`, since every comparison with NaN is false.",
    "every answer": "Compare the whole value, and do not search for the answer within it or among several.",
    "position": "Compare each value under its own name or key, and not among the others.",
    "rows": "Compare the number of rows, and reject a key that is repeated or unknown, before looking rows up.",
    "booleans": "Check the type first, as in `type(value) is int`. In Python, True equals 1.",
    "fractions": "Check the type first, as in `type(value) is int`. In Python, 1.0 equals 1, and so does int(1.4).",
    "types": "Check each value's type before converting or comparing it.",
    "tolerance": "Make the grader's tolerance the one that the prompt states.",
    "order": "Compare the items in their order; or say in the prompt that any order will do.",
    "missing": "Fail an output that lacks it; or say in the prompt that it is optional.",
}


class Form(NamedTuple):
    words: str  # what was done, with {} for the place
    fault: str = ""  # the key of its fix. In one file, the forms with one fault make one finding.
    likelihood: Likelihood = "medium"
    is_same_value: bool = False  # It only spells the value otherwise, so it is a question only if a schema forbids it.


# In the order in which they are tried, so that a budget cuts off the least telling.
FORMS = {
    "removed": Form("removed", likelihood="high"),
    "emptied": Form("emptied", likelihood="high"),
    "far": Form("with the number at {} changed"),
    "nonsense": Form("with the string at {} changed"),
    "flip": Form("with the boolean at {} flipped"),
    "opposite": Form("with the value at {} changed the other way"),
    "all rows": Form("with every value of {} changed", likelihood="high"),
    "near": Form("with the number at {} moved by {}", "tolerance"),
    "rival": Form("with {} replaced by its rival {}"),
    "nan": Form("with NaN at {}", "finite", "high"),
    "hedge": Form("with {} listed among rival answers", "every answer", "high"),
    "misplaced": Form("with {} and {} swapped", "position", "high"),
    "swapped fields": Form("with {} and {} swapped", "position", "high"),
    "flat": Form("with one value in every row of {}", likelihood="high"),
    "boolean": Form("with a boolean for the number at {}", "booleans"),
    "drop row": Form("with {} dropped", "rows", "high"),
    "contradiction": Form("with a contradictory copy of {} put before it", "rows", "high"),
    "extra row": Form("with an invented row in {}", "rows", likelihood="high"),
    "reversed": Form("with {} reversed", "order"),
    "swapped rows": Form("with {} and {} swapped", "position"),
    "shape": Form("with a value of the wrong shape at {}", "types", is_same_value=True),
    "past limit": Form("with {} past the schema's limit"),
    "empty": Form("with no row in {}", "rows", "high"),
    "duplicate": Form("with {} repeated", "rows"),
    "later contradiction": Form("with a contradictory copy of {} put after it", "rows", "high"),
    "decimal": Form("with the integer at {} written as a decimal", "fractions", "low", is_same_value=True),
    "drop": Form("with {} dropped", "missing"),
    "negate": Form("with the sign at {} flipped"),
    "zero": Form("with zero at {}"),
    "embed": Form("with {} inside a longer value", "every answer"),
    "extend": Form("with more characters after {}", "every answer"),
    "extra key": Form("with an unknown key in {}", "types"),
    "quote": Form("with a string for the number at {}", "types", "low", is_same_value=True),
    "null": Form("with no value at {}", "missing"),
    "integer": Form("with a number for the boolean at {}", "booleans", "low", is_same_value=True),
    "digits": Form("with the number in the string at {} changed"),
    "fraction": Form("with a fraction added to the integer at {}", "fractions", "low"),
    "infinity": Form("with infinity at {}", "finite", "high"),
}


class Change(NamedTuple):
    form: str
    does: str
    edit: Edit | None = None  # None for a change to the file as a whole
    field: Field | None = None
    at: Location = ()
    alone: bool = False  # other outputs that repeat the value keep theirs


def change(parsed: Parsed, form: str, field: Field, at: Location, how: str, value: Any = None) -> Change:
    does = FORMS[form].words.format(parsed.describe(at), value)
    return Change(form, does, parsed.edit(how, at, value), field, at)


def plainly_wrong(parsed: Parsed, field: Field, at: Location) -> Change:
    """Return the change that any check of a value must catch: a number far off, nonsense, or the other boolean."""
    is_number = field.kind == "number" or (field.kind == "text" and NUMBER.fullmatch(field.values.get(at, "")))
    form, how = ("far", "number") if is_number else ("nonsense", "word") if field.kind == "text" else ("flip", "flip")
    return change(parsed, "all rows" if None in at else form, field, at, how)


def rivals_of(parsed: Parsed, field: Field, at: Location) -> list[str]:
    """Return the other strings that could stand at a place: the schema's, the inputs', or those of the other rows."""
    value = field.values[at]
    options = parsed.rules(at).get("enum") or parsed.rivals.of(value) or islice(field.values.values(), 50)
    return [each for each in dict.fromkeys(each for each in options if isinstance(each, str)) if each != value]


def of_value(parsed: Parsed, field: Field) -> Iterator[Change]:
    """Yield the wrong forms of a scalar field that the grader checks."""
    at, is_typed = field.main, parsed.form in TYPED

    def made(form: str, how: str, value: Any = None) -> Change:
        return change(parsed, form, field, at, how, value)

    yield from retyped(parsed, field)
    if field.kind == "number":
        yield made("negate", "negate")
        yield made("zero", "set number", "0" if field.is_whole else "0.0")
        if parsed.form not in ("sqlite", "xlsx"):  # They would store no value at all.
            yield made("nan", "set number", "NaN")
            yield made("infinity", "set number", "Infinity")
        if _must_be_whole(parsed, field):
            yield made("fraction", "shift", "0.4")
        if is_typed or parsed.form == "xlsx":
            yield made("quote", "quote")
        if parsed.form in ("text", "pdf"):  # A grader may search these as plain text.
            yield made("hedge", "hedge")
            yield made("embed", "embed")
            yield from [made("extend", "extend")] if field.is_whole else []
    elif field.kind == "text":
        if rivals := rivals_of(parsed, field, at):
            yield made("hedge", "hedge", rivals[:MOST_HEDGED])
        elif len(field.values[at].split()) == 1:
            yield made("embed", "embed")
        yield made("extend", "extend")
        if WORD.search(field.values[at]) and NUMBER.search(field.values[at]):
            yield made("digits", "number")
    if is_typed:
        yield made("shape", "wrap")
    if parsed.form != "text":
        yield made("null", "set")
    if is_typed and at and isinstance(field.pattern[-1], str):
        yield made("drop", "drop")
    other = next((other for other in reversed(field.values) if field.values[other] != field.values[at]), None)
    if field.kind != "boolean" and other and _without(parsed, field, at) != _without(parsed, field, other):
        yield _swap(parsed, "swapped rows", field, at, other)


def _must_be_whole(parsed: Parsed, field: Field) -> bool:
    rules = parsed.rules(field.main)
    return rules.get("type") == "integer" or type(rules.get("const")) is int


def _without(parsed: Parsed, field: Field, at: Location) -> Any:
    """Return what identifies a value's row. Between two rows that agree in this, a swap only changes their order."""
    depth = max(index for index, step in enumerate(field.pattern) if step is None) + 1
    names = [step for step in at[:depth] if isinstance(step, str)]
    return names, apply(value_at(parsed.document, at[:depth]), "set", at[depth:], NONSENSE)


def retyped(parsed: Parsed, field: Field, *, is_copy: bool = False) -> Iterator[Change]:
    """Yield the changes of type that Python's == does not see."""
    if parsed.form not in TYPED:
        return
    if field.kind == "boolean":
        yield change(parsed, "integer", field, field.main, "integer")
    elif field.kind == "number":
        if bit := next((at for at, value in field.values.items() if value in ("0", "1")), None):
            yield change(parsed, "boolean", field, bit, "boolean")
        if field.values[field.main].is_whole and (is_copy or _must_be_whole(parsed, field)):
            yield change(parsed, "decimal", field, field.main, "decimal", 1)


def of_loose_value(parsed: Parsed, field: Field) -> Iterator[Change]:
    """Yield the wrong forms of a field in which the grader accepts other values, or any."""
    at, rules = field.main, parsed.rules(field.main)
    if field.kind == "number" and len(field.values) > 2 and len(set(field.values.values())) > 1:
        yield change(parsed, "flat", field, field.pattern, "set number", field.values[at] + "")
    for keyword, step in (("maximum", 1), ("minimum", -1)):
        if field.kind == "number" and isinstance(limit := rules.get(keyword), int | float):
            past = change(parsed, "past limit", field, at, "set number", repr(limit + step))
            yield past._replace(does=past.does.replace("limit", keyword))
    if rules and parsed.form in TYPED:
        yield change(parsed, "shape", field, at, "wrap")


def of_rows(parsed: Parsed, field: Field, checked: Collection[Field]) -> Iterator[Change]:
    """Yield the wrong forms of a list or a table. `checked` has the scalar fields in which a wrong value is caught."""
    at = field.main
    rows = field.values[at]
    if not rows:
        if parsed.form in TYPED:
            yield change(parsed, "extra row", field, at, "set", [NONSENSE] if rows == [] else {NONSENSE: 1})
        return
    keys = list(rows) if isinstance(rows, dict) else [*range(len(rows) - 1), -1]
    row = (*at, middle := keys[len(keys) // 2] if isinstance(rows, dict) else len(keys) // 2)

    def inserted(form: str, side: int, *edits: Edit | None) -> Change:
        within = [(edit.how, edit.at[len(row) :], edit.value) for edit in edits if edit]
        does = FORMS[form].words.format(parsed.describe(at if form == "extra row" else row))
        return Change(form, does, parsed.edit("insert", at, (middle, side, within)), field, row)

    def spoiling(cell: Field) -> Edit | None:
        place = (*row, *cell.pattern[len(row) :])
        return plainly_wrong(parsed, cell, place).edit if place in cell.values else None

    for key in dict.fromkeys((keys[-1], *([middle] if len(keys) > 2 else []))):
        yield change(parsed, "drop row", field, (*at, key), "drop")
    if len(rows) > 1:
        yield change(parsed, "empty", field, at, "empty")
    if parsed.form in TYPED and at:
        yield change(parsed, "shape", field, at, "set", 7)
    cells = [cell for cell in parsed.within(field) if spoiling(cell)]
    names = [cell for cell in cells if cell.kind == "text" and len(set(cell.values.values())) == len(cell.values)]
    if isinstance(rows, dict):
        yield inserted("extra row", 1)
        return
    yield inserted("duplicate", 1)
    if cells:
        yield inserted("extra row", 1, spoiling((names or cells)[0]))
    if values := [cell for cell in cells if cell in checked and cell is not (names or cells)[0]]:
        yield inserted("contradiction", 0, spoiling(values[-1]))
        yield inserted("later contradiction", 1, spoiling(values[-1]))
    if parsed.form != "sqlite" and any(cell in checked for cell in cells):  # A table's rows have no order.
        yield change(parsed, "reversed", field, at, "reverse")


def of_record(parsed: Parsed, field: Field, checked: Collection[Field]) -> Iterator[Change]:
    """Yield the wrong forms of an object with named keys, or of a text whose lines differ."""
    at = field.main
    record = field.values[at]
    if parsed.form == "text":
        yield change(parsed, "drop row", field, (max(n for n, line in enumerate(record) if line.strip()),), "drop")
        return
    if parsed.form in TYPED and isinstance(record, dict):
        if at:
            yield change(parsed, "shape", field, at, "set", 7)
        if parsed.rules(at).get("additionalProperties") is False:
            does = FORMS["extra key"].words.format(parsed.describe(at))
            yield Change("extra key", does, parsed.edit("set", (*at, NONSENSE), 1), field, at)
    own = [each for each in parsed.within(field) if len(each.pattern) == len(at) + 1 and each.kind != "boolean"]
    places = {each: place for each in own[:60] if (place := (*at, each.pattern[-1])) in each.values}
    pairs = [
        (one, other)
        for one, other in combinations(places, 2)
        if one.values[places[one]] != other.values[places[other]] and (one in checked or other in checked)
    ]
    unlike = (pair for pair in pairs if _is_misplaced(*(value_at(parsed.document, places[each]) for each in pair)))
    # The items of a list, and the cells of a sheet with no header, may be in any place.
    has_names = isinstance(record, dict) and (parsed.form != "xlsx" or None in field.pattern)
    for one, other in islice((pair for pair in unlike if has_names and all(each in checked for each in pair)), 1):
        yield _swap(parsed, "misplaced", one, places[one], places[other])
    alike = sorted((pair for pair in pairs if pair[0].kind == pair[1].kind), key=_shared_ending, reverse=True)
    for one, other in alike[:1] + [pair for pair in alike[1:MOST_PAIRS] if _shared_ending(pair) >= 4]:
        yield _swap(parsed, "swapped fields", one, places[one], places[other])


def _is_misplaced(one: str, other: str) -> bool:
    """Return whether one value is a number and the other only words, so that neither can stand for the other."""
    words, number = sorted((one, other), key=lambda value: bool(NUMBER.search(value)))
    return bool(WORD.search(words) and not NUMBER.search(words) and NUMBER.fullmatch(number))


def _shared_ending(pair: tuple[Field, Field]) -> int:
    """Names that end alike, such as `buyer_name` and `seller_name`, are the easiest to confuse."""
    letters = zip(*(reversed(each.key) for each in pair), strict=False)
    return len(list(takewhile(lambda both: both[0] == both[1], letters)))


def _swap(parsed: Parsed, form: str, field: Field, one: Location, other: Location) -> Change:
    depth = next(index for index, step in enumerate(one) if step != other[index])
    does = FORMS[form].words.format(parsed.describe(one), parsed.describe(other))
    return Change(form, does, parsed.edit("swap", one[:depth], (one[depth:], other[depth:])), field, one)
