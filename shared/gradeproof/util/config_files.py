"""Reads a task's text, TOML and YAML files. Each error names the file, the key and the fix."""

import difflib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import tomli
from pydantic import BaseModel, ValidationError

from gradeproof.util.errors import UsageError
from gradeproof.util.text import parse_reply

if TYPE_CHECKING:
    from yaml import SafeLoader

Model = TypeVar("Model", bound=BaseModel)
MAX_TEXT_BYTES = 4 << 20
MAX_ALIASES = 24  # Each YAML alias can double the size of a document.
# Pydantic speaks of Python's types, and the reader wrote TOML.
TOML_TYPES = {"tuple_type": "an array", "dict_type": "a table", "model_type": "a table"}


def inside(task: Path, name: str) -> Path:
    """Return `task / name`, or raise UsageError if that path leads out of the task's folder."""
    path = task / name
    try:
        within = path.resolve().is_relative_to(task)
    except (OSError, RuntimeError, ValueError):
        within = False
    if not within:
        raise UsageError(f"{path}: is a link or a path that leads out of the task; put a copy there")
    return path


def read_text(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"{path}: is missing; add it")
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UsageError(f"{path}: is larger than {MAX_TEXT_BYTES >> 20} MiB; shorten it")
        return decode(path.read_bytes(), path)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror})") from None


def decode(data: bytes, source: object) -> str:
    """Decode UTF-8 with an optional BOM, and turn CRLF into LF. `source` names the file in the error."""
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{source}: line {line} is not UTF-8; save the file as UTF-8") from None


def parse_toml(text: str, source: object, model: type[Model]) -> Model:
    try:
        table = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source}: is not valid TOML; fix this: {error}") from None
    return validated(table, source, model)


def read_json(path: Path, advice: str) -> Any:
    """Read a stored JSON file of version 1. A repeated key is an error, since one of its values would be lost."""
    try:
        document = parse_reply(read_text(path).encode())
    except ValueError as error:
        raise UsageError(f"{path}: is not JSON ({error}); {advice}") from None
    if isinstance(document, dict) and type(version := document.get("version")) is int and version > 1:
        raise UsageError(f"{path}: has version {version}; upgrade gradeproof to read it")
    return document


def read_yaml(path: Path, loader: "type[SafeLoader] | None" = None) -> Any:
    import yaml

    text = read_text(path)
    with suppress(ValueError, RecursionError):
        return json.loads(text)  # JSON may be indented with tabs, which the YAML parser refuses.
    try:
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > MAX_ALIASES:
            raise UsageError(f"{path}: has more than {MAX_ALIASES} aliases; write their values out")
        return yaml.load(text, loader or yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: is not valid YAML; fix this: {' '.join(str(error).split())}") from None


def validated(table: Any, source: object, model: type[Model]) -> Model:
    """Validate parsed data against a pydantic model. Raises UsageError with one line for each problem."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A bad item also leaves its array too short, which is not worth a line.
        parents = {detail["loc"][:-1] for detail in error.errors()}
        details = [each for each in error.errors() if each["type"] != "too_short" or each["loc"] not in parents]
        raise UsageError("\n".join(f"{source}: {_problem(detail, model)}" for detail in details)) from None


def _problem(detail: Mapping[str, Any], model: type[BaseModel]) -> str:
    """Describe one validation error as "key: what is wrong; the fix"."""
    location = detail["loc"]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if detail["type"] == "missing":
        field = _table_at(model, location[:-1]).model_fields.get(str(location[-1]))
        return f"{key}: is missing; add it" + (f" ({field.description})" if field and field.description else "")
    if detail["type"] == "extra_forbidden":
        known = list(_table_at(model, location[:-1]).model_fields)
        close = difflib.get_close_matches(str(location[-1]), known, 1)
        return f"{key}: is not a known key; " + (f"did you mean {close[0]}?" if close else f"use {', '.join(known)}")
    if detail["type"] == "value_error":
        return f"{key}: {detail['ctx']['error']}".removeprefix(": ")
    if detail["type"] == "too_short":
        return f"{key}: is empty; give at least one item"
    wanted = f"should be {TOML_TYPES[detail['type']]}" if detail["type"] in TOML_TYPES else detail["msg"]
    return f"{key}: {wanted.removeprefix('Input ')}, not {detail['input']!r:.80}"


def _table_at(model: type[BaseModel], location: Sequence[str | int]) -> type[BaseModel]:
    """Return the nested model that validates the table at `location`."""
    current: Any = model
    for part in location:
        fields = getattr(current, "model_fields", None)
        current = fields[part].annotation if fields else next(iter(get_args(current)[-1:]), None)
    return next((table for table in (current, *get_args(current)) if hasattr(table, "model_fields")), BaseModel)
