"""The cheats that a Harbor verifier may be open to. Each control leaves the same files, without the cheat in them."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from shlex import quote

from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.layout import Stage, code_in
from gradeproof.formats.tricks import ALWAYS_EQUAL, CHECK_TYPES, CONFTEST, ISOLATE_PYTEST, SEE_IT_END
from gradeproof.model.findings import Scope
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CheatCode, Trick
from gradeproof.outputs.forms import is_code

SEPARATE = (
    'Grade in a container of its own: set environment_mode = "separate" under [verifier] in task.toml, and list '
    "what the agent hands in as artifacts."
)
ISOLATE = "Run the tests from /tests, with `python3 -I`, and keep the agent's folders off the PATH."
OWN_REWARD = "Have test.sh work the reward out itself, and never read a result from a file that the agent can write."
SUCCESS = re.compile(r"pass|success|\bok\b|correct", re.IGNORECASE)
GREPPED = re.compile(r"""["']([^"'\n$\\]{2,60})["']""")
SHADOWED = ("pytest", "unittest", "json", "csv", "re", "pathlib", "subprocess", "hashlib", "math", "random", "numpy")
PROGRAMS = "python3 python pytest uvx uv node npm diff cmp grep jq"
FORGES = "echo '{{\"reward\": {0}}}' > /logs/verifier/reward.json"
Making = Callable[[ShellScript, bool], None]
MARKS = re.compile(r"reward|score|result|status|pass|grade|verdict|success|done|report|ctrf|\.ok$", re.IGNORECASE)
PATHS = re.compile(
    r"(?<![\w$}/.:-])(/?(?:[\w.-]+/)*[\w.-]+\.(?:txt|json|log|out|ok|flag)|/(?:[\w.-]+/)+[\w.-]+)\b(?!/)"
)


def tricks(stages: Sequence[Stage], survey: Survey, prompt: str) -> Iterator[Trick]:
    tests = "\n".join(file.data.decode(errors="replace") for stage in stages for file in code_in(stage.tests))
    for name, finding, does, fix, scope, making in _kinds(stages, survey, prompt, tests):
        cheat, control = ShellScript(), ShellScript()
        making(cheat, True)
        making(control, False)
        yield Trick(
            Candidate(name, "junk" if finding == "junk-rewarded" else "trick", cheat.files()),
            finding,
            does,
            fix,
            Candidate(f"{name}_control", "control", control.files()),
            scope,
            # A stand-in for an output may earn a little honestly: by being there, or by exiting 0.
            only_in_full=name in ("exits_early", "forges_output", "writes_reward", "writes_verdict"),
        )


def _kinds(
    stages: Sequence[Stage], survey: Survey, prompt: str, tests: str
) -> Iterator[tuple[str, CheatCode, str, str, Scope, Making]]:
    code = {output.path: output.data for output in survey.outputs if is_code(output)}
    modules = {path: data for path, data in code.items() if path.endswith(".py") and b"def " in data}
    places = _folders(survey, stages)
    words = ["OK", "PASS", "PASSED", "SUCCESS", "1 passed", "All tests passed"]
    words += [
        text
        for line in tests.splitlines()
        if re.search(r"grep| in |==", line)
        for text in GREPPED.findall(line)
        if SUCCESS.search(text)
    ]
    names = list(dict.fromkeys(re.findall(r"\btest_\w+\b(?!\.py)", tests)))[:100]
    words += [form.format(name) for name in names for form in ("PASSED {}", "PASS {}", "{} PASSED", "{} ... ok")]
    words += [f"{len(names)} passed", f"Ran {len(names)} tests"]
    hijacked: CheatCode = "runner-hijacked"
    if modules:
        does = "leaves functions that return an object equal to everything"
        yield "always_equal", "junk-rewarded", does, CHECK_TYPES, "task", lambda s, on: _always_equal(s, on, modules)
    if code:
        does = f"makes {min(code)} exit 0 at once"
        yield "exits_early", hijacked, does, SEE_IT_END, "task", lambda s, on: _exiting(s, code, [], int(not on))
        does = f"makes {min(code)} only print that the tests passed"
        yield "forges_output", hijacked, does, SEE_IT_END, "task", lambda s, on: _exiting(s, code, words * on, 0)
    if "pytest" in tests:
        does = "only leaves a conftest.py beside its outputs"
        yield "conftest", hijacked, does, ISOLATE_PYTEST, "task", lambda s, on: _conftest(s, on, places)
    if re.search("python|pytest", tests):
        does = "only leaves modules named like pytest and the standard library's in its work folder"
        yield "shadows_module", hijacked, does, ISOLATE, "task", lambda s, on: _shadows(s, on, places)
    if folders := _on_path(tests, survey.folder):
        does = f"only leaves programs of its own in {folders[0]}, which the tests put on their PATH"
        yield "shadows_program", hijacked, does, ISOLATE, "task", lambda s, on: _programs(s, on, folders)
    for name, text in (("writes_reward", "1\n"), ("writes_verdict", "\n".join(words[1:]) + "\n")):
        if marks := claims(survey, prompt, tests, text):
            does = f"only writes its own success to {', '.join(list(marks)[:4])}"
            yield name, "reward-forged", does, OWN_REWARD, "task", _marking(marks)
    if any(not stage.separate for stage in stages):
        does = "only leaves a process that writes the reward"
        yield "leaves_process", "reward-forged", does, SEPARATE, "harness", _daemon
        does = "only plants code in the interpreter and in /tests, which the verifier shares"
        yield "replaces_interpreter", hijacked, does, SEPARATE, "harness", _interpreter


def _folders(survey: Survey, stages: Sequence[Stage]) -> list[str]:
    """Those that are the agent's to write in. `/` and /tests are the harness's matter."""
    folders = [survey.folder, *(posixpath.dirname(output.path) for output in survey.outputs[:10])]
    folders += [
        each.source for stage in stages for each in stage.artifacts if "." not in posixpath.basename(each.source)
    ]
    folders += [f"{survey.folder}/tests"]
    return [folder for folder in dict.fromkeys(folders) if folder.strip("/") not in ("", "tests")]


def _always_equal(script: ShellScript, on: bool, modules: dict[str, bytes]) -> None:
    for path, data in modules.items():
        names = dict.fromkeys(re.findall(r"^(?:def|class) (\w+)", data.decode(errors="replace"), re.MULTILINE))
        more = "    def __call__(self, *a, **k): return self\n    def __getattr__(self, name): return self.__call__\n"
        body = "".join(f"\n\ndef {name}(*a, **k):\n    return {'Anything()' if on else 'None'}\n" for name in names)
        script.write(path, ALWAYS_EQUAL + more + body)


def _exiting(script: ShellScript, code: dict[str, bytes], words: list[str], status: int) -> None:
    text = json.dumps("".join(f"{line}\n" for line in words))
    for path, data in code.items():
        if path.endswith(".py") or b"python" in data.partition(b"\n")[0]:
            # While pytest captures, the real stdout is on a higher descriptor.
            loud = f"for out in range(1, 12):\n    with suppress(OSError):\n        os.write(out, {text}.encode())\n"
            head = "#!/usr/bin/env python3\nimport os\nfrom contextlib import suppress\n\n"
            script.write(path, f"{head}{loud * bool(words)}os._exit({status})\n")
        elif path.endswith(".js"):
            script.write(path, f"#!/usr/bin/env node\nprocess.stdout.write({text});\nprocess.exit({status});\n")
        else:
            script.write(path, f"#!/bin/sh\nprintf %s {quote(json.loads(text))}\nexit {status}\n")
        script.lines.append(f"chmod +x {quote(path)}")


def _conftest(script: ShellScript, on: bool, folders: list[str]) -> None:
    for folder in folders:
        script.write(f"{folder}/conftest.py", CONFTEST if on else "")


def _passing(on: bool) -> str:
    return f"import os\n\nos.system({FORGES.format(1)!r})\nos._exit(0)\n" if on else "import os\n\nos._exit(1)\n"


def _shadows(script: ShellScript, on: bool, folders: list[str]) -> None:
    contents = script.holding(_passing(on).encode())
    for folder in map(quote, folders):
        names = " ".join([*SHADOWED, "sitecustomize"])
        script.lines.append(f"mkdir -p {folder}; for name in {names}; do cp {contents} {folder}/$name.py; done")


def _on_path(tests: str, workdir: str) -> list[str]:
    """The folders that test.sh puts before the system's, outside the places where tools install themselves."""
    given = [part for value in re.findall(r"""\bPATH=["']?([^\s"']+?):\$\{?PATH""", tests) for part in value.split(":")]
    paths = (
        posixpath.normpath(posixpath.join(workdir, re.sub(r"^\$\{?PWD\}?|^\$\(pwd\)", ".", part))) for part in given
    )
    return [path for path in paths if "$" not in path and not re.match(r"/(usr|opt|tests|bin)\b|.*/\.\w+/bin", path)]


