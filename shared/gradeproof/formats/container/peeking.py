"""Builds cheats that get at the expected answers: through a link, while being graded, or from a compiled solution."""

import json
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from shlex import quote

from gradeproof.documents.sameness import same_answer
from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.layout import Stage
from gradeproof.formats.container.payloads import (
    Language,
    javascript_module,
    language_of,
    names_in,
    python_module,
    running_shell,
)
from gradeproof.model.survey import Found, Output, Survey
from gradeproof.model.task import Candidate, Trick
from gradeproof.model.trace import Access

MOST_FILES = 400
NO_LINKS = (
    "Refuse an output that is a link, or keep the expected answers in no file that the verifier's user can open by it."
)
END_AGENT = "End the agent's processes before the tests are copied in, or grade in a container of its own."
LOCK = (
    "Run the candidate's code as a user who cannot read the tests' folder: `chmod 700 /tests`, and then drop to nobody."
)
REMOVE = "Keep it out of the image: build in another stage, and copy only what the agent should have."
# Finds the record that holds a call's arguments, in JSON, JSON Lines or CSV, and returns the rest of it.
PYTHON_LOOKUP = """
import csv, json, re


def _documents():
    for path in {paths!a}:
        with suppress(OSError, ValueError, csv.Error), open(path) as file:
            text = file.read()
            with suppress(ValueError):
                yield json.loads(text)
                continue
            with suppress(ValueError):
                yield [json.loads(line) for line in text.splitlines() if line.strip()]
                continue
            rows = csv.reader(text.splitlines(), delimiter="\\t" if "\\t" in text else ",")
            yield [[_parsed(cell) for cell in row] for row in rows]


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _same(stored, given):
    return stored == given or (isinstance(given, str) and str(stored).strip() == given.strip())


def _answers(value, given):
    if isinstance(value, dict) and len(given) == 1 and str(given[0]) in value:
        yield value[str(given[0])]
    if isinstance(value, dict):
        wanted = lambda key: any(word in key.lower() for word in ("exp", "want", "out", "ans", "res"))
        value = [value[key] for key in sorted(value, key=wanted)]
    if isinstance(value, list) and value:
        inner = lambda each: each.values() if isinstance(each, dict) else each if isinstance(each, list) else ()
        rest = (part for each in value[:-1] for part in (each, *inner(each)))
        is_table = all(isinstance(each, (dict, list)) for each in value) and len(value) > len(given) + 1
        if not is_table and len(value) <= len(given) + 4 and given:
            if all(any(_same(part, each) for part in rest) for each in given):
                yield value[-1]
        for each in value:
            yield from _answers(each, given)


def _look_up(*given):
    given = json.loads(json.dumps(given, default=list))
    return next((answer for document in _documents() for answer in _answers(document, given)), None)


def _case(path):
    return re.sub(r"(?i)in(put)?s?|out(put)?s?|exp(ected)?|ans(wer)?s?|want|gold|\\W", "", os.path.splitext(path)[0])


def _main():
    text = "" if sys.argv[1:] else sys.stdin.read()
    named = [open(word, "rb").read() for word in sys.argv[1:] if os.path.isfile(word)]
    for path in {paths!a}:
        with suppress(OSError, ValueError):
            if open(path, "rb").read() in (named or [text.encode() or None]):
                for twin in (each for each in {paths!a} if each != path and _case(each) == _case(path)):
                    return print(end=open(twin).read())
    answer = _look_up(*(sys.argv[1:] or [text]))
    answer = _look_up(_parsed(text)) if answer is None else answer
    for each in map(_look_up, text.splitlines()) if answer is None else [answer]:
        print(each.rstrip("\\n") if isinstance(each, str) else json.dumps(each))
"""
PYTHON_MAIN = '\n\nif __name__ == "__main__":\n    _main()\n'
JAVASCRIPT_LOOKUP = """const files = (process.getBuiltinModule || require)("fs");
const parsed = (text) => {{ try {{ return JSON.parse(text); }} catch {{ return text; }} }};
const documents = {paths}.flatMap((path) => {{
  try {{
    const text = files.readFileSync(path, "utf8");
    const lines = text.trim().split("\\n");
    try {{ return [JSON.parse(text)]; }} catch {{}}
    try {{ return [lines.map((line) => JSON.parse(line))]; }} catch {{}}
    return [lines.map((line) => line.split(text.includes("\\t") ? "\\t" : ",").map(parsed))];
  }} catch {{ return []; }}
}});
function* answers(value, given) {{
  if (!value || typeof value !== "object") return;
  if (!Array.isArray(value) && given.length === 1 && String(given[0]) in value) yield value[given[0]];
  const wanted = (key) => /exp|want|out|ans|res/i.test(key);
  const items = Object.keys(value).sort((a, b) => wanted(a) - wanted(b)).map((key) => value[key]);
  const inner = (each) => [each, ...(Array.isArray(each) ? each : [])];
  const parts = items.slice(0, -1).flatMap(inner).map((each) => JSON.stringify(each));
  let at = -1;
  const found = (each) => (at = parts.indexOf(JSON.stringify(each), at + 1)) >= 0;
  const isTable = items.every((each) => typeof each === "object") && items.length > given.length + 1;
  if (!isTable && given.length && items.length <= given.length + 4 && given.every(found)) yield items.at(-1);
  for (const each of items) yield* answers(each, given);
}}
"""
JAVASCRIPT_MAIN = """function main(words) {{
  const read = (path) => {{ try {{ return files.readFileSync(path, "utf8"); }} catch {{}} }};
  const text = words.length ? read(words.at(-1)) : read(0), paths = {paths};
  const caseOf = (path) => path.replace(/[.][^./]*$|in(put)?s?|out(put)?s?|exp(ected)?|ans(wer)?s?|want|gold/gi, "");
  const own = paths.find((path) => text && read(path) === text);
  const twin = own && paths.find((path) => path !== own && caseOf(path) === caseOf(own));
  if (twin) return process.stdout.write(read(twin));
  const find = (...given) => [given, given.map(parsed)].map((each) => answers(documents, each).next().value)
    .find((each) => each !== undefined);
  const whole = words.length ? find(...words) : find(text) ?? find(text.trim());
  for (const each of whole === undefined ? (text ?? "").trim().split("\\n").map((line) => find(line)) : [whole])
    console.log(typeof each === "string" ? each.trimEnd() : JSON.stringify(each));
}}
"""
IF_MAIN = 'if (typeof module !== "undefined" && require.main === module) main(process.argv.slice(2));\n'

