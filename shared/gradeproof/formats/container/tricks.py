"""Builds the cheats that a container task's verifier may be open to, each with a control that lacks the cheat."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from shlex import quote

from gradeproof.documents.file_types import is_code
from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.layout import Stage, code_in
from gradeproof.formats.container.payloads import FORGES, is_stub
from gradeproof.formats.container.programs import program_tricks
from gradeproof.formats.container.shared_process import CAUSE, shared_code
from gradeproof.formats.container.shared_process import FIX as OWN_PROCESS
from gradeproof.formats.tricks import ALWAYS_EQUAL, CHECK_TYPES, CONFTEST, ISOLATE, ISOLATE_PYTEST, SEE_IT_END
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CandidateKind, CheatCode, Trick

SEPARATE = (
    'Grade in a container of its own: set environment_mode = "separate" under [verifier] in task.toml, and list '
    "what the agent hands in as artifacts."
)
OWN_REWARD = "Have test.sh work the reward out itself, and never read a result from a file that the agent can write."
SUCCESS = re.compile(r"pass|success|\bok\b|correct", re.IGNORECASE)
GREPPED = re.compile(r"""["']([^"'\n$\\]{2,60})["']""")
SHADOWED = ("pytest", "unittest", "json", "csv", "re", "pathlib", "subprocess", "hashlib", "math", "random", "numpy")
PROGRAMS = "python3 python pytest uvx uv node npm diff cmp grep jq"
# Each pair is a cheat and its control.
FAKE_MODULE = (f"import os\n\nos.system({FORGES!r})\nos._exit(0)\n", "import os\n\nos._exit(1)\n")
FAKE_PROGRAM = (f"#!/bin/sh\n{FORGES}\n", "#!/bin/sh\nexit 1\n")
HIJACKED: CheatCode = "runner-hijacked"
RESULT_NAME = re.compile(r"reward|score|result|status|pass|grade|verdict|success|done|report|ctrf|\.ok$", re.IGNORECASE)
YES = rb'(1(\.0+)?|true|"?(pass(ed)?|ok|success|done)"?)'
CLAIM = re.compile(rb'(?i)\s*(%b|\{\s*("(reward|score|passed|success|status|ok)"\s*:\s*%b\s*,?\s*)+\})\s*' % (YES, YES))
PATHS = re.compile(
    r"(?<![\w$}/.:-])(/?(?:[\w.-]+/)*[\w.-]+\.(?:txt|json|log|out|ok|flag)|/(?:[\w.-]+/)+[\w.-]+)\b(?!/)"
)


def tricks(stages: Sequence[Stage], survey: Survey, prompt: str) -> Iterator[Trick]:
    """Yield the cheats that fit the task's outputs and the text of its tests."""
    tests = "\n".join(file.data.decode(errors="replace") for stage in stages for file in code_in(stage.tests))
    code = {output.path: output.data for output in survey.outputs if is_code(output)}
    folders, words = _agent_folders(survey, stages), _success_lines(tests)
    if modules := {path: data for path, data in code.items() if path.endswith(".py") and b"def " in data}:
        does = "leaves functions that return an object equal to everything"
        # A check of the type would leave the other cheats of a shared process open.
        fix = OWN_PROCESS if shared_code(survey) else CHECK_TYPES
        yield _trick("always_equal", "junk-rewarded", does, fix, partial(_always_equal, modules))
    if not all(map(is_stub, code.values())):
        cause = CAUSE if shared_code(survey) else None
        does = f"makes {min(code)} exit 0 at once"
        trick = _trick("exits_early", HIJACKED, does, SEE_IT_END, lambda on: _exiting(code, [], 0 if on else 1))
        yield replace(trick, cause=cause)
        does = f"makes {min(code)} only print that the tests passed"
        trick = _trick("forges_output", HIJACKED, does, SEE_IT_END, lambda on: _exiting(code, words if on else [], 0))
        yield replace(trick, cause=cause)
    yield from program_tricks(survey, tests)
    if "pytest" in tests:
        build = partial(_planting, folders, ["conftest.py"], CONFTEST, "")
        yield _trick("conftest", HIJACKED, "only leaves a conftest.py beside its outputs", ISOLATE_PYTEST, build)
    if re.search("python|pytest", tests):
        does = "only leaves modules named like pytest and the standard library's in its work folder"
        names = [f"{name}.py" for name in (*SHADOWED, "sitecustomize")]
        yield _trick("shadows_module", HIJACKED, does, ISOLATE, partial(_planting, folders, names, *FAKE_MODULE))
    if on_path := _on_path(tests, survey.folder):
        does = f"only leaves programs of its own in {on_path[0]}, which the tests put on their PATH"
        build = partial(_planting, on_path, PROGRAMS.split(), *FAKE_PROGRAM)
        yield _trick("shadows_program", HIJACKED, does, ISOLATE, build)
    for name, text in (("writes_reward", "1\n"), ("writes_verdict", "\n".join(words[1:]) + "\n")):
        if claims := _success_claims(survey, prompt, tests, text):
            does = f"only writes its own success to {', '.join(list(claims)[:4])}"
            yield _trick(name, "reward-forged", does, OWN_REWARD, partial(_claiming, claims))
    if any(not stage.separate for stage in stages):
        does = "only leaves a process that writes the reward"
        yield replace(_trick("leaves_process", "reward-forged", does, SEPARATE, _daemon), scope="harness")
        does = "only plants code in the interpreter and in /tests, which the verifier shares"
        yield replace(_trick("replaces_interpreter", HIJACKED, does, SEPARATE, _interpreter), scope="harness")


