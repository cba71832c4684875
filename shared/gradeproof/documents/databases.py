"""Describes a small database, and varies it into others that obey its schema and resemble it. This module is pure."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from random import Random
from typing import Any, NamedTuple

MOST_ROWS = 2000  # of one table. A larger one is not recorded whole.


class Link(NamedTuple):
    """A foreign key, declared or not. Columns are given by their positions."""

    table: str
    column: int
    parent: str
    key: int


class Schema(NamedTuple):
    statements: tuple[str, ...]
    filled: tuple[str, ...]  # the tables that had rows, and so may not be valid without
    keys: tuple[tuple[str, int], ...]  # the columns of the primary keys
    links: tuple[Link, ...]


@dataclass(frozen=True)
class Row:
    """One row of a table. It is no tuple, so that shrinking a witness drops rows and never changes a cell."""

    table: str
    cells: tuple[Any, ...]

    def with_cell(self, column: int, value: Any) -> "Row":
        return Row(self.table, (*self.cells[:column], value, *self.cells[column + 1 :]))


@dataclass(frozen=True)
class Database:
    schema: Schema
    rows: tuple[Row, ...]

    @classmethod
    def of_dump(cls, dump: Any) -> "Database":
        """Build a database from the JSON of its tables. Raise ValueError if a table is too large."""
        tables = dump["tables"]
        if not tables or any(len(each["rows"]) > MOST_ROWS for each in tables.values()):
            raise ValueError("it has no tables, or too many rows")
        schema = Schema(
            (*(each["sql"] for each in tables.values()), *dump["rest"]),
            tuple(name for name, each in tables.items() if each["rows"]),
            tuple((name, each["columns"].index(key)) for name, each in tables.items() for key in each["key"]),
            tuple(dict.fromkeys(_links(tables))),
        )
        return cls(schema, tuple(Row(name, tuple(row)) for name, each in tables.items() for row in each["rows"]))

    def as_lists(self) -> list[Any]:
        return [[row.table, list(row.cells)] for row in self.rows]

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        tables = defaultdict(list)
        for row in self.rows:
            tables[row.table].append(row)
        return dict(tables)

    def column(self, table: str, column: int) -> list[Any]:
        return [row.cells[column] for row in self.tables.get(table, ())]

    def orphans(self) -> set[Row]:
        """Return the rows that refer to one which is not there."""
        keys = {link: {None, *self.column(link.parent, link.key)} for link in self.schema.links}
        return {
            row
            for link, there in keys.items()
            for row in self.tables.get(link.table, ())
            if row.cells[link.column] not in there
        }

    def shown(self) -> str:
        """Return the rows as SQL."""

        def literal(cell: Any) -> str:
            return (
                "NULL" if cell is None else "'" + cell.replace("'", "''") + "'" if isinstance(cell, str) else repr(cell)
            )

        values = {
            name: [f"({', '.join(map(literal, row.cells))})" for row in rows] for name, rows in self.tables.items()
        }
        return " ".join(f"INSERT INTO {name} VALUES {', '.join(rows)};" for name, rows in values.items())


def _links(tables: Any) -> Iterator[Link]:
    """Yield the declared foreign keys, and the columns whose names make them one, as `donor_id` does."""
    for name, table in tables.items():
        declared = {column: (parent, key) for parent, column, key in table["foreign"]}
        for number, column in enumerate(table["columns"]):
            for parent, other in tables.items():
                key = (other["key"] or other["columns"])[0]
                stem = re.sub(r"_?(id|code|no|name)$", "", column.lower())
                if column in declared and declared[column][0].lower() == parent.lower():
                    yield Link(name, number, parent, other["columns"].index(declared[column][1] or key))
                elif column not in declared and parent != name and len(other["key"]) <= 1:
                    is_named = len(stem) > 1 and parent.lower().startswith(stem.removesuffix("y"))
                    keys = {None, *(row[other["columns"].index(key)] for row in other["rows"])}
                    if (is_named or (column == key != "id" and other["key"])) and all(
                        r[number] in keys for r in table["rows"]
                    ):
                        yield Link(name, number, parent, other["columns"].index(key))


def varied(source: Database, constants: Sequence[Any], rng: Random) -> Database:
    """Return a part of a database, in which a few rows may be repeated or have a value on one of the query's limits."""
    share = rng.choice((0.3, 0.6, 0.9, 1)) * min(1, 60 / len(source.rows))
    children = {link.table for link in source.schema.links}
    rows = [row for row in source.rows if rng.random() < share or (row.table not in children and len(source.rows) < 60)]
    for _ in range(rng.choice((0, 1, 2, 4)) if rows else 0):
        at = rng.randrange(len(rows))
        if rng.random() < 0.6:
            rows[at] = _with_other_value(source, rows[at], constants, rng)
        elif rows[at].table in children and (copy := _copy(source, rows, rows[at])):
            rows.append(copy)
    while orphans := Database(source.schema, tuple(rows)).orphans():
        rows = [row for row in rows if row not in orphans]
    return Database(source.schema, tuple(rows))


def _is_key(schema: Schema, table: str, column: int) -> bool:
    ends = (end for link in schema.links for end in ((link.table, link.column), (link.parent, link.key)))
    return (table, column) in (*schema.keys, *ends)


def _shape(value: Any) -> object:
    """Return what values that can take each other's place share: they are numbers, or dates of one form."""
    if isinstance(value, str):
        return re.sub(r"\d", "0", value) if value[:1].isdigit() else None
    return None if value is None else "number"


def _with_other_value(source: Database, row: Row, constants: Sequence[Any], rng: Random) -> Row:
    """Give one cell a constant within its column's range, or another row's value, if the row then looks as valid."""
    column = rng.randrange(len(row.cells))
    if _is_key(source.schema, row.table, column) or not (shape := _shape(old := row.cells[column])):
        return row
    seen = [each for each in source.column(row.table, column) if _shape(each) == shape]
    limits = [type(old)(each) for each in constants if _shape(each) == shape and min(seen) <= each <= max(seen)]
    new = row.with_cell(column, rng.choice(limits if limits and rng.random() < 0.7 else seen))
    for one, other in permutations(range(len(row.cells)), 2):
        for holds in (operator.lt, operator.le):  # such as a start and its end
            pairs = [(each.cells[one], each.cells[other]) for each in (new, *source.tables[row.table])]
            kept = [holds(a, b) for a, b in pairs if _shape(a) == _shape(b) == shape]
            if column in (one, other) and kept and not kept[0] and all(kept[1:]):
                return row
    return new


def _copy(source: Database, rows: Sequence[Row], row: Row) -> Row | None:
    """Return a row again, under a new id. Return None if it has a text that seems to identify it."""
    links = {link.column for link in source.schema.links if link.table == row.table}
    for column in (column for column in range(len(row.cells)) if column not in links):
        values = source.column(row.table, column)
        if (row.table, column) in source.schema.keys and type(row.cells[column]) is int:
            taken = (each.cells[column] for each in (*rows, *source.rows) if each.table == row.table)
            row = row.with_cell(column, max(taken) + 1)
        elif isinstance(row.cells[column], str) and len(set(values)) == len(values):
            return None
    return row
