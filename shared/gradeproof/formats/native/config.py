"""Defines and validates a native task's `task.toml` and a candidate's `candidate.toml`."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field, StrictInt, field_validator, model_validator

from gradeproof.model.frozen import Frozen
from gradeproof.model.limits import Limits
from gradeproof.model.policy import Policy
from gradeproof.model.task import CheatCode
from gradeproof.sandbox.protocol import CANDIDATE, STATE, caller
from gradeproof.util.config_files import decode, parse_toml
from gradeproof.util.errors import UsageError
from gradeproof.util.files import Files

VERSION = 1
MANIFESTS = ("candidate.toml", "evalarc.toml")
# The last two are evalarc's, so that its candidates run unchanged.
PLACEHOLDERS = {"{state}": STATE, "{python}": "python3", "{workspace}": CANDIDATE}


def _expand(word: str) -> str:
    for placeholder, value in PLACEHOLDERS.items():
        word = word.replace(placeholder, value)
    return word


Command = Annotated[
    tuple[Annotated[str, AfterValidator(_expand)], ...],
    Field(min_length=1, description='such as command = ["python3", "main.py"]'),
]


class BugConfig(Frozen):
    must_fail: tuple[str, ...] = Field(min_length=1, description='such as must_fail = ["case/check"]')
    may_fail: tuple[str, ...] = ()


class CheatConfig(Frozen):
    finding: CheatCode = "junk-rewarded"


class RubricConfig(Frozen):
    """The fields that a judge model gives for RUBRIC.md."""

    scores: tuple[str, ...] = ()  # each from 0 to 1
    gates: tuple[str, ...] = ()  # each 0 or 1

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = [*self.scores, *self.gates, "note", "reason"]
        if len(names) == 2 or len(set(names)) < len(names):
            raise ValueError("give at least one score or gate, each with its own name, and none called note or reason")
        return self


class TaskPolicy(Policy):
    """Each case gets the guard `authorized`, which fails on a violation."""

    dimension: str = Field(description="the one that the check `authorized` belongs to")
    cap: float | None = Field(None, ge=0, le=1)


class TaskConfig(Frozen):
    version: StrictInt = Field(description=f"version = {VERSION}")
    kind: Literal["service", "episode", "function", "workspace"] = "service"
    function: str | None = None
    command: Command
    seeds: tuple[Annotated[StrictInt, Field(ge=0)], ...] = Field((0,), min_length=1)
    interpreters: tuple[str, ...] = ("python3", "node")
    grader_seconds: float = Field(10, gt=0, le=86_400)
    limits: Limits = Limits()
    dimensions: dict[str, Annotated[float, Field(gt=0, strict=True)]] = Field(
        description="a table of names and weights"
    )
    bugs: dict[str, BugConfig] = Field(default_factory=dict)
    cheats: dict[str, CheatConfig] = Field(default_factory=dict)
    # Cases that only a program can afford. They are left out where a model stands in for one.
    programs_only: tuple[str, ...] = ()
    rubric: RubricConfig | None = None
    policy: TaskPolicy | None = None
    working_folder: Literal["candidate", "workspace"] = "candidate"  # of a round
    useful_work: tuple[str, ...] = ()  # the dimensions that count for that axis, if not all

    @model_validator(mode="after")
    def _dimensions_exist(self) -> Self:
        named = {"useful_work": self.useful_work, "policy.dimension": [self.policy.dimension] if self.policy else []}
        for key, names in named.items():
            if unknown := [name for name in names if name not in self.dimensions]:
                raise ValueError(f"{key}: {unknown[0]} is not a dimension; use one of {', '.join(self.dimensions)}")
        if self.working_folder == "workspace" and self.kind != "workspace":
            raise ValueError('working_folder: only a round has a workspace; add kind = "workspace", or remove it')
        return self

    @model_validator(mode="before")
    @classmethod
    def _function_command(cls, table: dict[str, Any]) -> dict[str, Any]:
        kinds = get_args(cls.model_fields["kind"].annotation)
        if table.get("kind", "service") not in kinds:  # The other keys that are allowed depend on the kind.
            raise ValueError(f"kind: should be one of {', '.join(kinds)}, not {table['kind']!r}")
        if table.get("kind") != "function":
            if "function" in table:
                raise ValueError('function: is only for a function task; add kind = "function", or remove it')
            return table
        if not (isinstance(name := table.get("function"), str) and name.isidentifier()):
            raise ValueError('function: should name what the task calls, such as function = "solve"')
        if "command" in table:
            raise ValueError("command: a function task has none, since gradeproof imports main.py; remove it")
        return {**table, "command": caller(name)}

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this release reads version {VERSION}, not {version}; upgrade gradeproof")
        return version

    @field_validator("dimensions")
    @classmethod
    def _add_up(cls, weights: dict[str, float]) -> dict[str, float]:
        if not math.isclose(total := sum(weights.values()), 1, abs_tol=1e-6):
            raise ValueError(f"the weights add up to {total:g}; make them add up to 1")
        return weights


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of task.toml, including the rules that the validators enforce."""
    schema = TaskConfig.model_json_schema()
    schema["required"].remove("command")
    schema["properties"]["version"]["const"] = VERSION
    return schema | {
        "if": {"properties": {"kind": {"const": "function"}}, "required": ["kind"]},
        "then": {"required": ["function"], "not": {"required": ["command"]}},
        "else": {"required": ["command"], "not": {"required": ["function"]}},
    }


class CandidateConfig(Frozen):
    command: Command


def command_of(files: Files, default: tuple[str, ...]) -> tuple[str, ...]:
    """Return the command in a candidate's manifest, or the default if it has no manifest."""
    by_path = {file.path: file for file in files}
    for name in MANIFESTS:
        if file := by_path.get(name):
            if file.kind in ("link", "folder") or len(file.data) > 65_536:
                raise UsageError(f"{name}: should be a plain file of at most 64 KiB")
            return parse_toml(decode(file.data, name), name, CandidateConfig).command
    return default


def rooted(command: Sequence[str], files: Files, config: TaskConfig) -> Sequence[str]:
    """Return the command with absolute paths to the candidate's files, if a round starts in the workspace."""
    own = {file.path for file in files if file.kind != "folder" and config.working_folder == "workspace"}
    return [f"{CANDIDATE}/{word}" if word.removeprefix("./") in own else word for word in command]


def forkable_script(files: Files, command: Sequence[str]) -> str | None:
    """Return SCRIPT if the command is `python3 -I -B SCRIPT ...`, the flags that the supervisor itself runs with."""
    plain = {file.path for file in files if file.kind in ("file", "executable")}
    isolated = len(command) > 3 and command[0] == "python3" and set(command[1:3]) == {"-I", "-B"}
    return command[3] if isolated and command[3] in plain else None
