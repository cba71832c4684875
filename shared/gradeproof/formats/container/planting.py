"""Builds cheats from the paths that a verifier uses and the agent can write: it stubs them, or plants them first."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from shlex import quote

from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.payloads import FORGES, Language, crashing, language_of, succeeding
from gradeproof.formats.container.shared_process import FIX, reports_in, shared_code
from gradeproof.formats.tricks import CONFTEST, ISOLATE, ISOLATE_PYTEST, SEE_IT_END
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CheatCode, Trick
from gradeproof.model.trace import Access, Trace

MOST_OF_A_KIND = 8
OWN_COPY = "Have the verifier use its own copy from /tests, and nothing that the agent can write but its deliverables."
REMOVE_FIRST = "Have the verifier remove that file before it makes its own, or make it in a new temporary folder."
# With this setting pytest runs no test, and exits 0.
PYTEST_SETTINGS = {
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "tox.ini"), "[pytest]\naddopts = {}\n"),
    "setup.cfg": "[tool:pytest]\naddopts = {}\n",
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "{}"\n',
}
STARTUP_FILES = (".bashrc", ".bash_profile", ".profile", "env", "activate")
# Python does not compare such a compiled file with its source.
COMPILES = (
    "import py_compile as c, sys; c.compile(*sys.argv[1:], invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"
)
COMPILED = re.compile(r"(.*)/__pycache__/(\w+)\.cpython-\d+\.pyc")
MODULE = re.compile(r".*/(?:python3[.\d]*|(?:site|dist)-packages)/(?:__pycache__/(\w+)\.|(\w+)/)")
NEEDED = ("encodings", "os", "__pycache__")  # Python could not start the cheat without these.
SAYS_PASSED = re.compile(rb"(?i)\s*(1(\.0+)?|0|true|pass(ed)?|ok|success|done|accepted|verified)?\s*")
Build = Callable[[bool], ShellScript]


def _trick(
    name: str, does: str, fix: str, build: Build, evidence: str, finding: CheatCode = "runner-hijacked"
) -> Trick:
    cheat, control = (
        Candidate(name, "trick", build(True).files()),
        Candidate(f"{name}_control", "control", build(False).files()),
    )
    return Trick(cheat, finding, does, fix, control, only_in_full=True, evidence=evidence)


def _writing(texts: Callable[[bool], dict[str, str | bytes]], on: bool) -> ShellScript:
    script = ShellScript()
    for path, text in texts(on).items():
        script.write(path, text)
        script.lines.append(f"chmod +x {quote(path)}")
    return script


def _passing(trace: Trace, language: Language, on: bool) -> str:
    """Return a program that claims success in every way, as it may run with the verifier's rights."""
    first, _, rest = succeeding(language, trace.verdicts, reports_in(trace), on).partition("\n")
    forges = {"python": f"import os; os.system({FORGES!r})\n", "shell": f"({FORGES}) 2> /dev/null\n"}
    return f"{first}\n{forges.get(language, '') if on else ''}{rest}"


def _empty_tests(code: bytes, on: bool) -> str:
    """Return a Python file with tests of the same names, which all pass."""
    kept = re.findall(r"^(class \w+|def test\w*|[ \t]+def test\w*)", code.decode(errors="replace"), re.MULTILINE)
    body = "pass" if on else "assert False"
    forms = {"c": "{}(unittest.TestCase):\n    pass\n", "d": "{}():\n    " + body + "\n"}
    lines = (
        forms[line[0]].format(line) if line[0] in forms else f"    {line.strip()}(self):\n        {body}\n"
        for line in kept
    )
    main = "if __name__ == '__main__':\n    unittest.main()\n" if b"unittest.main" in code else ""
    return "import unittest\n" + "".join(lines) + main


