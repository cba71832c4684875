"""Names one reward function: the address that the user writes, and the `reward.toml` that can hold one."""

import ast
import math
import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from gradeproof.documents.hf_cache import rows_path
from gradeproof.model.frozen import Frozen
from gradeproof.model.reward_options import RewardOptions, Trainer
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path

SETTINGS = "reward.toml"
Kind = Literal["function", "reasoning-gym", "inspect", "verifiers"]
DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
FORMS = "FILE.py:FUNCTION, MODULE:FUNCTION, reasoning-gym:NAME, inspect:FILE.py@TASK or verifiers:ID"
PLUS = re.compile(r" \+ (?![^(]*\)(?: \+ |$))")  # between the functions of a sum, and not within arguments
FUNCTION = re.compile(rf"(.+?\.py|{DOTTED}):({DOTTED}(?:[(\[].*)?)", re.DOTALL)


class Subject(NamedTuple):
    """A reward function, and where its code is."""

    kind: Kind
    name: str
    file: Path | None = None
    module: str | None = None  # an installed one, if there is no file
    parts: tuple["Subject", ...] = ()  # of a sum, whose own file is that of the first part with one

    @property
    def address(self) -> str:
        if self.parts:
            return " + ".join(part.address for part in self.parts)
        if self.kind == "function":
            return f"{self.file or self.module}:{self.name}"
        return f"inspect:{self.file}@{self.name}" if self.file else f"{self.kind}:{self.name}"

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(part.file for part in self.parts or [self] if part.file))

    @property
    def task_name(self) -> str:
        return "+".join(part.task_name for part in self.parts) or self.name.replace("/", ".").removesuffix("()")


class Settings(Frozen):
    """A task's reward.toml. Its paths start from its own folder."""

    version: Literal[1] = 1
    function: str | tuple[str, ...] = Field(description=f"{FORMS}. The functions of a list are summed.")
    sum: Literal[True] | None = None  # A list implies it.
    weights: tuple[float, ...] | None = None
    trainer: Trainer | None = None
    score_key: str | None = None
    example_field: str | None = None
    verdict: tuple[str, ...] | None = None
    data: str | None = None
    gold_field: str | None = None
    prompt_field: str | None = None
    reply_template: str | None = None
    rows: int | None = Field(None, ge=1)
    replies: str | None = None
    python: str | None = None
    allow_read: tuple[str, ...] = ()


def parse_address(address: str, base: Path) -> Subject | None:
    """Return the reward function that an address names, or None if it is no address. Files are found from `base`."""
    if len(terms := PLUS.split(address)) > 1:
        return _sum_of(terms, base)
    scheme, _, rest = address.partition(":")
    if scheme == "reasoning-gym" or scheme == "verifiers":
        if not rest:
            raise UsageError(f"{address} names nothing; write it as {scheme}:NAME")
        return Subject("verifiers" if scheme == "verifiers" else "reasoning-gym", rest)
    if scheme == "inspect":
        if not (found := re.fullmatch(r"(?:(.+?\.py)@)?([\w./-]+)(\(.*\))?", rest)) or found[2].endswith(".py"):
            raise UsageError(f"{address} names no task; write it as inspect:FILE.py@TASK or inspect:PACKAGE/TASK")
        _require_literals(f"task{found[3] or ''}", address)
        return Subject("inspect", found[2] + (found[3] or ""), _existing(base, found[1]) if found[1] else None)
    if not (found := FUNCTION.fullmatch(address)):
        return None
    where, name = found.groups()
    _require_literals(name, address)
    if where.endswith(".py"):
        return Subject("function", name, _existing(base, where))
    stem = where.replace(".", "/")
    local = next((path for path in (base / f"{stem}.py", base / stem / "__init__.py") if path.is_file()), None)
    return Subject("function", name, real_path(local)) if local else Subject("function", name, module=where)


def _sum_of(terms: list[str], base: Path) -> Subject | None:
    parts = [part for term in terms if (part := parse_address(term, base)) and part.kind == "function"]
    if len(parts) < len(terms):
        raise UsageError(f"{' + '.join(terms)}: only functions can be summed; write each as FILE.py:FUNCTION")
    file = next((part.file for part in parts if part.file), None)
    return Subject("function", "+".join(part.name for part in parts), file, parts[0].module, tuple(parts))


def _require_literals(name: str, address: str) -> None:
    """Raise UsageError unless a name has only attributes, and keys and arguments that are literals."""
    try:
        node = ast.parse(name, mode="eval").body
        while not isinstance(node, ast.Name):
            match node:
                case ast.Call(func=inner, args=given, keywords=named) if all(keyword.arg for keyword in named):
                    list(map(ast.literal_eval, [*given, *(keyword.value for keyword in named)]))
                case ast.Subscript(value=inner, slice=key):
                    ast.literal_eval(key)
                case ast.Attribute(value=inner):
                    pass
                case _:
                    raise ValueError
            node = inner
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise UsageError(f"{address}: its arguments must be literals, as in FACTORY(limit=3, name='a')") from None


def weights_of(subject: Subject, options: RewardOptions) -> list[float] | None:
    """Return the weight of each part of a sum, or None if it is no sum."""
    if options.weights is None:
        return [1.0] * len(subject.parts) or None
    if not subject.parts:
        raise UsageError("--weights is for a sum; name several functions, and give --sum")
    try:
        weights = list(map(float, options.weights.split(",")))
    except ValueError:
        weights = []
    if len(weights) != len(subject.parts) or not all(map(math.isfinite, weights)) or not any(weights):
        raise UsageError(
            f"weights {options.weights}: give one number for each of the {len(subject.parts)} functions, not all 0"
        )
    return weights


def _existing(base: Path, file: str) -> Path:
    if not os.path.isfile(path := base / file):
        raise UsageError(f"{path}: is not a file; check its path")
    return real_path(path)


def subject_of(ref: TaskRef) -> tuple[Subject, RewardOptions]:
    """Return a task's function and options. In a task's folder, a flag overrides the key of reward.toml."""
    if ref.address:
        subject = parse_address(ref.address, Path("/nonexistent"))
        assert subject is not None
        return subject, ref.options
    path = ref.source / SETTINGS
    settings = parse_toml(read_text(path), path, Settings)
    address = settings.function if isinstance(settings.function, str) else " + ".join(settings.function)
    subject = parse_address(address, ref.source)
    if not subject or (subject.kind == "reasoning-gym" and set(subject.name) & set("*?[")):
        raise UsageError(f"{path}: function: {address!r} does not name one function; write {FORMS}")
    own = settings.model_dump(exclude={"version", "function", "sum"})
    own |= {key: rows_path(own[key], ref.source) for key in ("data", "replies") if own[key]}
    own["weights"] = settings.weights and ",".join(map(str, settings.weights))
    own["allow_read"] = tuple(real_path(ref.source / path) for path in settings.allow_read)
    if settings.python and ("/" in settings.python or (ref.source / settings.python).is_dir()):
        own["python"] = os.path.abspath(ref.source / settings.python)
    given = {key: value for key, value in ref.options._asdict().items() if value is not None}
    return subject, RewardOptions(**own | given)
