"""The other right forms of an output: other formatting, lists in another order, and more digits."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from gradeproof.model.findings import Likelihood
from gradeproof.outputs import demands, english
from gradeproof.outputs.doubts import field_doubt
from gradeproof.outputs.fields import Field
from gradeproof.outputs.likeness import same_answer
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.rewriting import Edit
from gradeproof.outputs.wrong_forms import may_be_sets

STYLES = {
    "key order": "its keys in another order",
    "spacing": "other spacing",
    "final newline": "its final newline added or removed",
    "escapes": "other escapes for its characters",
    "line ends": "other line ends",
    "quoting": "other quoting",
    "padding": "wider cells in its Markdown table",
}
STYLES_OF = {
    **dict.fromkeys(("json", "jsonl"), ("key order", "spacing", "final newline", "escapes")),
    **dict.fromkeys(("csv", "tsv"), ("final newline", "line ends", "quoting")),
    "yaml": ("key order",),
    "ini": ("spacing",),
    "text": ("final newline", "padding"),
}
FORMAT_FIX = "Parse the file and compare its values; or say in the prompt how it must be formatted."
ORDER_FIX = "Sort both sides before comparing them; or say in the prompt which order is required."
DIGITS_FIX = "Compare with the unrounded value, within a tolerance that the prompt states."
ROUNDS = re.compile(rb"\bround\s*\(|[:%]\d*\.\d+f|toFixed|\bscale=|quantize", re.IGNORECASE)
NOISY_DIGITS = 12  # A number with this many is the end of a computation in floating point.


class Variant(NamedTuple):
    has: str  # completes "once the file has ..."
    edit: Edit
    doubt: str | None
    fix: str = FORMAT_FIX
    cause: str = ""  # within its file
    likelihood: Likelihood = "medium"
    mirror: Edit | None = None  # the same move the other way. One of the two is surely right, so both must fail.


def restyled(parsed: Parsed) -> Iterator[Variant]:
    prompt, output = parsed.prompt, parsed.output
    is_copy = output.earlier is not None or any(same_answer(output.data, f.data) for f in prompt.survey.readable or ())
    for how in STYLES_OF.get(parsed.form, ()):
        doubt = prompt.doubt_about_format(output.path, how)
        if how in ("line ends", "quoting", "padding"):
            doubt = doubt or "the prompt's idea of a table may not include that"
        doubt = doubt or ("the file, or a copy of it, was there before" if is_copy else None)
        yield Variant(STYLES[how], parsed.edit(how), doubt, likelihood="low" if how == "quoting" else "medium")


def revalued(parsed: Parsed) -> Iterator[Variant]:
    """Yield the variants that reorder one list, or write one field's numbers another way."""
    for field in parsed.fields:
        if field.kind == "rows":
            yield from _reordered(parsed, field)
        elif field.kind == "number" and not field.is_whole and parsed.form != "pdf":
            yield from _with_other_digits(parsed, field)


def _reordered(parsed: Parsed, field: Field) -> Iterator[Variant]:
    rules, lists = parsed.rules(field.main), [rows for rows in field.values.values() if isinstance(rows, list)]
    freed = demands.says(parsed, field, english.FREE_ORDER)
    if not lists or "const" in rules or "prefixItems" in rules:
        return
    if not freed and (demands.says(parsed, field, english.ORDER) or not may_be_sets(lists, rules)):
        return
    doubt: str | None = "the order may be part of the answer"
    is_only = [each for each in parsed.fields if each.kind == "rows"] == [field]
    if freed and is_only and len(parsed.prompt.survey.outputs) == 1 and not field.pattern:
        rest = english.FREE_ORDER.sub("", parsed.prompt.text)
        is_of_keys = any(re.search(r"\b(?:keys|columns|fields)\b", text) for text in parsed.prompt.naming(freed))
        doubt = (
            doubt
            if english.ORDER.search(rest) or english.PRECEDENCE.search(rest) or is_of_keys
            else parsed.prompt.unread
        )
    likelihood: Likelihood = "high"
    if not (freed or rules.get("uniqueItems")):
        is_silent = not english.ORDER.search(parsed.prompt.text) and not any(map(_rises, parsed.within(field)))
        likelihood = "low" if not is_silent else "high" if parsed.prompt.is_english else "medium"
    lists_name = field.name if field.key else "each of its lists" if field.pattern else "its rows"
    has = f"{lists_name} in another order"
    yield Variant(has, parsed.edit("reverse", field.pattern), doubt, ORDER_FIX, f"{field.name} order", likelihood)


def _rises(column: Field) -> bool:
    """Return whether a column of a table rises throughout, as the times in a log do."""
    numbers = [float(value) for value in column.values.values()] if column.kind == "number" else []
    return column.pattern[-1] is not None and len(numbers) >= 5 and numbers == sorted(set(numbers))


def _with_other_digits(parsed: Parsed, field: Field) -> Iterator[Variant]:
    stated = demands.precision(parsed, field)
    # A relative tolerance is tightest on the smallest value.
    fractional = {at: Decimal(value) for at, value in field.values.items() if float(value) and not value.is_whole}
    if not fractional or (stated and stated.is_rounding) or parsed.varies(field):
        return
    at = min(fractional, key=lambda each: abs(fractional[each]))
    places = max(-int(value.as_tuple().exponent) for value in fractional.values())
    name = parsed.describe(at)

    def moved(by: Decimal, has: str, doubt: str | None, likelihood: Likelihood) -> Variant:
        return Variant(has, parsed.edit("shift", at, f"{by:f}"), doubt, DIGITS_FIX, "digits", likelihood)

    if stated:
        by = (min(stated.readings(field.values[at])) * Decimal("0.4")).normalize()
        doubt = field_doubt(parsed, field, is_checked=True) if stated.is_certain else "that may be of another value"
        if re.search(r"\b(?:sum|add) (?:up )?to\b|\bround|decimal|digit", parsed.prompt.text):
            doubt = doubt or "the prompt may have another rule for it"
        has = f'{name} moved by {by:.2g}, either way, although the prompt says "{stated.words}"'
        yield moved(by, has, doubt, "high" if stated.is_certain else "low")._replace(
            mirror=parsed.edit("shift", at, f"{-by:f}")
        )
    elif max(len(value.as_tuple().digits) for value in fractional.values()) >= NOISY_DIGITS:
        by = Decimal(1).scaleb(fractional[at].adjusted() - NOISY_DIGITS - 1)
        yield moved(by, f"other last digits at {name}, as another order of adding gives", "it may be exact", "medium")
    elif any(ROUNDS.search(file.data) for file in parsed.prompt.survey.solution):
        doubt = "the reference rounds, and the unrounded value may be nearer"
        for by in (Decimal("0.4").scaleb(-places), Decimal("-0.4").scaleb(-places)):
            has = f"{fractional[at] + by:f} at {name}, which rounds to the reference's {field.values[at]}"
            yield moved(by, has, doubt, "high" if parsed.prompt.is_english else "medium")
    if parsed.form in ("csv", "tsv", "text") and not stated:
        doubt = "the prompt may prescribe the number of digits"
        yield Variant(
            f"a zero after each {field.name}", parsed.edit("decimal", field.pattern, 1), doubt, cause="digits"
        )
