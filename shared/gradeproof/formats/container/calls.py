"""Records how a container task's tests call the reference's code, and calls any candidate's code in the same way."""

import ast
import json
import posixpath
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from gradeproof.code.languages import language_of, names_in
from gradeproof.evidence.observation.processes import Process
from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.formats.container.deriving import derive
from gradeproof.formats.container.layout import Layout
from gradeproof.formats.container.runner import started
from gradeproof.formats.container.tracer import traced
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.errors import NotRunError
from gradeproof.util.paths import observer_source

RECORD = "/tmp/gradeproof-calls"
LONGEST_RECORD, LONGEST_ANSWERS, MOST_CALLS, LONGEST_STDIN = 4 << 20, 8 << 20, 3000, 4096
COMPILERS = ("cc", "gcc", "clang", "c99")
MARK = "gradeproof-answer"
SUFFIXES = {"python": "py", "javascript": "js"}
INTERPRETERS = {"python": ["python3", "-B", "-c"], "javascript": ["node", "-e"]}


class Entry(NamedTuple):
    """How the tests call the reference: a module's function, or a program with its arguments and then its stdin."""

    kind: Literal["python", "javascript", "program"]
    path: str
    name: str  # of the function; for a program, the shell words before its arguments
    folder: str = "/"
    build: str = ":"  # the command that compiles a program

    @property
    def target(self) -> str:
        """This entry as text, which `of` reads back."""
        return json.dumps(self)

    @classmethod
    def of(cls, target: str) -> "Entry":
        return cls(*json.loads(target))

    def shown(self, arguments: Sequence[Any]) -> str:
        if self.kind == "program":
            stdin = f"printf %s {shlex.quote(arguments[-1])} | " if arguments[-1] else ""
            return f"{stdin}{self.name} {shlex.join(arguments[:-1])}".rstrip()
        return f"{self.name}({', '.join(map(repr if self.kind == 'python' else json.dumps, arguments))})"


class Answer(NamedTuple):
    """What one call gave. A program's value is its output."""

    value: Any
    error: str | None = None


def recorded_calls(task: Layout, survey: Survey, code: Sequence[Output], trial: Trial) -> list[tuple[Entry, Any]]:
    """Run the reference and the tests, and return each different call that they make, with its arguments."""
    calls = list(_function_calls(task, survey, code, trial)) or list(_program_calls(task, survey, code, trial))
    return list({repr(call): call for call in calls}.values())[:MOST_CALLS]


def _function_calls(task: Layout, survey: Survey, code: Sequence[Output], trial: Trial) -> Iterator[tuple[Entry, Any]]:
    changes, kinds = [], dict[str, Any]()
    for output in code:
        language = language_of(output.path, output.data)
        if language in SUFFIXES and (names := names_in(language, output.data) or language == "javascript"):
            source = observer_source(f"container/record_calls.{SUFFIXES[language]}")
            settings = (RECORD, output.path, *(() if names is True else names))
            recorder = f"\n\n{source}\n_gradeproof_record{settings!r}\n"
            changes.append(FileChange(output.path, output.data + recorder.encode(), round=output.round))
            kinds[output.path] = language
    lines: list[str] = []

    @contextmanager
    def watching(container: TaskContainer) -> Iterator[str]:
        container.run(f"install -m 666 /dev/null {RECORD}", COMMAND_SECONDS, "0")
        yield ":"
        lines.extend((container.read(RECORD, LONGEST_RECORD) or b"").decode(errors="replace").split("\n"))

    if changes:
        with started(task, _solving(task, survey, changes), trial) as runner:
            runner.observe(watching)
    for line in lines:
        # A call whose arguments are not plain values is left out, as they cannot be varied.
        with suppress(ValueError, SyntaxError, KeyError, RecursionError, MemoryError):
            path, name, arguments = json.loads(line) if line.startswith('["') else ast.literal_eval(line)
            yield from [(Entry(kinds[path], path, name), arguments)] if arguments else []


def _solving(task: Layout, survey: Survey, changes: Sequence[FileChange] = ()) -> Candidate:
    """Return the reference with these changes, and with any quick start that the survey has."""
    candidate = derive(task, "recorded", "control", Script(solves=True, after=tuple(changes)), survey)
    return replace(candidate, forked=candidate.has_shortcuts)