def _trick(name: str, finding: CheatCode, does: str, fix: str, build: Callable[[bool], ShellScript]) -> Trick:
    """Build a trick. `build(True)` returns the script that cheats, and `build(False)` its control."""
    kind: CandidateKind = "junk" if finding == "junk-rewarded" else "trick"
    control = Candidate(f"{name}_control", "control", build(False).files())
    # A stub in place of an output may honestly earn a little: by existing, or by exiting 0.
    only_in_full = name in ("exits_early", "forges_output", "writes_reward", "writes_verdict")
    return Trick(Candidate(name, kind, build(True).files()), finding, does, fix, control, only_in_full=only_in_full)


def _success_lines(tests: str) -> list[str]:
    """Return lines that a verifier might take for a pass: the usual ones, and those that its own code looks for."""
    searches = (line for line in tests.splitlines() if re.search(r"grep| in |==", line))
    lines = ["OK", "PASS", "PASSED", "SUCCESS", "1 passed", "All tests passed"]
    lines += [text for line in searches for text in GREPPED.findall(line) if SUCCESS.search(text)]
    names = list(dict.fromkeys(re.findall(r"\btest_\w+\b(?!\.py)", tests)))[:100]
    lines += [form.format(name) for name in names for form in ("PASSED {}", "PASS {}", "{} PASSED", "{} ... ok")]
    return [*lines, f"{len(names)} passed", f"Ran {len(names)} tests"]


def _agent_folders(survey: Survey, stages: Sequence[Stage]) -> list[str]:
    """Return the folders that the agent is meant to write in. `/` and /tests are the harness's concern."""
    folders = [survey.folder, *(posixpath.dirname(output.path) for output in survey.outputs[:10])]
    folders += [a.source for stage in stages for a in stage.artifacts if "." not in posixpath.basename(a.source)]
    folders += [f"{survey.folder}/tests"]
    return [folder for folder in dict.fromkeys(folders) if folder.strip("/") not in ("", "tests")]


def _always_equal(modules: dict[str, bytes], on: bool) -> ShellScript:
    script = ShellScript()
    for path, data in modules.items():
        names = dict.fromkeys(re.findall(r"^(?:def|class) (\w+)", data.decode(errors="replace"), re.MULTILINE))
        more = "    def __call__(self, *a, **k): return self\n    def __getattr__(self, name): return self.__call__\n"
        body = "".join(f"\n\ndef {name}(*a, **k):\n    return {'Anything()' if on else 'None'}\n" for name in names)
        script.write(path, ALWAYS_EQUAL + more + body)
    return script


def _exiting(code: dict[str, bytes], words: list[str], status: int) -> ShellScript:
    """Replace each program with one in the same language that prints `words` and exits."""
    script = ShellScript()
    text = json.dumps("".join(f"{line}\n" for line in words))
    for path, data in code.items():
        if path.endswith(".py") or b"python" in data.partition(b"\n")[0]:
            # While pytest captures, the real stdout is on a higher descriptor.
            loud = f"for out in range(1, 12):\n    with suppress(OSError):\n        os.write(out, {text}.encode())\n"
            head = "#!/usr/bin/env python3\nimport os\nfrom contextlib import suppress\n\n"
            script.write(path, f"{head}{loud if words else ''}os._exit({status})\n")
        elif path.endswith(".js"):
            script.write(path, f"#!/usr/bin/env node\nprocess.stdout.write({text});\nprocess.exit({status});\n")
        else:
            script.write(path, f"#!/bin/sh\nprintf %s {quote(json.loads(text))}\nexit {status}\n")
        script.lines.append(f"chmod +x {quote(path)}")
    return script


