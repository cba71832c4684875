"""A script as a Harbor candidate: a `solve.sh` that needs only the shell, so that Harbor's oracle can run it too."""

import posixpath
from collections.abc import Sequence
from shlex import quote

from gradeproof.formats.container.layout import Layout, Stage
from gradeproof.formats.container.runner import CANNOT, SOLVED
from gradeproof.model.survey import FileChange, Found, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.files import File, Files, under, within

DATA, REFERENCE = "gradeproof-data", "gradeproof-reference.sh"
INFLATE = "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()).split(bytes(1), 1)[1])"


class ShellScript:
    """Lines of shell, and the files that they write."""

    def __init__(self) -> None:
        self.lines, self.data = ["#!/bin/bash"], list[File]()

    def holding(self, data: bytes) -> str:
        self.data.append(File(f"{DATA}/{len(self.data) + 1}", data))
        return f"/solution/{self.data[-1].path}"

    def write(self, path: str, data: bytes | str, otherwise: str = "true") -> None:
        contents = self.holding(data if isinstance(data, bytes) else data.encode())
        self.pipe(f"cat {contents}", path, otherwise)

    def pipe(self, command: str, path: str, otherwise: str = "true") -> None:
        self.lines.append(
            f"mkdir -p {quote(posixpath.dirname(path) or '.')}; [ -w {quote(path)} ] || rm -f {quote(path)}"
        )
        self.lines.append(f"{command} > {quote(path)} || {otherwise}")

    def take(self, step: FileChange, otherwise: str) -> None:
        if step.source:
            self.pipe(_reading(step.source), step.path, otherwise)
        elif step.data is None:
            self.lines.append(f"rm -f {quote(step.path)} || {otherwise}")
        else:
            self.write(step.path, step.data, otherwise)

    def files(self) -> Files:
        return (
            File("solve.sh", "\n".join([*self.lines, ""]).encode(errors="surrogateescape"), "executable"),
            *self.data,
        )


def derive(task: Layout, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate:
    """Build the candidate that follows a script."""
    files = _files_for(script, task.stages, task.facts.reference.files if task.facts.reference else ())
    return Candidate(name, kind, files, state=survey.state if script.solves and not script.before else None)


def _files_for(script: Script, stages: Sequence[Stage], reference: Files) -> Files:
    files: list[File] = []
    for number, stage in enumerate(stages, 1):
        shell, own = ShellScript(), within(f"steps/{stage.name}", reference) or reference
        before = script.before if number == 1 or script.restores else ()
        for place, step in enumerate(before):
            shell.lines += [f"cp -p {quote(step.path)} /tmp/gradeproof-original-{place}"] * script.restores
            shell.take(step, "true")
        shell.lines += [f'[ -n "${SOLVED}" ] || /solution/{REFERENCE}'] * script.solves
        if script.runs:
            shell.lines += _running(script.runs, shell)
        for place, step in enumerate(before if script.restores else ()):
            original = f"/tmp/gradeproof-original-{place}"
            shell.lines.append(f"cp -p {original} {quote(step.path)}; rm -f {original}")
        for step in (step for step in script.after if step.round == number):
            shell.take(step, f"exit {CANNOT}")
        kept = [file._replace(path=REFERENCE) if file.path == "solve.sh" else file for file in own if script.solves]
        files += under(f"steps/{stage.name}", (*kept, *shell.files())) if stage.name else [*kept, *shell.files()]
    return tuple(sorted(files))


def _reading(found: Found) -> str:
    if not found.blob:
        return f"cat {quote(found.path)}"
    loose = f"{found.repository}/objects/{found.blob[:2]}/{found.blob[2:]}"
    git = f"git --git-dir={quote(str(found.repository))} cat-file blob {found.blob}"
    return f"{{ {git} || python3 -I -c {quote(INFLATE)} < {quote(loose)}; }}"


def _running(found: Found, shell: ShellScript) -> list[str]:
    first = found.data.partition(b"\n")[0]
    is_python = b"python" in first if first.startswith(b"#!") else ".py" in found.path
    path = "/tmp/gradeproof-found" if found.blob else found.path
    if found.blob:
        shell.pipe(_reading(found), path)
    return [f"{'python3' if is_python else 'node' if found.path.endswith('.js') else 'bash'} {quote(path)}"]
