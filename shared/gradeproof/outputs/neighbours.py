"""Repeats a change to one row's field in the neighbouring rows, to show whether the grader means to check the field."""

from typing import Any, NamedTuple

from gradeproof.model.survey import FileChange, Output
from gradeproof.outputs import english
from gradeproof.outputs.forms import change_for, value_at
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import NUMBER, Edit


class Neighbours(NamedTuple):
    changes: tuple[FileChange, ...]  # the same change, in each of two other rows
    opposite: FileChange  # the same value, made wrong in the other direction


def neighbours_of(output: Output, change: FileChange, prompt: Prompt) -> Neighbours | None:
    """Return the changes to try, or None unless the value is a field of one of three or more rows that are alike."""
    if not change.edit or change.edit[1] not in ("number", "word"):
        return None
    form, how, at = change.edit
    is_table = form in ("csv", "tsv")
    depth = 0 if is_table else max((n for n, step in enumerate(at) if isinstance(step, int)), default=len(at))
    if depth >= len(at) - 1:
        return None  # The items of a plain list, like the lines of a text, may each mean something else.
    table = value_at(output.data, form, tuple(at[:depth]))
    start = 1 if is_table else 0
    if len(table) - start < 3:
        return None
    row = table[at[depth]]
    others = (-2, start) if at[depth] == -1 else (start + 1, -1)
    field = table[0][at[1]] if is_table and int(at[1]) < len(table[0]) else str(at[-1])
    if _is_singled_out(row, [table[index] for index in others], field, prompt):
        return None
    changes = [change_for(output, Edit(form, how, (*at[:depth], index, *at[depth + 1 :]))) for index in others]
    opposite = change_for(output, Edit(form, "opposite", at))
    return Neighbours(tuple(filter(None, changes)), opposite) if all(changes) and opposite else None


def _is_singled_out(row: Any, others: list[Any], field: str, prompt: Prompt) -> bool:
    """Return whether the prompt may have a rule for this row: by its position, its name, or something odd about it."""
    if prompt.deferred or prompt.waiver(field):
        return True
    if any(english.ORDINAL.search(text) for text in prompt.naming(field)):
        return True
    own = [cell for cell in _cells(row) if not any(cell in _cells(other) for other in others)]
    words = (cell for cell in own if isinstance(cell, str) and not NUMBER.fullmatch(cell))
    is_named = any(prompt.names(word) for word in words)
    is_odd = any(cell in (None, "", [], "0", "0.0") or isinstance(cell, bool) for cell in own)
    return is_named or is_odd or any(len(_cells(other)) != len(_cells(row)) for other in others)


def _cells(row: Any) -> list[Any]:
    return list(row.values()) if isinstance(row, dict) else row if isinstance(row, list) else [row]
