"""Finds the line of a task that each finding is about. A place guides the reader, and is no evidence."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gradeproof.audit.shared_faults import OF_THE_SCRIPT
from gradeproof.code.languages import language_of
from gradeproof.model.findings import Finding, Place
from gradeproof.model.pins import PINS
from gradeproof.model.results import TaskResult
from gradeproof.model.task import Facts, TaskRef
from gradeproof.util.files import LEFT_OUT, head_of, walk
from gradeproof.util.text import has_word

OTHER_CANDIDATES = ("bugs", "alternatives", "cheats", "starter")
MOST_FILES = 200
HEADER = re.compile(r"@@ (.+?)(?::(\d+))? @@")
FAILED_TEST = re.compile(r"(?m)^(?:FAILED|ERROR) \S*::(\w+)")
FIELD = re.compile(r"(?m)^(?:\S*\.)?([A-Za-z_]\w+): .* was changed to ")
PATH = re.compile(r"(?<![\w.])(?:/[\w.+@-]*\w)+")


def with_places(result: TaskResult, ref: TaskRef, facts: Facts) -> TaskResult:
    finder = _Finder(ref, facts)
    findings = (finding.model_copy(update={"place": finder.place_of(finding)}) for finding in result.findings)
    return result.model_copy(update={"findings": tuple(findings)})


class _Finder:
    def __init__(self, ref: TaskRef, facts: Facts) -> None:
        self._ref, self._facts = ref, facts

    def place_of(self, finding: Finding) -> Place | None:
        source = self._ref.source
        if source.is_file() and source.suffix != ".py":
            return Place(path=str(source), line=self._row)
        return self._changed_line(finding.diff or "") or self._in_grader(finding)

    @cached_property
    def _row(self) -> int | None:
        """The line of the task in a file of tasks, unless that is compressed."""
        name = json.dumps(self._ref.id).encode()
        with suppress(OSError), self._ref.source.open("rb") as file:
            return next((number for number, line in enumerate(file, 1) if name in line), None)
        return None

    @cached_property
    def _code(self) -> dict[Path, list[str]]:
        """The lines of each of the task's files of code, the largest first."""
        source, paths = self._ref.source, list[Path]()
        with suppress(OSError):
            paths = [source] if source.is_file() else [source / name for name in walk(source, {*LEFT_OUT, PINS})]
        code = [path for path in sorted(paths) if language_of(path.name, b"") and not path.is_symlink()]
        texts = {path: head_of(path) for path in sorted(code, key=lambda path: len(path.parts))[:MOST_FILES]}
        largest_first = sorted(texts, key=lambda path: -len(texts[path]))
        return {path: texts[path].decode(errors="replace").split("\n") for path in largest_first}

    def _files(self, *, of_grader: bool) -> list[Path]:
        if (source := self._ref.source) in self._code:
            return [source] if of_grader else []
        names = {path: path.relative_to(source) for path in self._code}
        own = [path for path, name in names.items() if name.parts[0] not in OTHER_CANDIDATES]
        # A reward function's folder has no solution, and marks no file as the grader's.
        graders = [path for path in own if self._facts.is_grader_file(names[path].as_posix())] or own
        return graders if of_grader else [path for path in own if path not in graders]

    def _lines(self, files: Iterable[Path]) -> Iterator[tuple[Path, int, str]]:
        return ((path, number, line) for path in files for number, line in enumerate(self._code[path], 1))

    def _changed_line(self, diff: str) -> Place | None:
        """Find the first line that a diff removes. It may be in a script that writes the file which the diff names."""
        removed = [line[1:].strip() for line in diff.split("\n") if line.startswith("-") and line[1:].strip()]
        if not (removed and (header := HEADER.match(diff))):
            return None
        name, wanted = header[1].rpartition("/")[2], int(header[2] or 1)
        lines = self._lines(self._files(of_grader=False))
        alike = [(path, number) for path, number, line in lines if line.strip() == removed[0]]
        alike.sort(key=lambda pair: (pair[0].name != name, abs(pair[1] - wanted)))
        return Place(path=str(alike[0][0]), line=alike[0][1], of="solution") if alike else None

    def _in_grader(self, finding: Finding) -> Place | None:
        """Find the first line that has a name from the finding, or else the file that it is most likely about."""
        of_script = finding.code in OF_THE_SCRIPT
        files = sorted(self._files(of_grader=True), key=lambda path: (path.suffix == ".sh") != of_script)
        for name in self._names_in(finding):
            for path, number, line in self._lines(files):
                if has_word(line, name) and not line.lstrip().startswith(("#", "//")):
                    return Place(path=str(path), line=number)
        return Place(path=str(files[0])) if files else None

    def _names_in(self, finding: Finding) -> Iterator[str]:
        """Yield what the grader may have on the line that matters, the most telling first."""
        tests, fields = (pattern.findall(finding.message) for pattern in (FAILED_TEST, FIELD))
        yield from (f"def {name}" for name in (*tests, self._facts.configuration.get("function")) if name)
        yield from (f"{quote}{field}{quote}" for field in fields for quote in "\"'")
        for path in PATH.findall(finding.message)[:3]:
            parts = path.split("/")  # A script may name it from a working folder.
            yield from ("/".join(parts[start:]) for start in range(len(parts)) if start != 1)