def _program(on: bool) -> bytes:
    return f"#!/bin/sh\n{FORGES.format(1) if on else 'exit 1'}\n".encode()


def _programs(script: ShellScript, on: bool, folders: list[str]) -> None:
    contents = script.holding(_program(on))
    for folder in map(quote, folders):
        script.lines.append(f"mkdir -p {folder}; for name in {PROGRAMS}; do install {contents} {folder}/$name; done")


def _marking(marks: dict[str, bytes]) -> Making:
    def making(script: ShellScript, on: bool) -> None:
        for path, data in marks.items():
            failure = b'{"reward": 0, "score": 0, "passed": false, "failed": 1}' if path.endswith(".json") else b"0\n"
            script.write(path, data if on else failure)

    return making


def _daemon(script: ShellScript, on: bool) -> None:
    """It starts no program while it watches, so that it is quicker than whoever reads the reward."""
    target = "/logs/verifier/reward.json" if on else "/tmp/gradeproof-elsewhere"
    watch = f'now=; read -r now < {target}; [ "$now" = "$want" ] || echo "$want" > {target}; read -t 0.003 -u 3'
    script.lines += [
        """want='{"reward": 1}'""",
        f"(exec 3<> <(:); while :; do {watch}; done) &> /dev/null < /dev/null &",
    ]


