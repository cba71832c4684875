"""Tells how a run was made, and shortens its commands so that they work in another copy of that folder."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gradeproof.model.findings import Place
from gradeproof.model.task import Environment

RUN_FILE = "run.json"


class Origin(NamedTuple):
    """What a run's run.json says. Whatever that lacks is empty."""

    command: tuple[str, ...] = ()
    started: str = ""
    version: str = ""
    folder: str = ""  # the working folder
    id: str = ""

    @property
    def command_line(self) -> str:
        """The command, with paths from the working folder. A run that a program made shows that program."""
        program, *words = self.command or ("",)
        is_ours = Path(program).name == "gradeproof" or program.endswith("gradeproof/__main__.py")
        return " ".join(["gradeproof" if is_ours else Path(program).name, *map(self.word, words)]).strip()

    @property
    def date(self) -> str:
        return f"{self.started[:16].replace('T', ' ')} UTC" if self.started else ""

    def word(self, word: str) -> str:
        """Quote a word of a command. A path is given from the working folder, or from ~ if it is outside that."""
        scheme, slash, rest = word.partition("/")
        if not (self.folder and slash and (not scheme or scheme.endswith((":", "=")))) or rest.startswith("/"):
            return shlex.quote(word)
        path = Path(f"/{rest}")
        if not scheme and not path.is_relative_to(self.folder) and path.is_relative_to(home := Path.home()):
            return f"~/{shlex.quote(str(path.relative_to(home)))}"
        if os.path.commonpath([path, self.folder]) == "/" != self.folder:
            return shlex.quote(word)
        relative = os.path.relpath(path, self.folder)
        return shlex.quote(scheme + (f"./{relative}" if relative.startswith("-") else relative))

    def place(self, place: Place | None) -> str:
        return self.word(place.path) + (f":{place.line}" if place.line else "") if place else ""

    def shortened(self, command: str, environment: Environment | None, *, here: bool = False) -> str:
        """Return a finding's command with relative paths, and without the flags that do not change its result.

        It starts with `gradeproof` or, if it is to be pasted `here`, with whatever runs this installation.
        """
        words = shlex.split(command)
        start = 3 if words[1:2] == ["-m"] else 1
        used = [pair for image in (environment.images if environment else ()) for pair in image.substituted.items()]
        kept, rest = [], iter(words[start:])
        for word in rest:
            if word == "--base-image":
                value = next(rest, "")
                given, _, stand_in = value.partition("=")
                kept += [word, value] if any(new == stand_in and _may_name(given, old) for old, new in used) else []
            elif word != "--no-cache":
                kept.append(word)
        return " ".join(map(self.word, [*(words[:start] if here else ["gradeproof"]), *kept]))


def _may_name(given: str, image: str) -> bool:
    ours, theirs = (name.partition("@")[0].rpartition("/")[2].removesuffix(":latest") for name in (given, image))
    return ours == theirs or ("@" in given and ours.partition(":")[0] == theirs.partition(":")[0])


def origin_of(run: Path) -> Origin:
    with suppress(OSError, ValueError, TypeError, KeyError):
        document = json.loads((run / RUN_FILE).read_bytes())
        texts = (str(document.get(key) or "") for key in ("started", "gradeproof", "folder", "id"))
        return Origin(tuple(map(str, document["command"])), *texts)
    return Origin()
