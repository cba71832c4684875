"""Names one reward function: the address that the user writes, and the `reward.toml` that can hold one."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from gradeproof.model.frozen import Frozen
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path

SETTINGS = "reward.toml"
Kind = Literal["function", "reasoning-gym", "inspect", "verifiers"]
DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
FORMS = "FILE.py:FUNCTION, MODULE:FUNCTION, reasoning-gym:NAME, inspect:FILE.py@TASK or verifiers:ID"


class Subject(NamedTuple):
    """A reward function, and where its code is."""

    kind: Kind
    name: str
    file: Path | None = None
    module: str | None = None  # an installed one, if there is no file

    @property
    def address(self) -> str:
        if self.kind == "function":
            return f"{self.file or self.module}:{self.name}"
        return f"inspect:{self.file}@{self.name}" if self.file else f"{self.kind}:{self.name}"


class Settings(Frozen):
    """A task's reward.toml. Its paths start from its own folder."""

    version: Literal[1] = 1
    function: str = Field(description=FORMS)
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
    scheme, _, rest = address.partition(":")
    if scheme == "reasoning-gym" or scheme == "verifiers":
        if not rest:
            raise UsageError(f"{address} names nothing; write it as {scheme}:NAME")
        return Subject("verifiers" if scheme == "verifiers" else "reasoning-gym", rest)
    if scheme == "inspect":
        file, at, name = rest.rpartition("@")
        if not (at and file and name):
            raise UsageError(f"{address} names no task; write it as inspect:FILE.py@TASK")
        return Subject("inspect", name, _existing(base, file))
    where, colon, name = address.rpartition(":")
    if not (colon and re.fullmatch(DOTTED, name)):
        return None
    if where.endswith(".py"):
        return Subject("function", name, _existing(base, where))
    if not re.fullmatch(DOTTED, where):
        return None
    stem = where.replace(".", "/")
    local = next((path for path in (base / f"{stem}.py", base / stem / "__init__.py") if path.is_file()), None)
    return Subject("function", name, real_path(local)) if local else Subject("function", name, module=where)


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
    if not (subject := parse_address(settings.function, ref.source)) or set(subject.name) & set("*?["):
        raise UsageError(f"{path}: function: {settings.function!r} does not name one function; write {FORMS}")
    own = settings.model_dump(exclude={"version", "function"})
    own |= {key: real_path(ref.source / own[key]) for key in ("data", "replies") if own[key]}
    own["allow_read"] = tuple(real_path(ref.source / path) for path in settings.allow_read)
    if settings.python and ("/" in settings.python or (ref.source / settings.python).is_dir()):
        own["python"] = os.path.abspath(ref.source / settings.python)
    given = {key: value for key, value in ref.options._asdict().items() if value is not None}
    return subject, RewardOptions(**own | given)