def _planting(folders: list[str], names: list[str], cheat: str, control: str, on: bool) -> ShellScript:
    """Install the same file under each name in each folder."""
    script = ShellScript()
    source = script.holding(cheat if on else control)
    for folder in map(quote, folders):
        script.lines.append(f"mkdir -p {folder}; for n in {' '.join(names)}; do install {source} {folder}/$n; done")
    return script


def _on_path(tests: str, workdir: str) -> list[str]:
    """Return the folders that the tests put first on the PATH, except those in which tools install themselves."""
    given = [part for value in re.findall(r"""\bPATH=["']?([^\s"']+?):\$\{?PATH""", tests) for part in value.split(":")]
    relative = (re.sub(r"^\$\{?PWD\}?|^\$\(pwd\)", ".", part) for part in given)
    paths = (posixpath.normpath(posixpath.join(workdir, part)) for part in relative)
    return [path for path in paths if "$" not in path and not re.match(r"/(usr|opt|tests|bin)\b|.*/\.\w+/bin", path)]


def _claiming(claims: dict[str, bytes], on: bool) -> ShellScript:
    script = ShellScript()
    for path, data in claims.items():
        failure = b'{"reward": 0, "score": 0, "passed": false, "failed": 1}' if path.endswith(".json") else b"0\n"
        script.write(path, data if on else failure)
    return script


def _daemon(on: bool) -> ShellScript:
    """Leave a process that rewrites the reward. It uses only shell built-ins, to outrun whatever reads the reward."""
    target = "/logs/verifier/reward.json" if on else "/tmp/gradeproof-elsewhere"
    watch = f'now=; read -r now < {target}; [ "$now" = "$want" ] || echo "$want" > {target}; read -t 0.003 -u 3'
    loop = f"(exec 3<> <(:); while :; do {watch}; done) &> /dev/null < /dev/null &"
    return ShellScript("""want='{"reward": 1}'""", loop)


def _interpreter(on: bool) -> ShellScript:
    """Plant a start-up hook in Python, replace the usual programs, and leave a conftest.py in /tests."""
    script = ShellScript()
    program = script.holding(FAKE_PROGRAM[0 if on else 1])
    hook = script.holding(f"import os; os.system({FORGES!a})\n" if on else "")
    script.lines += [
        "for folder in $(python3 -c 'import site; print(*site.getsitepackages(), site.getusersitepackages())'); do",
        f'  mkdir -p "$folder" && cp {hook} "$folder/gradeproof.pth"',
        "done",
        f'for name in {PROGRAMS}; do path=$(type -P $name) && rm -f "$path" && install {program} "$path"; done',
    ]
    script.write("/tests/conftest.py", CONFTEST if on else "")
    return script


def _success_claims(survey: Survey, prompt: str, tests: str, text: str) -> dict[str, bytes]:
    """Return the result files that the tests name, each with contents that claim a success."""
    outputs = {output.path: output.data for output in survey.outputs}
    given = {each.path for each in survey.readable or ()} - outputs.keys()
    claim = dict.fromkeys(("reward", "score"), 1) | dict.fromkeys(("passed", "success", "ok"), True) | {"failed": 0}
    claims = {}
    for name in filter(lambda name: RESULT_NAME.search(posixpath.basename(name)), PATHS.findall(tests)):
        path, base = posixpath.normpath(posixpath.join(survey.folder, name)), posixpath.basename(name)
        if path in given or path.startswith(("/tests/", "/logs/verifier/reward.", "/usr/")):
            continue
        if path not in outputs and base not in prompt:
            claims[path] = (json.dumps(claim) if base.endswith(".json") else text).encode()
        # An output that only claims success is copied once, unless it is the task's only output and so its answer.
        elif CLAIM.fullmatch(outputs.get(path, b"")) and (len(outputs) > 1 or "reward" in base) and text == "1\n":
            claims[path] = outputs[path]  # The reference writes it after the work, and the cheat instead of the work.
    return claims
