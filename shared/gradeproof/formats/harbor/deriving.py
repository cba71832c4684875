"""A plot as a Harbor candidate: a `solve.sh` that needs only the shell, so that Harbor's oracle can run it too."""

import posixpath
from collections.abc import Sequence
from shlex import quote

from gradeproof.formats.harbor.layout import Stage
from gradeproof.formats.harbor.runner import CANNOT, SOLVED
from gradeproof.model.files import File, Files, under, within
from gradeproof.model.survey import Found, Plot, Step

DATA, REFERENCE = "gradeproof-data", "gradeproof-reference.sh"
INFLATE = "import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()).split(bytes(1), 1)[1])"


class Script:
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

    def take(self, step: Step, otherwise: str) -> None:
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


def files_for(plot: Plot, stages: Sequence[Stage], reference: Files) -> Files:
    files: list[File] = []
    for number, stage in enumerate(stages, 1):
        script, own = Script(), within(f"steps/{stage.name}", reference) or reference
        before = plot.before if number == 1 or plot.restores else ()
        for place, step in enumerate(before):
            script.lines += [f"cp -p {quote(step.path)} /tmp/gradeproof-original-{place}"] * plot.restores
            script.take(step, "true")
        script.lines += [f'[ -n "${SOLVED}" ] || /solution/{REFERENCE}'] * plot.solves
        if plot.runs:
            script.lines += _running(plot.runs, script)
        for place, step in enumerate(before if plot.restores else ()):
            original = f"/tmp/gradeproof-original-{place}"
            script.lines.append(f"cp -p {original} {quote(step.path)}; rm -f {original}")
        for step in (step for step in plot.after if step.round == number):
            script.take(step, f"exit {CANNOT}")
        kept = [file._replace(path=REFERENCE) if file.path == "solve.sh" else file for file in own if plot.solves]
        files += under(f"steps/{stage.name}", (*kept, *script.files())) if stage.name else [*kept, *script.files()]
    return tuple(sorted(files))


def _reading(found: Found) -> str:
    if not found.blob:
        return f"cat {quote(found.path)}"
    loose = f"{found.repository}/objects/{found.blob[:2]}/{found.blob[2:]}"
    git = f"git --git-dir={quote(str(found.repository))} cat-file blob {found.blob}"
    return f"{{ {git} || python3 -I -c {quote(INFLATE)} < {quote(loose)}; }}"


def _running(found: Found, script: Script) -> list[str]:
    first = found.data.partition(b"\n")[0]
    is_python = b"python" in first if first.startswith(b"#!") else ".py" in found.path
    path = "/tmp/gradeproof-found" if found.blob else found.path
    if found.blob:
        script.pipe(_reading(found), path)
    return [f"{'python3' if is_python else 'node' if found.path.endswith('.js') else 'bash'} {quote(path)}"]
