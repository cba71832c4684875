"""An output with everything that the operators need to know about it: its document, its fields and its schema."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from gradeproof.code.languages import is_script
from gradeproof.documents.dependents import DIGEST_LIKE, Dependents
from gradeproof.documents.digests import holds_digest
from gradeproof.documents.edits import WORD, Edit, Step, apply
from gradeproof.documents.fields import Field, describe, fields_of
from gradeproof.documents.file_types import Location, form_of, parse, value_at
from gradeproof.documents.schemas import Schema, may_be_schema, schema_for
from gradeproof.model.survey import Output
from gradeproof.probes.outputs.rivals import Rivals
from gradeproof.probes.prompt import MOST_FILES, Prompt

MOST_NAMES = 12  # A dict with more keys that the prompt does not name is indexed by data.
TYPED = ("json", "jsonl", "yaml", "toml")  # the types of file that can hold any value in any place


class Parsed:
    def __init__(self, output: Output, prompt: Prompt, rivals: Rivals, again: bytes | None = None) -> None:
        """`again` is what the file held after a second run of the reference."""
        self.output, self.prompt, self.rivals = output, prompt, rivals
        self.path = output.path
        # Changes that are still in a database's log would hide ours.
        has_log = any(each.path == f"{self.path}-wal" and each.data for each in prompt.survey.outputs)
        self.form = "" if has_log else form_of(output.path, output.data) or ""
        self.document: Any = parse(output.data, self.form) if self.form else ...
        scripts = {other.path for other in prompt.survey.outputs if is_script(other.path, other.data)}
        self.dependents = Dependents(output, prompt.survey, scripts)
        self._again = again
        self._breaches: dict[str, str | None] = {}

    @cached_property
    def schema(self) -> Schema | None:
        return schema_for(self.document, self.prompt.survey) if self.form in TYPED else None

    def rules(self, at: Location) -> dict[str, Any]:
        return self.schema.rules(at) if self.schema else {}

    @cached_property
    def fields(self) -> list[Field]:
        """The fields that the reference wrote, without the values that were there before and digests of its files."""
        if not self.form:
            return []
        earlier = parse(self.output.earlier, self.form)
        fields = []
        for field in fields_of(self.document, self.form, self._is_data, self.rivals.knows):
            own = {at: value for at, value in field.values.items() if value != value_at(earlier, at)}
            if own and not (field.kind == "text" and self._is_digest(next(iter(own.values())))):
                fields.append(replace(field, values=own))
        return fields

    def within(self, holder: Field) -> list[Field]:
        """Return the scalar fields of a record, or of each of some rows."""
        start = (*holder.pattern, None) if holder.kind == "rows" else holder.pattern
        inside = (field for field in self.fields if field.is_scalar and field.pattern[: len(start)] == start)
        return [field for field in inside if None not in field.pattern[len(start) :]]

    def varies(self, field: Field) -> bool:
        """Return whether a second run of the reference wrote something else in a field."""
        if self._again in (None, self.output.data):
            return False
        again = parse(self._again, self.form)
        if field.is_scalar:
            return any(value_at(again, at) != value for at, value in field.values.items())
        other = value_at(again, field.main)
        return not isinstance(other, list | dict) or len(other) != len(field.values[field.main])

    @property
    def is_named(self) -> bool:
        """Whether the task plainly asks for this file: the prompt has its name, or it has a schema."""
        return self.prompt.names_file(self.path) or bool(self.schema)

    def is_extra(self, field: Field) -> bool:
        """Return whether a field looks like the reference's own addition, beside those that the prompt names."""
        if field.is_scalar and len(field.values) == 1 and self.varies(field):
            return True
        unnamed = [key for key in field.keys if not self.prompt.names(key)]
        if not unnamed or self.rules(field.main):
            return False
        if self.form in ("pdf", "xlsx", "sqlite"):  # The input names these fields, or the prompt in its own words.
            is_text = field.kind == "text" and len(field.values) == 1
            return is_text and not self.prompt.supplies(field.values[field.main])
        depth = field.pattern.index(unnamed[0])
        beside = (other.pattern[depth:] for other in self.fields if other.pattern[:depth] == field.pattern[:depth])
        return any(rest and isinstance(rest[0], str) and self.prompt.names(rest[0]) for rest in beside)

    def breach(self, edit: Edit | None) -> str | None:
        """Say how an edit breaks the output's schema, if it has one."""
        if not (self.schema and edit):
            return None
        if (key := repr(edit)) not in self._breaches:
            breach = self.schema.breach(apply(self.document, *edit[1:]))
            self._breaches[key] = breach and f"{breach} in {self.schema.path}"
        return self._breaches[key]

    def edit(self, how: str, at: Sequence[Step] = (), value: Any = None) -> Edit:
        return Edit(self.form, how, tuple(at), value)

    def describe(self, at: Location) -> str:
        return describe(self.form, at)

    def _is_data(self, keys: Sequence[Any]) -> bool:
        """Return whether a dict's keys are data, such as the names of customers, and not the names of fields."""
        names = list(map(str, keys[: 2 * MOST_NAMES]))
        named = [name for name in names if self.prompt.names(name) and WORD.search(name)]
        if 2 * len(named) > len(names) or (len(keys) <= MOST_NAMES and not all(map(self.rivals.knows, named))):
            return False
        if self.schema and any(self.schema.has_property(name) for name in names):
            return False
        if len(keys) > MOST_NAMES or len({re.sub(r"\d+", "0", name) for name in names}) == 1:
            return True
        inputs = [each.data for each in self.prompt.survey.inputs if not may_be_schema(each)]
        words = (re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(name.encode(errors="replace"))) for name in names)
        return 5 * sum(any(map(word.search, inputs)) for word in words) >= 4 * len(names)

    def _is_digest(self, text: str) -> bool:
        data = text.encode(errors="replace")
        others = (each for each in self.prompt.survey.outputs[:MOST_FILES] if each.path != self.path)
        return bool(DIGEST_LIKE.search(data)) and any(holds_digest(data, each.data) for each in others)