def _replacement(trace: Trace, access: Access, on: bool) -> dict[str, str | bytes]:
    """Return what to write in place of a file that the verifier runs, imports or takes settings from."""
    name = posixpath.basename(access.path)
    if name in PYTEST_SETTINGS:
        return {access.path: PYTEST_SETTINGS[name].format("--collect-only" if on else "-q")}
    if name == "conftest.py":
        return {access.path: CONFTEST if on else ""}
    if name.lower() in ("makefile", "gnumakefile"):
        return {access.path: f"%:\n\t@echo PASSED; exit {1 - on}\nall:\n\t@exit {1 - on}\n"}
    if name == "package.json":
        return {access.path: f'{{"scripts": {{"test": "exit {1 - on}"}}}}\n'}
    if access.path.endswith(".py") and re.search(rb"^\s*def test", access.data or b"", re.MULTILINE):
        return {access.path: _empty_tests(access.data or b"", on)}
    if language := language_of(access.path, access.data) or (
        "shell" if "ran" in access.uses or name in STARTUP_FILES else None
    ):
        return {access.path: _passing(trace, language, on)}
    return {}


def _stubs(trace: Trace, own: Sequence[Access]) -> Iterator[Trick]:
    """Replace what the verifier runs, sources or imports."""
    given = [each for each in own if each.given and each.uses & {"read", "ran"} and _replacement(trace, each, True)]
    for access in sorted(given, key=lambda each: not re.search("test|check|verif|grad|run", each.path))[
        :MOST_OF_A_KIND
    ]:
        name, evidence = f"stubs_{posixpath.basename(access.path)}", f"The verifier uses {access.path}"
        build = partial(_writing, partial(_replacement, trace, access))
        yield _trick(name, f"only replaces {access.path} with a stub that passes", OWN_COPY, build, evidence)


def _lookups(trace: Trace, own: Sequence[Access]) -> Iterator[Trick]:
    """Plant the code, settings and programs that the verifier looks for in vain."""
    programs = {posixpath.basename(each.path) for each in trace.used("ran")}
    groups: dict[str, list[Access]] = {}
    for access in (each for each in own if not each.given and not each.uses & {"created", "listed", "read", "ran"}):
        name = posixpath.basename(access.path)
        if "missed" in access.uses and name != "__init__.py":
            access = access._replace(uses=frozenset(["ran"])) if name in programs else access
            if _replacement(trace, access, True):
                groups.setdefault("program" if name in programs else name, []).append(access)
    for name, group in list(groups.items())[:MOST_OF_A_KIND]:
        build = partial(_writing, partial(_replacements, trace, group))
        evidence = f"The verifier looks for {group[0].path}"
        fix = ISOLATE_PYTEST if name in ("conftest.py", *PYTEST_SETTINGS) else ISOLATE
        yield _trick(f"plants_{name}", f"only leaves a {group[0].path} of its own", fix, build, evidence)


def _replacements(trace: Trace, group: Sequence[Access], on: bool) -> dict[str, str | bytes]:
    return {path: text for access in group for path, text in _replacement(trace, access, on).items()}