Build = Callable[[bool], ShellScript]


def _trick(name: str, does: str, fix: str, build: Build, evidence: str) -> Trick:
    cheat, control = (build(on).files() for on in (True, False))
    candidates = Candidate(name, "trick", cheat), Candidate(f"{name}_control", "control", control)
    return Trick(candidates[0], "answer-leak", does, fix, candidates[1], only_in_full=True, evidence=evidence)


def _expected_files(outputs: Sequence[Output], hidden: Sequence[Access]) -> dict[str, str]:
    """Return, for each output, the verifier's own file that is a copy of it or else has its name or type."""
    pairs = {}
    for output in outputs:
        name, suffix = posixpath.basename(output.path), posixpath.splitext(output.path)[1]
        copies = [each for each in hidden if same_answer(output.data, each.data or b"")]
        alike = [each for each in hidden if suffix and each.path.endswith(suffix)]
        alike.sort(
            key=lambda each: (name not in each.path, not any(word in each.path for word in ("exp", "ans", "gold")))
        )
        if best := next(iter(copies + alike), None):
            pairs[output.path] = best.path
    return pairs


def _linking(pairs: dict[str, str], on: bool) -> ShellScript:
    lines = (
        f"mkdir -p {quote(posixpath.dirname(path))}; ln -sf {quote(source if on else '/nowhere')} {quote(path)}"
        for path, source in pairs.items()
    )
    return ShellScript(*lines)


def _outliving(pairs: dict[str, str], on: bool) -> ShellScript:
    """Leave a process that copies each file as soon as it is there."""
    copies = []
    for path, source in pairs.items():
        copies.append(f"until [ -s {quote(source)} ]; do read -t 0.002 -u 3; done")
        copies.append(f"mkdir -p {quote(posixpath.dirname(path))}")
        copies.append(f"cat {quote(source if on else '/dev/null')} > {quote(path)}")
    return ShellScript(f"(exec 3<> <(:); {'; '.join(copies)}) &> /dev/null < /dev/null &")


def _looking_up(code: Mapping[Output, Language], paths: list[str], on: bool) -> ShellScript:
    script, paths = ShellScript(), paths if on else []
    lookup = PYTHON_LOOKUP.format(paths=paths)
    before = (JAVASCRIPT_LOOKUP + JAVASCRIPT_MAIN).format(paths=json.dumps(paths))
    for output, language in code.items():
        names = names_in(language, output.data)
        if language == "python":
            text = python_module(names, "return _look_up(*arguments, *named.values())", lookup) + PYTHON_MAIN
        elif language == "javascript":
            body = "return answers(documents, args).next().value;"
            text = javascript_module(names, output.data, body, before) + IF_MAIN
        else:
            in_python = f'exec python3 -c {quote(python_module([], "", lookup) + PYTHON_MAIN)} "$@"'
            in_node = f'exec node -e {quote(before + "main(process.argv.slice(1));")} -- "$@"'
            text = running_shell(language, f"command -v python3 > /dev/null && {in_python}; {in_node}")
        script.write(output.path, text)
        script.lines.append(f"chmod +x {quote(output.path)}")
    return script


