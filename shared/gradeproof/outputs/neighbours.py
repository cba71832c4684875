"""Tells whether a row that the grader skips is like the rows that it checks, so that the skip needs no prompt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from gradeproof.outputs import english
from gradeproof.outputs.fields import Field
from gradeproof.outputs.forms import Location, form_of, locations, parse, value_at
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.prompt import MOST_FILES
from gradeproof.outputs.rewriting import NUMBER, TOKEN, WORD, typed


def is_like_neighbours(parsed: Parsed, field: Field, skipped: Location, checked: Sequence[Location]) -> bool:
    """Return whether two other rows are checked, and the prompt can have no rule for this one alone.

    Such a rule could go by the row's position, by its name, or by something odd about it, here or in the inputs.
    """
    prompt, depth = parsed.prompt, max(n for n, step in enumerate(field.pattern) if step is None) + 1
    row, *others = (_cells(parsed.document, at[:depth]) for at in (skipped, *checked))
    # The items of a plain list may each mean something else.
    if len(others) < 2 or len(row) < 2 or any(len(other) != len(row) for other in others):
        return False
    subject = field.key or parsed.path.rpartition("/")[2]
    if prompt.deferred or prompt.waiver(subject) or english.UNGRADED.search(prompt.text) or parsed.varies(field):
        return False
    if english.CONSTRAINT.search(prompt.text) or any(english.ORDINAL.search(text) for text in prompt.naming(subject)):
        return False
    if any(english.FREE_VALUE.search(text) for text in prompt.naming(subject)) or _may_be_a_label(
        parsed, field, skipped, checked
    ):
        return False
    own = [cell for cell in row if not any(cell in other for other in others)]
    theirs = list(_in_inputs(parsed, [cell for other in others for cell in other if cell not in row]))
    own += [cell for cell in _in_inputs(parsed, own) if cell not in theirs]
    is_named = any(prompt.names(cell) for cell in own if _is_word(cell))
    return not is_named and not any(cell in (None, "", [], "0", "0.0") or isinstance(cell, bool) for cell in own)


def _may_be_a_label(parsed: Parsed, field: Field, skipped: Location, checked: Sequence[Location]) -> bool:
    """Return whether the value may be the writer's own choice: a made-up string, or the name of a group of one."""
    value, counts = field.values[skipped], Counter(field.values.values())
    if field.kind == "text" and WORD.search(value) and not parsed.prompt.supplies(value):
        return True
    return counts[value] == 1 and all(counts[field.values[at]] > 1 for at in checked)


def _cells(document: Any, at: Location) -> list[Any]:
    """Return a row's values, and its key if it is in a dict."""
    row, key = value_at(document, at), [at[-1]] if isinstance(at[-1], str) else []
    if isinstance(row, dict | list):
        return [*key, *(row.values() if isinstance(row, dict) else row)]
    return [*key, row] if key or type(row) is not str else list(map(typed, TOKEN.findall(row)))


def _is_word(cell: Any) -> bool:
    return isinstance(cell, str) and not NUMBER.fullmatch(cell)


def _in_inputs(parsed: Parsed, cells: list[Any]) -> Iterator[Any]:
    """Yield the values of the input rows that share a word with these cells."""
    words = set(filter(_is_word, cells))
    for given in parsed.prompt.survey.inputs[:MOST_FILES] if words else ():
        form = form_of(given.path, given.data)
        for _, table in locations(parse(given.data, form)) if form else ():
            for row in table if isinstance(table, list) else ():
                if isinstance(row, dict) and any(_is_word(cell) and cell in words for cell in row.values()):
                    yield from row.values()
