"""Reads `gradeproof.toml`, a repository's settings, and fills in the options that the command line left open."""

import functools
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from gradeproof.audit.runs.options import RunOptions
from gradeproof.model.findings import Code
from gradeproof.model.frozen import Frozen
from gradeproof.model.setup import Notice
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import parse_toml, read_text

SETTINGS = "gradeproof.toml"
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Acceptance(Frozen):
    """A maintainer's decision that a finding does not make a task flawed."""

    code: Code
    reason: Text
    task: str = "*"  # this and the next are patterns
    candidate: str = "*"


class Settings(Frozen):
    version: Literal[1] = 1
    accept: tuple[Acceptance, ...] = ()
    shared: tuple[str, ...] = ()  # for `affected`: files, folders or patterns that every task depends on
    # Each of the rest stands for the flag of that name.
    base_images: dict[Text, Text] = Field(default_factory=dict)
    network: Text | None = None
    prefetch: Text | None = None
    reward_key: Text | None = None
    budget: float | None = Field(None, ge=0, strict=True)

    @model_validator(mode="after")
    def _has_one_network(self) -> Self:
        if self.network and self.prefetch:
            raise ValueError("network runs trials online and prefetch offline; keep one")
        return self


def read_settings(path: Path) -> Settings:
    return parse_toml(read_text(path), path, Settings)


class Configured:
    """Gives each task of a run its options: the flags first, then each gradeproof.toml from the task's own upward."""

    def __init__(self, flags: RunOptions) -> None:
        self._flags = flags
        self._read = functools.cache(read_settings)
        self._files = functools.cache(self._files_above)
        self._options = functools.cache(self._merged)
        self._defaults = functools.cache(self._default_flags)

    def for_task(self, ref: TaskRef) -> RunOptions:
        """Return a task's options. Tasks with the same settings files get the same object."""
        return self._options(self._files(ref.source))

    def for_run(self, refs: Sequence[TaskRef]) -> RunOptions:
        """Return the options that all the tasks share, such as the budget."""
        above = Path(os.path.commonpath([ref.source for ref in refs])) if refs else Path.cwd()
        return self._options(self._files(above))

    def without_defaults(self, ref: TaskRef, command: str) -> str:
        """Return a command on a task without the flags whose values it would get anyway, such as from the settings."""
        defaults, words, kept = self._defaults(self._files(ref.source)), shlex.split(command), []
        while words:
            if tuple(words[:2]) in defaults:
                del words[:2]
            else:
                kept.append(words.pop(0))
        return shlex.join(kept)

    def _default_flags(self, files: tuple[Path, ...]) -> set[tuple[str, ...]]:
        # The command has no --config, so it does not read that file.
        words = self._merged(() if self._flags.config else files, RunOptions()).flags()
        sandboxes = ("bwrap", "docker") if self._flags.sandbox == "auto" else ()
        return {*zip(words[::2], words[1::2], strict=True), *(("--sandbox", name) for name in sandboxes)}

    def accepted(self, ref: TaskRef) -> list[Acceptance]:
        """Return the findings that a task's nearest settings file accepts for it."""
        nearest = self._files(ref.source)[:1]
        return [rule for path in nearest for rule in self._read(path).accept if fnmatchcase(ref.name, rule.task)]

    def _files_above(self, folder: Path) -> tuple[Path, ...]:
        if self._flags.config:
            return (Path(self._flags.config),)
        own = (folder / SETTINGS,) if os.path.isfile(folder / SETTINGS) else ()
        return own if folder == folder.parent else own + self._files(folder.parent)

    def _merged(self, files: tuple[Path, ...], flags: RunOptions | None = None) -> RunOptions:
        options = flags or self._flags
        for path in files:
            settings = self._read(path)
            filled: dict[str, Any] = {
                "base_images": {**settings.base_images, **options.base_images},
                "reward_key": options.reward_key or settings.reward_key,
                "budget": settings.budget if options.budget is None else options.budget,
            }
            if (settings.network or settings.prefetch) and not (options.network or options.prefetch):
                # Tasks from elsewhere must not give themselves a network.
                if options.config or Path.cwd().is_relative_to(path.parent):
                    filled |= {"network": settings.network, "prefetch": settings.prefetch}
                else:
                    advice = f"to allow that, run gradeproof in {path.parent}, or give --config {path}"
                    options.progress(Notice(f"{path} asks for a network, and gets none; {advice}"))
            options = replace(options, **filled)
        return options
