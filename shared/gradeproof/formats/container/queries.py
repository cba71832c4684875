"""Compares the mutants of a SQLite query with the reference, on variations of the tests' own databases.

A variation keeps the schema, the foreign keys and each column's range. The prompt may promise more than those, so a
witness is a question.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Any

from gradeproof.documents.databases import Database, Link, Row, Schema, varied
from gradeproof.formats.container.databases import recorded_databases, results_of
from gradeproof.formats.container.mutating import ContainerOracle
from gradeproof.formats.oracle import Input, Refuted
from gradeproof.model.findings import Witness
from gradeproof.model.task import Candidate
from gradeproof.util.errors import UsageError
from gradeproof.util.text import printable, quoted

ROUNDS, DATABASES_A_ROUND, MOST_RECORDED = 3, 100, 60
CLAIM = "On this database, which obeys the schema, its rows differ from the reference's"
CONSTANT = re.compile(r"'([^']*)'|(?<![\w.])(\d+(?:\.\d+)?)")


class QueryOracle(ContainerOracle):
    """The Oracle of a task whose answer is one .sql file. An input is a list of `Row`s, valid by their schema."""

    knows_validity = True

    @property
    def effort(self) -> int:
        return 0  # Only `drawn` can vary a database and keep it valid.

    @cached_property
    def _query(self) -> str:
        return next(iter(self._code.values())).data.decode(errors="replace")

    @cached_property
    def _schemas(self) -> dict[str, Schema]:
        return {}

    @cached_property
    def _databases(self) -> list[Database]:
        return [each for each in recorded_databases(self._task, self._query, self._trial) if each.rows][:MOST_RECORDED]

    def _as_input(self, database: Database) -> Input:
        self._schemas[target := repr(database.schema)] = database.schema
        return Input(self._task.stages[-1].case, list(database.rows), target=target)

    def _database(self, given: Input, step: int = 1) -> Database:
        return Database(self._schemas[given.target], tuple(given.value[::step]))

    @cached_property
    def _recorded(self) -> list[Input]:
        return list(map(self._as_input, self._databases))

    def drawn(self, number: int) -> list[Input]:
        if not self._databases or number > ROUNDS:
            return []
        if number == 0:
            return self._recorded
        rng = Random(number)
        constants = [text or float(digits) for text, digits in CONSTANT.findall(self._query) if text or digits]
        made = (varied(rng.choice(self._databases), constants, rng) for _ in range(DATABASES_A_ROUND))
        return list(map(self._as_input, dict.fromkeys(made)))

    def accepted(self, inputs: Sequence[Input]) -> list[Input]:
        """Return the databases that keep their links, have no empty table, and give one result in any order of rows."""
        whole = [each for each in inputs if _is_whole(self._database(each))]
        both = [self._database(each, step) for each in whole for step in (1, -1)]
        results = iter(results_of(self._container, self._query, both) if both else ())
        for each, rows, again in zip(whole, results, results, strict=True):
            # Where the two differ, the reference breaks a tie by chance.
            if rows is not None and again is not None and self._form(rows) == self._form(again):
                self._expected[each] = rows
        return [each for each in inputs if each in self._expected]

    @cached_property
    def _is_ordered(self) -> bool:
        return bool(re.search(r"(?is)\border\s+by\b[^)]*$", self._query))

    def _form(self, rows: list[Any]) -> Any:
        """Return a result without what may differ between two right ones."""
        rounded = [tuple(float(f"{cell:.6g}") if isinstance(cell, float) else cell for cell in row) for row in rows]
        return rounded if self._is_ordered else Counter(rounded)

    def _wrong_on(self, mutant: Candidate, inputs: Sequence[Input]) -> dict[Input, list[Any]]:
        query = next(iter(self._code_of(mutant).values())).decode(errors="replace")
        results = results_of(self._container, query, list(map(self._database, inputs))) if inputs else []
        pairs = zip(inputs, results, strict=True)
        return {e: rows for e, rows in pairs if rows is not None and self._form(rows) != self._form(self._expected[e])}

    def refute(self, mutant: Candidate, inputs: Sequence[Input]) -> Refuted | None:
        for given, rows in self._wrong_on(mutant, inputs).items():
            shown, expected = self._database(given).shown(), quoted(self._expected[given], 600)
            witness = Witness(
                case=given.case,
                data={"schema": self._schemas[given.target], "rows": self._database(given).as_lists()},
                claim=CLAIM,
                input=printable(shown),
                expected=expected,
                got=quoted(rows, 600),
                paste=printable(f"After {shown} the query must give exactly {expected}"),
            )
            return Refuted(given, witness, doubt="the prompt may allow other rows, or rule this database out")
        return None

    def read(self, witness: Witness) -> Input:
        try:
            statements, filled, keys, links = witness.data["schema"]
            schema = Schema(
                tuple(statements), tuple(filled), tuple(map(tuple, keys)), tuple(Link(*each) for each in links)
            )
            return self._as_input(Database(schema, tuple(Row(t, tuple(cells)) for t, cells in witness.data["rows"])))
        except (TypeError, KeyError, ValueError):
            raise UsageError("that witness is not of a query; give the one that `verify` kept") from None


def _is_whole(database: Database) -> bool:
    return database.tables.keys() >= set(database.schema.filled) and not database.orphans()