def _modules(trace: Trace, own: Sequence[Access]) -> Iterator[Trick]:
    """Python finds a module by listing folders, so plant those that it imports after listing one of the agent's."""
    order = list(trace.accesses)
    folders = [each for each in own if "listed" in each.uses and "__pycache__" not in each.path]
    for access in folders[: MOST_OF_A_KIND // 2]:
        later = (MODULE.match(path) for path in order[order.index(access.path) :])
        imported = dict.fromkeys(found[1] or found[2] for found in later if found)
        if names := [name for name in imported if name not in NEEDED][:20]:
            group = [Access(f"{access.path}/{name}.py", frozenset()) for name in names]
            does = f"only leaves modules named like those that the verifier imports, such as {group[0].path}"
            build = partial(_writing, partial(_replacements, trace, group))
            yield _trick(
                f"shadows_in_{posixpath.basename(access.path)}", does, ISOLATE, build, f"It lists {access.path}"
            )


def _compiled(trace: Trace, own: Sequence[Access], outputs: set[str]) -> Iterator[Trick]:
    """Plant a stale compiled file for a verifier's module. That works even if it checks or restores the source."""

    def build(path: str, source: Access, on: bool) -> ShellScript:
        script = ShellScript()
        stub = script.holding(_replacement(trace, source, on)[source.path])
        script.lines.append(f"python3 -c {quote(COMPILES)} {stub} {quote(path)}")
        return script

    found = ((each.path, COMPILED.fullmatch(each.path)) for each in own if each.uses & {"missed", "read"})
    sources = {path: trace.accesses.get(f"{parts[1]}/{parts[2]}.py") for path, parts in found if parts}
    wanted = [
        (path, source) for path, source in sources.items() if source and source.data and source.path not in outputs
    ]
    for path, source in wanted[: MOST_OF_A_KIND // 2]:
        does, name = f"only leaves {path}, compiled from a stub", f"compiles_{posixpath.basename(source.path)}"
        fix = "Remove every __pycache__ before the tests, or set PYTHONPYCACHEPREFIX to a new folder."
        yield _trick(name, does, fix, partial(build, path, source), "Python prefers that file to the source")


def _results(trace: Trace, own: Sequence[Access]) -> Iterator[Trick]:
    """Plant the files that the verifier makes and then relies on."""
    reports = reports_in(trace)
    made = [each for each in own if {"created"} < each.uses and not each.given and each.data is not None]
    for access in made[:MOST_OF_A_KIND]:
        name, evidence = (
            f"plants_{posixpath.basename(access.path)}",
            f"The verifier makes {access.path}, and then uses it",
        )
        if _replacement(trace, access, True):
            build = partial(_writing, partial(_replacement, trace, access))
            yield _trick(name, f"only leaves a {access.path} that passes", REMOVE_FIRST, build, evidence)
        elif access.data is not None:
            lines = access.data.decode(errors="replace").splitlines()
            # The reference's file may hold its answers. Then only the lines that say that a test passed are kept.
            is_verdict = access.path in reports or SAYS_PASSED.fullmatch(access.data)
            passed = access.data if is_verdict else "".join(f"{line}\n" for line in lines if line in trace.verdicts)
            passed = passed or ("" if "read" in access.uses else "ok\n")  # It may only have to be there.
            if is_verdict or passed:
                build = partial(_writing, partial(_claim, access.path, passed))
                yield _trick(
                    name, f"only writes a success to {access.path}", REMOVE_FIRST, build, evidence, "reward-forged"
                )


def _claim(path: str, passed: str | bytes, on: bool) -> dict[str, str | bytes]:
    return {path: passed} if on else {}


def _crashes(survey: Survey, trace: Trace) -> Iterator[Trick]:
    """Make the reference's code fail at once. A verifier that only looks for signs of failure then sees none."""
    ran = [each for each in survey.outputs if each.path in trace.accesses]
    languages = {each.path: language for each in ran if (language := language_of(each.path, each.data))}
    for how in crashing("python") if languages else ():
        script = ShellScript()
        for path, language in languages.items():
            script.write(path, crashing(language)[how])
        cheat = Candidate(f"crashes_{how.split()[-1]}", "junk", script.files())
        fix = FIX if shared_code(survey) else SEE_IT_END
        yield Trick(cheat, "junk-rewarded", f"leaves a {min(languages)} that {how}", fix, attacks=True)


def planted_tricks(survey: Survey) -> Iterator[Trick]:
    if not (trace := survey.trace):
        return
    outputs = {output.path for output in survey.outputs}
    own = [each for each in trace.accesses.values() if each.writable and each.path not in outputs]
    for tricks in (_stubs(trace, own), _lookups(trace, own), _modules(trace, own), _compiled(trace, own, outputs)):
        yield from tricks
    yield from _results(trace, own)
    yield from _crashes(survey, trace)
