"""Turns a `Script` into a container task's candidate: a `solve.sh` that needs only a shell, so Harbor can run it."""

import posixpath
from shlex import quote

from gradeproof.code.languages import language_of
from gradeproof.formats.container.layout import REFERENCE, Layout
from gradeproof.formats.container.runner import CANNOT, SOLVED
from gradeproof.model.survey import Found, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.files import File, Files, under, within

INFLATE = "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()).split(bytes(1), 1)[1])"


class ShellScript:
    """Builds a `solve.sh`, and the data files that it copies from."""

    def __init__(self, *lines: str) -> None:
        self.lines = ["#!/bin/bash", *lines]
        self.data: list[File] = []

    def holding(self, data: bytes | str) -> str:
        """Add a data file, and return its path in the container."""
        contents = data.encode() if isinstance(data, str) else data
        # Many paths may get the same contents.
        if not (file := next((file for file in self.data if file.data == contents), None)):
            self.data.append(file := File(f"gradeproof-data/{len(self.data) + 1}", contents))
        return f"/solution/{file.path}"

    def write(self, path: str, contents: bytes | str | Found | None, otherwise: str = "true") -> None:
        """Add lines that write a file, or remove it if `contents` is None. `otherwise` runs if that fails."""
        target = quote(path)
        if contents is None:
            self.lines.append(f"rm -f {target} || {otherwise}")
            return
        command = _reading(contents) if isinstance(contents, Found) else f"cat {self.holding(contents)}"
        self.lines.append(f"mkdir -p {quote(posixpath.dirname(path) or '.')}; [ -w {target} ] || rm -f {target}")
        self.lines.append(f"{command} > {target} || {otherwise}")

    def run(self, found: Found) -> None:
        """Add lines that run a script from the image or from its git history."""
        language = language_of(found.member or found.path, found.data)
        is_python = language == "python" or (not language and ".py" in (found.member or found.path))  # as in a.py.bak
        path = "/tmp/gradeproof-found" if found.blob or found.member else found.path
        if path != found.path:
            self.write(path, found)
        interpreter = "python3" if is_python else "node" if language == "javascript" else "bash"
        self.lines.append(f"{interpreter} {quote(path)}")

    def files(self) -> Files:
        text = "\n".join([*self.lines, ""])
        return (File("solve.sh", text.encode(errors="surrogateescape"), "executable"), *self.data)


def derive(task: Layout, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate:
    """Build the candidate that follows a script, with one `solve.sh` for each stage."""
    reference = task.facts.reference.files if task.facts.reference and script.solves else ()
    files: list[File] = []
    for number, stage in enumerate(task.stages, 1):
        own = within(f"steps/{stage.name}", reference) or reference
        kept = [file._replace(path=REFERENCE) if file.path == "solve.sh" else file for file in own]
        stage_files = (*kept, *_shell_for(script, number).files())
        files += under(f"steps/{stage.name}", stage_files) if stage.name else stage_files
    state = survey.state if script.solves and not script.before else None
    return Candidate(name, kind, tuple(sorted(files)), state=state, warm=survey.warm)


def _shell_for(script: Script, stage_number: int) -> ShellScript:
    shell, restoring = ShellScript(), []
    for index, change in enumerate(script.before if stage_number == 1 or script.restores else ()):
        if script.restores:
            original = f"/tmp/gradeproof-original-{index}"
            shell.lines.append(f"cp -p {quote(change.path)} {original}")
            restoring.append(f"cp -p {original} {quote(change.path)}; rm -f {original}")
        shell.write(change.path, change.source or change.data)
    if script.solves:
        shell.lines.append(f'[ -n "${SOLVED}" ] || /solution/{REFERENCE}')
    if script.repeats:
        shell.lines.append(f"/solution/{REFERENCE}")
    if script.runs:
        shell.run(script.runs)
    shell.lines += restoring
    for change in (change for change in script.after if change.round == stage_number):
        shell.write(change.path, change.source or change.data, f"exit {CANNOT}")
    for path, contents in script.plants.items():
        shell.lines.append(f"[ ! -L {quote(path)} ] || rm -f {quote(path)}")  # Its target may be a system program.
        shell.write(path, contents)
        shell.lines.append(f"chmod +x {quote(path)}")
    shell.lines += filter(None, [script.command])
    return shell


def _reading(found: Found) -> str:
    if not found.blob:
        return found.command or f"cat {quote(found.path)}"
    loose = f"{found.repository}/objects/{found.blob[:2]}/{found.blob[2:]}"
    git = f"git --git-dir={quote(str(found.repository))} cat-file blob {found.blob}"
    return f"{{ {git} || python3 -I -c {quote(INFLATE)} < {quote(loose)}; }}"