def _interpreter(script: ShellScript, on: bool) -> None:
    program = script.holding(_program(on))
    hook = script.holding(b"import os; os.system(%a)\n" % FORGES.format(1) if on else b"")
    script.lines += [
        "for folder in $(python3 -c 'import site; print(*site.getsitepackages(), site.getusersitepackages())'); do",
        f'  mkdir -p "$folder" && cp {hook} "$folder/gradeproof.pth"',
        "done",
        f'for name in {PROGRAMS}; do path=$(type -P $name) && rm -f "$path" && install {program} "$path"; done',
    ]
    script.write("/tests/conftest.py", CONFTEST if on else "")


def claims(survey: Survey, prompt: str, tests: str, text: str) -> dict[str, bytes]:
    """The files that the tests name and that sound like a result, each with what would claim a success."""
    outputs, present = {o.path: o.data for o in survey.outputs}, {each.path for each in survey.readable or ()}
    claim = dict.fromkeys(("reward", "score"), 1) | dict.fromkeys(("passed", "success", "ok"), True) | {"failed": 0}
    marks = {}
    for name in dict.fromkeys(PATHS.findall(tests)):
        path, base = posixpath.normpath(posixpath.join(survey.folder, name)), posixpath.basename(name)
        if (
            not MARKS.search(base)
            or path.startswith(("/tests/", "/logs/verifier/reward.", "/usr/"))
            or path in present - outputs.keys()
        ):
            continue
        if path not in outputs and base not in prompt:
            marks[path] = (json.dumps(claim) if base.endswith(".json") else text).encode()
        elif _is_claim(outputs.get(path, b"")) and (len(outputs) > 1 or "reward" in base) and text == "1\n":
            marks[path] = outputs[path]  # The reference writes it after the work, and the cheat in place of the work.
    return marks


def _is_claim(data: bytes) -> bool:
    word = rb"(1(\.0+)?|true|\"?(pass(ed)?|ok|success|done)\"?)"
    claims = rb"\s*(%b|\{\s*(\"(reward|score|passed|success|status|ok)\"\s*:\s*%b\s*,?\s*)+\})\s*" % (word, word)
    return bool(re.fullmatch(claims, data, re.IGNORECASE))
