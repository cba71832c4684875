"""Varies a list of rows, such as requests or orders, by its columns, so that most of the new rows make sense."""

import json
import re
from collections.abc import Iterable
from random import Random
from typing import Any

Cells = dict[Any, Any]
MOST_ROWS = 2000


def json_within(text: str) -> Any:
    """Return the JSON object or array that a string holds, such as a request line, or None."""
    if text.lstrip()[:1] != "{" and not text.lstrip().startswith(('["', "[{")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def cells_of(row: Any) -> Cells:
    """Return a row's values by key or position. A row is a dict, a list, JSON or words; anything else has none."""
    if isinstance(row, str):
        inner = json_within(row)
        row = inner if inner is not None else row.split(" ") if " " in row else None
    return dict(row if isinstance(row, dict) else enumerate(row) if isinstance(row, list | tuple) else ())


def _rebuilt(row: Any, cells: Cells) -> Any:
    if not isinstance(row, str):
        return cells if isinstance(row, dict) else type(row)(cells.values())
    inner = json_within(row)
    return " ".join(map(str, cells.values())) if inner is None else json.dumps(_rebuilt(inner, cells))


class Tables:
    def __init__(self, values: Iterable[Any], rng: Random) -> None:
        """`values` are the recorded inputs, from whose rows new ones may borrow."""
        self._rng = rng
        self._seen: dict[tuple[Any, ...], list[Any]] = {}  # rows, by their keys
        stack = list(values)
        for _ in range(MOST_ROWS):
            if stack and (cells := cells_of(row := stack.pop(0))):
                self._seen.setdefault((type(row), *cells), []).append(row)
                stack += [cell for cell in cells.values() if cells_of(cell)]

    def mixed(self, row: Any, rows: list[Any]) -> Any:
        """Return a row with one value taken from the same column of another row, or from a row of another kind."""
        rng, cells = self._rng, cells_of(row)
        key = rng.choice(list(cells))
        other = cells_of(rng.choice(rows if rng.random() < 0.6 else self._seen.get((type(row), *cells), rows)))
        return (
            _rebuilt(row, cells | {key: other[key]}) if key in other and type(other[key]) is type(cells[key]) else row
        )

    def new_row(self, rows: list[Any]) -> Any:
        """Return a row that is near a mix of these and the recorded ones."""
        rng = self._rng
        row = rng.choice(rows)
        if not (cells := cells_of(row)):
            return row
        row = rng.choice(self._seen.get((type(row), *cells), [row])) if rng.random() < 0.3 else row
        for _ in range(rng.randint(0, 3)):
            row = self.mixed(row, rows)
        cells = cells_of(row)
        for key in cells:
            cells[key] = _nudged(cells[key], rng.choice((-3, -2, -1, 1, 2, 3))) if rng.random() < 0.4 else cells[key]
        return _with_new_id(_rebuilt(row, cells), rows)

    def series(self, row: Any, rows: list[Any], count: int) -> list[Any]:
        """Return copies of a row in which one number counts up or down, such as orders at one price after another."""
        cells, step = cells_of(row), self._rng.choice((1, -1))
        numbers = [key for key, cell in cells.items() if _nudged(cell, 1) != cell] or list(cells)
        key = self._rng.choice(numbers)
        made: list[Any] = []
        for number in range(1, count + 1):
            made.append(_with_new_id(_rebuilt(row, cells | {key: _nudged(cells[key], step * number)}), rows + made))
        return made


def _with_new_id(row: Any, rows: list[Any]) -> Any:
    """Give a row a new value in the first column in which the rows of its kind have no repeat."""
    cells = cells_of(row)
    peers = [each for each in map(cells_of, rows) if each.keys() == cells.keys()]
    for key in cells:
        column = [peer[key] for peer in peers]
        if (new := _unused(column)) is not None and len(set(column)) == len(column):
            return _rebuilt(row, cells | {key: new})
    return row


def _nudged(cell: Any, step: int) -> Any:
    """Move a number a little. One that is positive stays so, since most must be."""
    if isinstance(cell, str) and re.fullmatch(r"[1-9][0-9]{0,8}", cell):
        return str(_nudged(int(cell), step))
    return cell + step if type(cell) in (int, float) and (cell <= 0 or cell + step > 0) else cell


def _unused(column: list[Any]) -> Any:
    """Return the next of a column of ids, such as 1 and 2, or `a7` and `a8`. Return None for another column."""
    if column and all(type(each) is int for each in column):
        return max(column) + 1
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", each) if isinstance(each, str) else None for each in column]
    ids = [(int(each[2]), each[1]) for each in numbered if each]
    return f"{max(ids)[1]}{max(ids)[0] + 1}" if ids and len(ids) == len(column) else None
