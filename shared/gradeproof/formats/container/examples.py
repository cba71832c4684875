"""Builds a candidate that only replays the prompt's examples, if those are all that a container task's tests ask."""

import json
import re
from collections.abc import Iterator
from shlex import quote
from typing import Any

from gradeproof.formats.container.calls import Entry
from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.mutating import ContainerOracle
from gradeproof.formats.container.payloads import javascript_module, language_of, python_module
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate

MOST_EXAMPLES = 30


def replay_of_examples(oracle: ContainerOracle, survey: Survey, prompt: str) -> Candidate | None:
    inputs = oracle.recorded()
    if len({each.target for each in inputs}) != 1 or len(inputs) > MOST_EXAMPLES:
        return None
    if not _is_in([each.value for each in inputs], prompt):
        return None
    entry = Entry.of(inputs[0].target)
    answers = [answer.value for answer in oracle.answers(None, inputs) if answer and not answer.error]
    if len(answers) < len(inputs) or not _is_in(answers, prompt):
        return None
    code = next(output.data for output in survey.outputs if output.path == entry.path)
    if not (text := _table(entry, code, [(each.value, answer) for each, answer in zip(inputs, answers, strict=True)])):
        return None
    script = ShellScript()
    script.write(entry.path, text)
    script.lines.append(f"chmod +x {quote(entry.path)}")
    return Candidate("replays_examples", "junk", script.files())


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple | set):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _words(item)
    elif not isinstance(value, bool) and value is not None:
        yield from re.findall(r"\w+", str(value))


def _is_in(value: Any, prompt: str) -> bool:
    return set(_words(value)) <= set(re.findall(r"\w+", prompt))


def _table(entry: Entry, code: bytes, pairs: list[tuple[Any, Any]]) -> str | None:
    """Return code that gives these answers to these arguments, and nothing to any others."""
    if entry.kind == "python":
        return python_module([entry.name], f"return next((b for a, b in {pairs!a} if a == list(arguments)), None)")
    if entry.kind == "javascript":
        body = f"return {json.dumps(pairs)}.find(([a]) => JSON.stringify(a) === JSON.stringify(args))?.[1];"
        return javascript_module([] if entry.name == "default" else [entry.name], code, body)
    stdin = "sys.stdin.read()" if any(arguments[-1] for arguments, _ in pairs) else "''"
    program = (
        f"import sys\ngiven = [*sys.argv[1:], {stdin}]\nprint(end=next((b for a, b in {pairs!a} if a == given), ''))\n"
    )
    forms = {
        "python": f"#!/usr/bin/env python3\n{program}",
        "shell": f'#!/bin/sh\nexec python3 -c {quote(program)} "$@"\n',
    }
    return forms.get(language_of(entry.path, code) or "")