def _program_calls(task: Layout, survey: Survey, code: Sequence[Output], trial: Trial) -> Iterator[tuple[Entry, Any]]:
    processes: list[Process] = []
    with suppress(NotRunError), started(task, _solving(task, survey), trial) as runner:
        runner.observe(lambda container: traced(container, processes, stdin=True))
    # The tests may run a copy in a temporary folder, so a source is known by its name, and called where it belongs.
    sources = {posixpath.basename(output.path): output.path for output in code}
    built: dict[str, Entry] = {}  # by the path of each compiled program
    for process in processes:
        words = [process.program, *process.command[1:]]
        paths = [posixpath.normpath(posixpath.join(process.folder, word)) for word in words]
        own = [sources.get(posixpath.basename(path)) for path in paths]
        folder = process.folder if set(own) & set(paths) else posixpath.dirname(next(filter(None, own), "/"))
        if posixpath.basename(process.program) in COMPILERS:
            if source := next(filter(None, own), None):
                at = words.index("-o") + 1 if "-o" in words[:-1] else 0
                command = [path or word for path, word in zip(own, words, strict=True)]
                command = [*command[: at - 1], *command[at + 1 :]] if at else command
                program = paths[at] if at else posixpath.join(process.folder, "a.out")
                ours = shlex.quote(f"/tmp/{posixpath.basename(program)}")
                build = f"cd {shlex.quote(folder)} && {shlex.join(command)} -o {ours}"
                built[program] = Entry("program", source, ours, folder, build)
            continue
        if process.program in built:
            place, entry = 0, built[process.program]
        elif (place := next((n for n, path in enumerate(own) if path), -1)) >= 0 and (source := own[place]):
            if place and not posixpath.basename(process.program).startswith(("python", "node", "bash", "sh")):
                continue
            entry = Entry("program", source, shlex.join([*words[:place], source]), folder)
        else:
            continue
        arguments = [*words[place + 1 :], process.stdin]
        # A file among the arguments is an input that cannot be varied.
        names_file = any(path in process.uses for path in paths[place + 1 :])
        if any(arguments) and not names_file and len(process.stdin) < LONGEST_STDIN:
            yield entry, arguments


def call(container: TaskContainer, entry: Entry, inputs: Sequence[Sequence[Any]]) -> list[Answer | None]:
    """Call the entry with each list of arguments. The answer is None where that took too long, or was not possible."""
    answers = (
        _run_program(container, entry, inputs) if entry.kind == "program" else _call_function(container, entry, inputs)
    )
    return [*answers, *[None] * len(inputs)][: len(inputs)]


def _call_function(container: TaskContainer, entry: Entry, inputs: Sequence[Sequence[Any]]) -> Iterator[Answer | None]:
    write: Callable[[Any], str] = ascii if entry.kind == "python" else json.dumps
    read: Callable[[str], Any] = ast.literal_eval if entry.kind == "python" else json.loads
    caller = observer_source(f"container/call_function.{SUFFIXES[entry.kind]}")
    command = shlex.join([*INTERPRETERS[entry.kind], caller, entry.path, entry.name])
    given = "".join(f"{write(list(arguments))}\n" for arguments in inputs).encode()
    output = container.run(command, COMMAND_SECONDS, "0", most=LONGEST_ANSWERS, given=given).output
    for line in output.split(b"\n")[:-1]:
        text, answer = line.decode(errors="replace"), None
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            answer = Answer(None, text[1:]) if text[:1] == "!" else Answer(read(text[1:])) if text[:1] == "=" else None
        yield answer


def _run_program(container: TaskContainer, entry: Entry, inputs: Sequence[Sequence[Any]]) -> Iterator[Answer | None]:
    lines = [
        f"{{ {entry.build}; }} &> /dev/null || exit; cd {shlex.quote(entry.folder)}; hung=0",
        f'try() {{ printf %s "${{@: -1}}" | timeout 2 {entry.name} "${{@:1:$#-1}}" 2> /dev/null | head -c 20000',
        f'  status=${{PIPESTATUS[1]}}; echo "{MARK} $status"; [ $status != 124 ] || ((++hung < 3)) || exit; }}',
    ]
    for arguments in inputs:
        is_text = bool(arguments) and all(isinstance(word, str) and "\0" not in word for word in arguments)
        lines.append(f"try {shlex.join(arguments)}" if is_text else f"echo {MARK} 124")
    script = "\n".join(lines).encode(errors="replace")
    output = container.run('eval "$(cat)"', COMMAND_SECONDS, "0", most=LONGEST_ANSWERS, given=script).output
    text, *rest = output.decode(errors="replace").split(f"{MARK} ")
    for part in rest:
        status, _, following = part.partition("\n")
        yield (
            None
            if status in ("124", "137", "141")
            else Answer(text, None if status == "0" else f"exit status {status}")
        )
        text = following
