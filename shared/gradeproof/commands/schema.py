"""The `schema` command: makes JSON Schemas from the models that read and write the files."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from gradeproof.audit.runs.settings import Settings
from gradeproof.formats.native.config import json_schema
from gradeproof.model.pins import PinSettings
from gradeproof.model.policy import Policy
from gradeproof.model.reports import Lock
from gradeproof.model.rulings import Rulings
from gradeproof.reports.sections import Report
from gradeproof.util.errors import UsageError


def _results() -> dict[str, Any]:
    """Return the schema of the results. It allows other keys, since a later release may add some."""
    schema = TypeAdapter(Report).json_schema()
    for table in schema["$defs"].values():
        if table.get("additionalProperties") is False:
            del table["additionalProperties"]
    return schema


SCHEMAS: dict[str, tuple[str, Callable[[], dict[str, Any]]]] = {
    "task": ("a native task's task.toml", json_schema),
    "policy": ("a policy of observe", Policy.model_json_schema),
    "settings": ("gradeproof.toml", Settings.model_json_schema),
    "results": ("results.json, and --json of probe, verify, grade, run and observe", _results),
    "lock": ("gradeproof.lock", Lock.model_json_schema),
    "rulings": ("a task's rulings.json", Rulings.model_json_schema),
    "pin": ("a pin's pin.json", PinSettings.model_json_schema),
}


def schema_of(name: str) -> dict[str, Any]:
    if name not in SCHEMAS:
        raise UsageError(f"there is no schema {name!r}; use one of {', '.join(SCHEMAS)}")
    title, make = SCHEMAS[name]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **make(), "title": title}
