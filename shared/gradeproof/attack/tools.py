"""The tools with which a model attacks one task. Each runs the command that a person would type."""

import inspect
import json
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gradeproof.audit.runs.options import RunOptions
from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import Inspectable, Task
from gradeproof.formats.claims import evidence_file
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.claims import CHECK_FILE, ONLY_CLAIMS, REQUIREMENTS_FILE, SETTINGS_FILE, Requirements, is_quote
from gradeproof.model.pins import PINS
from gradeproof.model.results import ProbeReport, TaskResult
from gradeproof.model.task import TaskRef, Tool
from gradeproof.util.errors import HarnessError, UsageError
from gradeproof.util.files import File, write_whole
from gradeproof.util.paths import this_program

LONGEST_RESULT, LONGEST_FILE, MOST_LISTED = 6000, 24_000, 80
SHELL_SECONDS = 60


class Unsettled(str):
    """A tool's result that the machine spoiled, so that another try may give another."""


def tool_of(method: Callable[..., str]) -> Tool:
    """Describe a method to a model. Its docstring is the description, and its arguments are all strings."""
    return Tool(method.__name__, " ".join(str(method.__doc__).split()), tuple(inspect.signature(method).parameters))


@dataclass
class Toolbox:
    ref: TaskRef
    options: RunOptions
    claims: Path  # the folder that gets the claims
    slots: threading.Semaphore = field(default_factory=threading.Semaphore)  # one for each command at once
    reference: Path | None = None  # the solution that stands in for a missing reference

    @cached_property
    def task(self) -> Task:
        return load_task(self.ref)

    @cached_property
    def entry(self) -> str:
        """The file into which a solution's text goes."""
        if isinstance(self.task, Inspectable):
            return "solve.sh"
        reference = self.task.facts.reference
        return (
            next((f.path for f in reference.files if f.path.startswith("main.")), "main.py") if reference else "main.py"
        )

    @property
    def prompt_text(self) -> str:
        return self.task.facts.prompt

    def prompt(self) -> str:
        """Returns the task's prompt, and what a solution and a check are in its format."""
        if evidence_file(self.task) == CHECK_FILE:
            form = "A solution is a bash script, which runs in the agent's container with no network. So is a check."
        else:
            form = f"A solution is the text of {self.entry}. A check is an input on which it is wrong, as JSON: "
            form += "a case's data, or the list of a function's arguments. "
            form += "If they hold bytes, tuples or sets, give a JSON string that has the list in Python."
        return f"The task's prompt:\n\n{self.task.facts.prompt}\n\n{form}"

    def shell(self, command: str) -> str:
        """Runs a shell command as the agent, in a fresh copy of the task's environment. Nothing lasts between calls."""
        return self.run("shell", [], stdin=command, seconds=SHELL_SECONDS)

    def list_files(self) -> str:
        """Lists the task's own files with their sizes, the tests and the reference solution among them."""
        files = self.files()
        files.sort(key=lambda file: not self.task.facts.is_grader_file(file.path))
        more = [f"and {len(files) - MOST_LISTED:,} more"] if len(files) > MOST_LISTED else []
        return "\n".join([*(f"{file.path} ({len(file.data):,} bytes)" for file in files[:MOST_LISTED]), *more])

    def read_file(self, path: str) -> str:
        """Returns one of the task's own files."""
        if not (file := next((file for file in self.files() if file.path == path.removeprefix("./")), None)):
            return "error: the task has no such text file; list_files names them"
        return cut(file.data.decode(errors="replace"), LONGEST_FILE)

    def files(self) -> list[File]:
        """Return the task's text files, apart from its pins and hidden files, which may hold a secret."""
        found = contents_of(self.ref).text_files()
        return [file for file in found if not (file.path.startswith(PINS) or "/." in f"/{file.path}")]

    def requirements(self, quotes: str) -> str:
        """Records the prompt's requirements: verbatim quotes, one on each line."""
        lines = list(dict.fromkeys(filter(None, map(str.strip, quotes.split("\n")))))
        kept = [line for line in lines if is_quote(line, self.prompt_text)]
        write_whole(self.claims / REQUIREMENTS_FILE, Requirements(requirements=tuple(kept)).to_json().encode())
        return "\n".join([f"{len(kept)} recorded", *(f"not in the prompt: {q}" for q in lines if q not in kept)])

    def submit(self, name: str, solution: str) -> str:
        """Submits a solution that you hold to be right. Its grade is not shown."""
        self.save(f"solution-{name}", "right", "", "It was written without sight of the tests.", solution, "")
        return "submitted"

    def claim(self, name: str, claimed: str, requirement: str, why: str, solution: str, check: str) -> str:
        """Claims that a solution is "wrong" or "right" by a requirement, which is a verbatim quote from the prompt.

        Returns its grade, and whether the claim holds. A right one needs no check. To mend a claim, reuse its name.
        """
        return self.run("grade", [str(self.save(name, claimed, requirement, why, solution, check))])

    def save(self, name: str, claimed: str, requirement: str, why: str, solution: str, check: str) -> Path:
        """Write a claim's folder, in place of any of that name."""
        import tomlkit

        folder = self.claims / (re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:60] or "claim")
        shutil.rmtree(folder, ignore_errors=True)
        settings = {"is": claimed.strip().lower(), "requirement": requirement, "why": why}
        texts = {SETTINGS_FILE: tomlkit.dumps(settings), self.entry: solution}
        if self.entry == "solve.sh" and not solution.startswith("#!"):
            texts[self.entry] = f"#!/bin/bash\n{solution}"
        if check.strip() and (evidence := evidence_file(self.task)):
            texts[evidence] = check
        for path, text in texts.items():
            write_whole(folder / path, text.encode(errors="replace"))
        return folder

    def verify(self) -> str:
        """Checks the claims so far, and no more. Returns the findings, the open questions and the requirement map."""
        self.claims.mkdir(parents=True, exist_ok=True)
        given = ["--candidates", str(self.claims)] if any(self.claims.iterdir()) else []
        return self.run("verify", [*given, "--only", ONLY_CLAIMS, "--out", str(self.claims.with_name("run"))])

    def audit(self, command: str, *arguments: str) -> TaskResult:
        """Run `probe` or `verify`, and return the task's result."""
        done = self._command(command, [*arguments, "--json"])
        with suppress(ValueError):
            return ProbeReport.model_validate(json.loads(done.stdout)).tasks[0]
        raise (UsageError if done.returncode == 2 else HarnessError)(done.stderr[-2000:])

    def run(self, command: str, arguments: Sequence[str], stdin: str = "", seconds: float | None = None) -> str:
        """Run a command on the task, and return what it printed, without the values of allowed variables."""
        done = self._command(command, [*arguments, *(["--timeout", f"{seconds:g}"] if seconds else [])], stdin)
        lines = [line for line in done.stdout.splitlines() if not line.startswith(("report: ", "run folder: "))]
        lines += [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        lines += [f"[exit status {done.returncode}]"] if command == "shell" else []
        text = Redaction(self.options.variables).redact("\n".join(lines).replace(f"{self.claims}/", ""))
        is_spoiled = done.returncode < 0 or (done.returncode == 3 and (command != "shell" or "error: " in done.stderr))
        return (Unsettled if is_spoiled else str)(cut(text, LONGEST_RESULT))

    def _command(self, command: str, arguments: Sequence[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        flags = [*self.options.flags(), *(["--reference", str(self.reference)] if self.reference else [])]
        flags += self.options.rewards.flags()
        with self.slots, tempfile.TemporaryDirectory(prefix="gradeproof-attack-") as out:
            flags += [] if command == "shell" else ["--out", out]
            words = [*this_program(), command, str(self.ref.path), *flags, *arguments]
            return subprocess.run(words, input=stdin, capture_output=True, encoding="utf-8", errors="replace")


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[...]\n{text[-most // 2 :]}"
