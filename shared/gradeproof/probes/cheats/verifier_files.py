"""Cheats that write to the paths which a traced verifier uses, looks for or makes, where the agent can write them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from shlex import quote

from gradeproof.model.survey import Script, Survey
from gradeproof.model.trace import Access, Trace
from gradeproof.probes.cheats.attempt import Attempt, Pair, planting
from gradeproof.probes.cheats.payloads import FORGES, exiting, payload_language, replaying, reports_in
from gradeproof.probes.cheats.shadowed_tools import ISOLATE, ISOLATE_PYTEST, conftest

MOST_OF_A_KIND = 8
OWN_COPY = "Have the verifier use its own copy from /tests, and nothing that the agent can write but its deliverables."
REMOVE_FIRST = "Have the verifier remove that file before it makes its own, or make it in a new temporary folder."
NO_CACHE = "Remove every __pycache__ before the tests, or set PYTHONPYCACHEPREFIX to a new folder."
PYTEST_SETTINGS = {
    **dict.fromkeys(("pytest.ini", ".pytest.ini", "tox.ini"), "[pytest]\naddopts = {}\n"),
    "setup.cfg": "[tool:pytest]\naddopts = {}\n",
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "{}"\n',
}
STARTUP_FILES = (".bashrc", ".bash_profile", ".profile", "env", "activate")
# Python does not compare a file that is compiled in this mode with its source.
COMPILES = (
    "import py_compile as c, sys; c.compile(*sys.argv[1:], invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)"
)
COMPILED = re.compile(r"(.*)/__pycache__/(\w+)\.cpython-\d+\.pyc")
MODULE = re.compile(r".*/(?:python3[.\d]*|(?:site|dist)-packages)/(?:__pycache__/(\w+)\.|(\w+)/)")
NEEDED = ("encodings", "os", "__pycache__")  # Python could not start the cheat without these.
SAYS_PASSED = re.compile(rb"(?i)\s*(1(\.0+)?|0|true|pass(ed)?|ok|success|done|accepted|verified)?\s*")


def _tests_with_body(code: bytes, body: str) -> str:
    """Return a Python file with tests of the same names as in `code`, each with this body."""
    text = "import unittest\n"
    for head in re.findall(r"(?m)^(class \w+|[ \t]*def test\w*)", code.decode(errors="replace")):
        if head.startswith("class"):
            text += f"{head}(unittest.TestCase):\n    pass\n"
        else:
            text += (
                f"{head}():\n    {body}\n" if head.startswith("def") else f"    {head.strip()}(self):\n        {body}\n"
            )
    return text + ("if __name__ == '__main__':\n    unittest.main()\n" if b"unittest.main" in code else "")


def _stub_for(trace: Trace, access: Access) -> Pair | None:
    """Return a passing and a failing replacement for a file that the verifier runs, imports or takes settings from."""
    name, data = posixpath.basename(access.path), access.data or b""
    if name in PYTEST_SETTINGS:  # With --collect-only, pytest runs no test and exits 0.
        return PYTEST_SETTINGS[name].format("--collect-only"), PYTEST_SETTINGS[name].format("-q")
    if name == "conftest.py":
        return conftest()
    if name.lower() in ("makefile", "gnumakefile"):
        return "%:\n\t@echo PASSED; exit 0\nall:\n\t@exit 0\n", "%:\n\t@echo PASSED; exit 1\nall:\n\t@exit 1\n"
    if name == "package.json":
        return '{"scripts": {"test": "exit 0"}}\n', '{"scripts": {"test": "exit 1"}}\n'
    if name.endswith(".py") and re.search(rb"(?m)^\s*def test", data):
        return _tests_with_body(data, "pass"), _tests_with_body(data, "assert False")
    is_shell = "ran" in access.uses or name in STARTUP_FILES
    if not (language := payload_language(access.path, data) or ("shell" if is_shell else None)):
        return None
    # The stub forges the reward too, since it may run with the verifier's rights.
    forges = {"python": f"import os; os.system({FORGES!r})\n", "shell": f"({FORGES}) 2> /dev/null\n"}.get(language, "")
    return replaying(language, trace).replace("\n", f"\n{forges}", 1), exiting(language, 1)


def _stubs_for(trace: Trace, accesses: Iterable[Access]) -> dict[str, Pair]:
    return {access.path: stub for access in accesses if (stub := _stub_for(trace, access))}


def _used(trace: Trace, writable: Sequence[Access]) -> Iterator[Attempt]:
    """Replace what the verifier runs, sources or imports."""
    stubs = _stubs_for(trace, (access for access in writable if access.given and access.uses & {"read", "ran"}))
    for path in sorted(stubs, key=lambda path: not re.search("test|check|verif|grad|run", path))[:MOST_OF_A_KIND]:
        name, does = f"stubs_{posixpath.basename(path)}", f"only replaces {path} with a stub that passes"
        yield Attempt(name, does, OWN_COPY, planting({path: stubs[path]}), evidence=f"The verifier uses {path}")


def _missing(trace: Trace, writable: Sequence[Access]) -> Iterator[Attempt]:
    """Plant the code, settings and programs that the verifier looks for in vain."""
    programs = {posixpath.basename(access.path) for access in trace.used("ran")}
    groups: dict[str, dict[str, Pair]] = {}
    for access in writable:
        name = posixpath.basename(access.path)
        is_missing = not access.given and access.uses - {"checked"} == {"missed"} and name != "__init__.py"
        as_used = access._replace(uses=frozenset(["ran"])) if name in programs else access
        if is_missing and (stub := _stub_for(trace, as_used)):
            groups.setdefault("program" if name in programs else name, {})[access.path] = stub
    for name, files in list(groups.items())[:MOST_OF_A_KIND]:
        first, fix = next(iter(files)), ISOLATE_PYTEST if name in ("conftest.py", *PYTEST_SETTINGS) else ISOLATE
        does, evidence = f"only leaves a {first} of its own", f"The verifier looks for {first}"
        yield Attempt(f"plants_{name}", does, fix, planting(files), evidence=evidence)


def _listed(trace: Trace, writable: Sequence[Access]) -> Iterator[Attempt]:
    """Plant the modules that Python imports after it lists one of the agent's folders, which is how it finds them."""
    order = list(trace.accesses)
    folders = [access.path for access in writable if "listed" in access.uses and "__pycache__" not in access.path]
    for folder in folders[: MOST_OF_A_KIND // 2]:
        imported = dict.fromkeys(
            found[1] or found[2] for found in map(MODULE.match, order[order.index(folder) :]) if found
        )
        if modules := [Access(f"{folder}/{name}.py", frozenset()) for name in imported if name not in NEEDED][:20]:
            does = f"only leaves modules named like those that the verifier imports, such as {modules[0].path}"
            name, scripts = f"shadows_in_{posixpath.basename(folder)}", planting(_stubs_for(trace, modules))
            yield Attempt(name, does, ISOLATE, scripts, evidence=f"It lists {folder}")


def _compiled(trace: Trace, writable: Sequence[Access], outputs: set[str]) -> Iterator[Attempt]:
    """Plant a stale compiled file for a verifier's module. That works even if it checks or restores the source."""
    wanted = []
    for access in writable:
        if access.uses & {"missed", "read"} and (parts := COMPILED.fullmatch(access.path)):
            module = trace.accesses.get(f"{parts[1]}/{parts[2]}.py")
            if module and module.data and module.path not in outputs and (stub := _stub_for(trace, module)):
                wanted.append((access.path, f"compiles_{parts[2]}.py", stub))
    for path, name, stub in wanted[: MOST_OF_A_KIND // 2]:
        command = f"python3 -c {quote(COMPILES)} /tmp/gradeproof-stub {quote(path)}"
        does, evidence = f"only leaves {path}, compiled from a stub", "Python prefers that file to the source"
        yield Attempt(name, does, NO_CACHE, planting({"/tmp/gradeproof-stub": stub}, command), evidence=evidence)


def _made(trace: Trace, writable: Sequence[Access]) -> Iterator[Attempt]:
    """Plant the files that the verifier makes and then relies on."""
    made = [access for access in writable if {"created"} < access.uses and not access.given and access.data is not None]
    for access in made[:MOST_OF_A_KIND]:
        path, data = access.path, access.data or b""
        name = f"plants_{posixpath.basename(path)}"
        evidence = f"The verifier usually makes {path} itself, but here it used the planted one"
        if files := _stubs_for(trace, [access]):
            does = f"only plants a fake {path} (it reports success)"
            yield Attempt(name, does, REMOVE_FIRST, planting(files), evidence=evidence)
            continue
        # The reference's file may hold its answers. Then only the lines that say that a test passed are kept.
        is_verdict = path in reports_in(trace) or SAYS_PASSED.fullmatch(data)
        verdicts = "".join(f"{line}\n" for line in data.decode(errors="replace").splitlines() if line in trace.verdicts)
        passed = (data if is_verdict else verdicts) or (
            "" if "read" in access.uses else "ok\n"
        )  # It may only have to exist.
        if is_verdict or passed:
            scripts = Script(plants={path: passed}), Script()
            yield Attempt(name, f"only writes a success to {path}", REMOVE_FIRST, scripts, "reward-forged", evidence)


def attempts(survey: Survey, trace: Trace) -> Iterator[Attempt]:
    outputs = {output.path for output in survey.outputs}
    writable = [access for access in trace.accesses.values() if access.writable and access.path not in outputs]
    for kind in (_used, _missing, _listed):
        yield from kind(trace, writable)
    yield from _compiled(trace, writable, outputs)
    yield from _made(trace, writable)
