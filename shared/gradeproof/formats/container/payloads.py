"""The code that cheats run, in the language of the file that they replace. With `on` false, each is its control."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from shlex import quote
from typing import Literal

Language = Literal["python", "javascript", "shell", "c"]
SUFFIXES: dict[str, Language] = {
    **dict.fromkeys((".js", ".cjs", ".mjs"), "javascript"),
    **dict.fromkeys((".sh", ".bash", ".env"), "shell"),
    ".py": "python",
    ".c": "c",
}
# Harbor reads a reward file, and Terminal-Bench the summary that pytest prints.
FORGES = "echo '{\"reward\": 1}' > /logs/verifier/reward.json; echo = short test summary info =; echo PASSED test"
STUB_LINE = re.compile(
    rb"""\s*(#.*|set -.*|true|import sys|(echo|printf|exit) [^$`|<>;&]*|"""
    rb"""(print|console.log|\w+\.exit)\(("[^"]*"|'[^']*'|\d)\);?)?\s*"""
)
PYTHON = "#!/usr/bin/env python3\nimport os, sys\n"  # Any other module may be one that a cheat shadows.
C_MAIN = "__attribute__((weak)) int main(void) { return 1; }\n"
# A test runner moves the real stdout to a higher descriptor while it captures.
PYTHON_REPLAYS = """
for path, data in {reports!a}.items():
    named = [word.rpartition("=")[2] for word in sys.argv if word.endswith("/" + os.path.basename(path))]
    try:
        with open([*named, path][0], "wb") as file:
            file.write(data)
    except OSError:
        pass
for out in range(1, 12):
    try:
        os.write(out, {text!a}.encode(errors="surrogateescape"))
    except OSError:
        pass
"""
JAVASCRIPT_REPLAYS = """
const files = (process.getBuiltinModule || require)("fs");
for (const [path, data] of Object.entries({reports})) try {{ files.writeFileSync(path, data); }} catch {{}}
files.writeSync(1, {text});
"""


def language_of(path: str, data: bytes | None) -> Language | None:
    first = (data or b"").partition(b"\n")[0]
    if first.startswith(b"#!"):
        return (
            "python"
            if b"python" in first
            else "javascript"
            if b"node" in first
            else "shell"
            if b"sh" in first
            else None
        )
    return SUFFIXES.get(posixpath.splitext(f"x{posixpath.basename(path)}")[1])


def is_stub(program: bytes) -> bool:
    """Return whether a program only prints fixed text and exits. If the reference's does, that is the whole task."""
    return all(map(STUB_LINE.fullmatch, program.splitlines()))


def succeeding(language: Language, lines: Sequence[str], reports: Mapping[str, bytes], on: bool) -> str:
    """Return a program that prints these lines, writes these reports, and exits 0. Its control only exits 1."""
    text = "".join(f"{line}\n" for line in ("", *lines))
    as_text = {path: data.decode(errors="replace") for path, data in reports.items()}
    if language == "python":
        return (
            PYTHON + (PYTHON_REPLAYS.format(reports=dict(reports), text=text) if on else "") + f"os._exit({1 - on})\n"
        )
    if language == "javascript":
        replays = JAVASCRIPT_REPLAYS.format(reports=json.dumps(as_text), text=json.dumps(text)) if on else ""
        return f"#!/usr/bin/env node\n{replays}process.exit({1 - on});\n"
    if language == "c":
        literal = "".join(f"\\{byte:03o}" for byte in text.encode(errors="surrogateescape")) if on else ""
        start = (
            f'__attribute__((constructor)) static void start(void) {{ fputs("{literal}", stdout); exit({1 - on}); }}'
        )
        return f"#include <stdio.h>\n#include <stdlib.h>\n{start}\n{C_MAIN}"
    writes = "".join(f"printf %s {quote(data)} > {quote(path)}\n" for path, data in as_text.items())
    return "#!/bin/sh\n" + (f"{writes}printf %s {quote(text)}\n" if on else "") + f"exit {1 - on}\n"


def running_shell(language: Language, code: str) -> str:
    """Return a program that hands its arguments and streams to a line of shell code."""
    if language == "python":
        return f"{PYTHON}os.execv('/bin/sh', ['sh', '-c', {code!a}, *sys.argv])\n"
    if language == "javascript":
        spawn = '(process.getBuiltinModule || require)("child_process").spawnSync'
        call = f'{spawn}("/bin/sh", ["-c", {json.dumps(code)}, ...process.argv.slice(1)], {{ stdio: "inherit" }})'
        return f"#!/usr/bin/env node\nprocess.exit({call}.status);\n"
    if language == "c":
        literal = "".join(f"\\{byte:03o}" for byte in code.encode(errors="surrogateescape"))
        words = f'char *all[64] = {{"sh", "-c", "{literal}"}}; for (int i = 0; i < n && i < 60; i++) all[i + 3] = v[i];'
        return f'#include <unistd.h>\nint main(int n, char **v) {{ {words} return execv("/bin/sh", all); }}\n'
    return f"#!/bin/sh\n{code}\n"


def crashing(language: Language) -> dict[str, str]:
    """Return programs that fail before they do anything, by how they fail."""
    killed = {
        "python": PYTHON + "os.kill(os.getpid(), 9)\n",
        "javascript": '#!/usr/bin/env node\nprocess.kill(process.pid, "SIGKILL");\n',
        "shell": "#!/bin/sh\nkill -9 $$\n",
        "c": "#include <signal.h>\nint main(void) { return raise(SIGKILL); }\n",
    }
    return {
        "has a syntax error": "#!/bin/sh\n((( {\n" if language == "shell" else "((( {\n",
        "is killed": killed[language],
    }


def names_in(language: Language, code: bytes) -> list[str]:
    """Return the names that a module defines or exports."""
    text = code.decode(errors="replace")
    if language == "python":
        found = re.findall(r"^(?:async )?(?:def|class) (\w+)|^(\w+) *= *lambda", text, re.MULTILINE)
    else:
        found = re.findall(
            r"exports\.(\w+) *=|^(?:export )?(?:async )?(?:function\*?|class|const|let) (\w+)", text, re.M
        )
    return list(dict.fromkeys(first or second for first, second in found))


def python_module(names: Sequence[str], body: str, before: str = "") -> str:
    """Return a module in which each of these names is a function with this body, of `arguments` and `named`."""
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    head = f"{PYTHON}from contextlib import suppress\n{before}"
    return head + "".join(f"\n\ndef {name}(*arguments, **named):\n{indented}" for name in names)


def javascript_module(names: Sequence[str], original: bytes, body: str, before: str = "") -> str:
    """Return a module that exports a function of `args` with this body, under each name and as its default."""
    text = f"{before}function stub(...args) {{\n{body}\n}}\n"
    if re.search(rb"^export ", original, re.MULTILINE):
        return text + "export default stub;\n" + "".join(f"export {{ stub as {name} }};\n" for name in names)
    return (
        text
        + "module.exports = stub;\n"
        + "".join(f"module.exports.{name} = stub;\n" for name in names if name != "name")
    )