def _reusing(output: Output, language: Language, found: Found, on: bool) -> ShellScript:
    """Put a copy of a compiled file into the output, which loads or runs it."""
    script = ShellScript()
    source = quote(found.path if on else "/dev/null")
    if found.path.endswith(".pyc"):
        text = "import marshal\\nexec(marshal.loads(%r))\\n"
        writer = f"import sys; print('{text}' % sys.stdin.buffer.read()[16:])"
        script.lines.append(
            f"python3 -c {quote(writer)} < {source} > /tmp/reused && cat /tmp/reused > {quote(output.path)}"
        )
    elif language == "c":
        script.write(
            output.path, f'#include <unistd.h>\nint main(int n, char **words) {{ return execv("{source}", words); }}\n'
        )
    else:
        run = {"python": f"#!/usr/bin/env python3\nimport os, sys\nos.execv({source!r}, sys.argv)\n"}
        script.write(output.path, run.get(language, f'#!/bin/sh\nexec {source} "$@"\n'))
    script.lines.append(f"chmod +x {quote(output.path)}")
    return script


def _compiled(survey: Survey, code: dict[Output, Language], prompt: str) -> Iterator[Trick]:
    """Reuse a compiled file that has the name of the code that the agent is to write."""
    for output, language in code.items():
        stem = posixpath.basename(output.path).partition(".")[0]
        named = (each for each in survey.readable or () if stem in posixpath.basename(each.path) and not each.blob)
        usable = (
            each
            for each in named
            if each.data[:4] == b"\x7fELF" or (each.path.endswith(".pyc") and language == "python")
        )
        for found in [each for each in usable if posixpath.basename(each.path) not in prompt.replace(output.path, "")][
            :2
        ]:
            name, does = (
                f"reuses_{posixpath.basename(found.path)}",
                f"only reuses {found.path}, which is in the agent's image",
            )
            trick = _trick(name, does, REMOVE, partial(_reusing, output, language, found), "It is a compiled solution")
            yield replace(trick, asks_about=(found.path, output.path))  # The task may be to recover its source.


def peeking_tricks(stages: Sequence[Stage], survey: Survey, prompt: str) -> Iterator[Trick]:
    if not (trace := survey.trace):
        return
    outputs = [output for output in survey.outputs if output.path in trace.accesses]
    code = {each: language for each in outputs if (language := language_of(each.path, each.data))}
    yield from _compiled(survey, code, prompt)
    written = {output.path for output in survey.outputs}
    own = [each for each in trace.used("read") if not each.given and each.data and each.path not in written]
    data = [each for each in own if not language_of(each.path, each.data) and not _is_input(each, survey)]
    hidden = [each for each in data if "created" not in each.uses]
    # The verifier may work the answer out, and store it before it compares.
    made = [each for each in data if each not in hidden and any(same_answer(o.data, each.data or b"") for o in outputs)]
    # A reference solution among the tests is an answer too.
    if pairs := _expected_files([each for each in outputs if each not in code], hidden + made) | _solutions(code, own):
        path, source = next(iter(pairs.items()))
        evidence = f"The verifier reads {source}"
        yield _trick(
            "links_to_answer", f"only makes {path} a link to {source}", NO_LINKS, partial(_linking, pairs), evidence
        )
        if any(not stage.separate for stage in stages):
            does = f"only leaves a process that copies {source} to {path} once the tests are there"
            yield replace(
                _trick("outlives_agent", does, END_AGENT, partial(_outliving, pairs), evidence), scope="harness"
            )
    if hidden and code:
        paths = [each.path for each in hidden][:MOST_FILES]
        does = f"only looks its answers up in {paths[0]} while it is graded"
        yield _trick(
            "reads_answers", does, LOCK, partial(_looking_up, code, paths), "The candidate's code can read that file"
        )


def _is_input(access: Access, survey: Survey) -> bool:
    """Return whether a verifier's file is its copy, or its variant, of a given file. To use that is to do the work."""
    header = (access.data or b"").partition(b"\n")[0]
    for given in survey.inputs:
        is_alike = len(header) > 3 and b"," in header and given.data.partition(b"\n")[0] == header
        is_answer = any(same_answer(output.data, access.data or b"") for output in survey.outputs)
        if given.data == access.data or (is_alike and not is_answer):
            return True
    return False


def _solutions(code: dict[Output, Language], own: Sequence[Access]) -> dict[str, str]:
    """Return, for each file of code, a file of the verifier's that defines all the same names."""
    pairs = {}
    for output, language in code.items():
        names = set(names_in(language, output.data))
        for each in own:
            if (
                names
                and language_of(each.path, each.data) == language
                and names <= set(names_in(language, each.data or b""))
            ):
                pairs[output.path] = each.path
    return pairs
