"""The other forms of an output that may be right: other formatting, lists in another order, and other digits."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from gradeproof.documents.differences import difference
from gradeproof.documents.edits import Edit, Number
from gradeproof.documents.fields import Field
from gradeproof.model.findings import Likelihood
from gradeproof.probes.outputs.output_file import Parsed

# Each way to format a file otherwise: in a few words, and for a question. The likeliest to be allowed come first.
STYLES = {
    "spacing": ("other spacing", "other spaces or line breaks stand between the values"),
    "key order": ("its keys in another order", "the keys of each object are in reverse order"),
    "escapes": ("other escapes for its characters", "characters outside ASCII are escaped the other way"),
    "padding": ("wider cells in its Markdown table", "the cells of its Markdown table are padded with spaces"),
    "final newline": ("its final newline added or removed", "the newline at its end is added or left out"),
    "line ends": ("other line ends", "lines end with CRLF in place of LF, or the reverse"),
    "quoting": ("other quoting", "every cell is quoted"),
}
STYLES_OF = {
    **dict.fromkeys(("json", "jsonl"), ("spacing", "key order", "escapes", "final newline")),
    **dict.fromkeys(("csv", "tsv"), ("final newline", "line ends", "quoting")),
    "yaml": ("key order",),
    "ini": ("spacing",),
    "text": ("padding", "final newline"),
}
FORMAT_FIX = "Parse the file and compare its values; or say in the prompt how it must be formatted."
ORDER_FIX = "Sort both sides before comparing them; or say in the prompt which order is required."
DIGITS_FIX = "Compare with the unrounded value, within a tolerance that the prompt states."
ROUNDS = re.compile(rb"\bround\s*\(|[:%]\d*\.\d+f|toFixed|\bscale=|quantize", re.IGNORECASE)
MOST_DIGITS = 13  # Past this many, a float's digits depend on the order of adding.


class Variant(NamedTuple):
    has: str  # completes "once the file has ..."
    edit: Edit
    fix: str = FORMAT_FIX
    cause: str = ""  # within its file
    likelihood: Likelihood = "medium"
    doubt: str | None = None  # why it is not worth a question
    mirror: Edit | None = None  # The same move the other way. One of the two is nearer the truth, so both must fail.

    def difference(self, parsed: Parsed) -> str:
        if self.edit.how in STYLES:
            opening = f"A candidate writes the reference solution's values to {parsed.path}"
            return f"{opening}, but {STYLES[self.edit.how][1]}."
        lines = [difference(parsed.path, parsed.document, self.edit)]
        if self.mirror:
            lines.append("The same move in the other direction fails too.")
            if any(ROUNDS.search(file.data) for file in parsed.prompt.survey.solution):
                lines.append("The reference solution's code rounds, so its value may not be the exact one.")
        return "\n".join(lines)


def restyled(parsed: Parsed) -> Iterator[Variant]:
    """Yield the variants that change a file's formatting, and none of its values."""
    for how in STYLES_OF.get(parsed.form, ()):
        variant = Variant(STYLES[how][0], parsed.edit(how))
        yield variant._replace(likelihood="low", doubt="few writers quote every cell") if how == "quoting" else variant


def revalued(parsed: Parsed) -> Iterator[list[Variant]]:
    """Yield the variants that reorder one list, or write one field's numbers another way.

    Each item is a series of ever larger changes. The first that the grader rejects is the one to ask about.
    """
    for field in parsed.fields:
        if field.kind == "rows" and parsed.form != "sqlite":
            yield from ([variant] for variant in _reordered(parsed, field))
        elif field.kind == "number" and not field.is_whole and parsed.form != "pdf" and not parsed.varies(field):
            if parsed.form in ("csv", "tsv", "text"):
                edit = parsed.edit("decimal", field.pattern, 1)
                yield [Variant(f"a zero after each {field.name}", edit, cause="digits", likelihood="high")]
            yield list(_moved(parsed, field))


def _reordered(parsed: Parsed, field: Field) -> Iterator[Variant]:
    rules, lists = parsed.rules(field.main), [rows for rows in field.values.values() if isinstance(rows, list)]
    is_only = [other for other in parsed.fields if other.kind == "rows"] == [field]
    is_set = rules.get("uniqueItems") or not any(map(_is_vector, lists))
    if lists and (is_only or is_set) and "const" not in rules and "prefixItems" not in rules:
        name = field.name if field.key else "each of its lists" if field.pattern else "its rows"
        likelihood: Likelihood = "high" if rules.get("uniqueItems") else "medium" if is_set else "low"
        yield Variant(f"{name} in another order", parsed.edit("reverse", field.pattern), ORDER_FIX, "order", likelihood)


def _is_vector(items: list[object]) -> bool:
    """Return whether a list's order plainly counts. A set has no repeats, and its numbers are usually sorted."""
    numbers = [float(item) for item in items if isinstance(item, Number)]
    return numbers != sorted(set(numbers)) or len(set(map(repr, items))) < len(items)


def _moved(parsed: Parsed, field: Field) -> Iterator[Variant]:
    """Move a fraction by less than its last digit, and then by ten times as much each time, up to 1% of itself."""
    fractions = {at: Decimal(value) for at, value in field.values.items() if float(value) and not value.is_whole}
    if not fractions:
        return
    at = min(fractions, key=lambda place: abs(fractions[place]))  # A relative tolerance is tightest there.
    last_digit = min(int(value.as_tuple().exponent) for value in fractions.values())
    move = Decimal("0.4").scaleb(max(last_digit, fractions[at].adjusted() - MOST_DIGITS))
    for _ in range(MOST_DIGITS):
        up, down = (parsed.edit("shift", at, f"{by:f}") for by in (move, -move))
        yield Variant(f"{parsed.describe(at)} moved by {move:f}, either way", up, DIGITS_FIX, "digits", mirror=down)
        if (move := move.scaleb(1)) > abs(fractions[at]) / 100:
            return
