"""Finds the JSON Schema that a task's environment has for an output, and says what it allows."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from gradeproof.documents.codecs.scalars import unwrapped
from gradeproof.documents.file_types import Location, form_of, parse
from gradeproof.model.survey import Found, Survey

MOST_SCHEMAS, MOST_LINKS = 20, 20


class Schema:
    def __init__(self, path: str, document: dict[str, Any]) -> None:
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry, Resource
        from referencing.jsonschema import DRAFT202012

        self.path, self._root = path, document
        self._resolver = Registry[Any]().resolver_with_root(Resource.from_contents(document, DRAFT202012))
        dialect = validators.validator_for(document, Draft202012Validator)
        # A task's own pattern could take for ever to match, and an empty registry fetches no reference.
        no_patterns = validators.extend(dialect, {"pattern": lambda *_: ()})  # type: ignore[no-untyped-call]
        self._validator = no_patterns({k: v for k, v in document.items() if k != "$schema"}, registry=Registry())

    def breach(self, document: Any) -> str | None:
        """Say how a document breaks the schema, or return None if it does not."""
        error = next(self._validator.iter_errors(unwrapped(document)), None)
        return error and f"`{error.validator}` at {error.json_path}"

    def rules(self, at: Location) -> dict[str, Any]:
        """Return the keywords that apply to the value at a location. Those under `anyOf` or `if` are left out."""
        rules = self._merged(self._root)
        for step in at:
            if "const" in rules:
                with suppress(LookupError, TypeError):
                    rules = {"const": rules["const"][step]}
            elif isinstance(step, str):
                rules = self._merged(rules.get("properties", {}).get(step, rules.get("additionalProperties")))
            else:
                rules = self._merged([*rules.get("prefixItems", [])[step:], rules.get("items")][0])
        return rules

    def has_property(self, name: str) -> bool:
        return name in self._names

    @cached_property
    def _names(self) -> set[str]:
        names, pending = set[str](), list[Any]([self._root])
        while pending:
            value = pending.pop()
            if isinstance(value, dict) and isinstance(value.get("properties"), dict):
                names.update(value["properties"])
            pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return names

    def _merged(self, rules: Any, links: int = MOST_LINKS) -> dict[str, Any]:
        """Return a subschema's keywords, with those that it gets through `allOf` and `$ref`."""
        from referencing.exceptions import Unresolvable

        if not isinstance(rules, dict) or not links:
            return {}
        parts = list(rules.get("allOf", ()))
        if isinstance(link := rules.get("$ref"), str):
            with suppress(Unresolvable, TypeError, ValueError):  # The last two come from a pointer into a wrong type.
                parts.append(self._resolver.lookup(link).contents)
        inherited = (self._merged(part, links // len(parts) - 1) for part in parts[:links])
        return {key: value for part in (*inherited, rules) for key, value in part.items()}


def schema_for(document: Any, survey: Survey) -> Schema | None:
    """Return a schema that the agent can read, that the document obeys, and that describes its keys."""
    first = document[0] if isinstance(document, list) and document else document
    if not isinstance(first, dict):
        return None
    for path, found in _schemas(survey):
        with suppress(Exception):  # It may be no valid schema, or refer to one that is not here.
            schema = Schema(path, found)
            described = schema.rules(() if first is document else (0,)).get("properties", {})
            if 2 * len(described.keys() & first.keys()) > len(first) and not schema.breach(document):
                return schema
    return None


def may_be_schema(file: Found) -> bool:
    return not file.blob and ("schema" in file.path.lower() or b'"$schema"' in file.data[:4096])


def _schemas(survey: Survey) -> Iterator[tuple[str, dict[str, Any]]]:
    files = {file.path: file.data for file in (*survey.inputs, *(survey.readable or ())) if may_be_schema(file)}
    for path, data in list(files.items())[:MOST_SCHEMAS]:
        if (form := form_of(path, data)) in ("json", "yaml"):
            document = unwrapped(parse(data, form))
            if isinstance(document, dict):
                yield path, document
