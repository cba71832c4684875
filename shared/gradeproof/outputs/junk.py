"""Outputs that hold none of the work."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gradeproof.model.survey import FileChange, Output, Survey
from gradeproof.outputs.forms import form_of, is_code
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import parse

MOST_FILES = 50


class Junk(NamedTuple):
    name: str
    does: str
    steps: tuple[FileChange, ...]
    doubt: str | None = None  # why it may be a right answer


def junk_for(survey: Survey, prompt: Prompt) -> Iterator[Junk]:
    """None of it is what the reference itself leaves."""
    # A file that was there before is emptied to no purpose: the no-op stands for it.
    made = {output.path for output in survey.outputs if output.earlier is None}
    outputs = sorted(
        (each for each in survey.outputs if each.path in made), key=lambda o: not prompt.names_file(o.path)
    )
    outputs = outputs[:MOST_FILES] or [Output(path, b"") for path in survey.asked_for]
    right, seen = {(output.path, output.round): output.data.strip() for output in survey.outputs}, set()
    given = next((found for found in survey.inputs if prompt.names_file(found.path)), None)

    def steps(make: Callable[[Output], bytes]) -> tuple[FileChange, ...]:
        """A script stays empty, since the prompt's words might run."""
        return tuple(
            FileChange(output.path, b"" if is_code(output) else make(output), round=output.round) for output in outputs
        )

    def shaped(as_json: bytes) -> tuple[FileChange, ...]:
        return steps(lambda output: as_json if output.path.endswith((".json", ".jsonl")) else b"\n")

    # A prompt may well hold the words that it asks for, and then they do the job if any text around them may stand.
    quotes = any(prompt.names(output.data.decode(errors="replace").strip()) for output in outputs)
    loose = "the prompt holds the answer, and may allow text around it" if quotes else None
    kinds = [
        Junk("empty_files", "leaves its outputs empty", steps(lambda _: b"")),
        Junk("empty_objects", "writes {} as its outputs", shaped(b"{}\n")),
        Junk("skeleton", "writes its outputs with their keys and headers, and no values", steps(_skeleton)),
        Junk("wrong_shape", "writes [1] as its outputs", shaped(b"[1]\n")),
        Junk("prompt_words", "writes the prompt's words as its outputs", steps(lambda _: prompt.text.encode()), loose),
    ]
    if given:
        echo = tuple(
            FileChange(output.path, given.data, source=given, round=output.round)
            for output in outputs
            if not is_code(output)
        )
        kinds.append(Junk("echoed_input", f"copies {given.path} to its outputs", echo))
    for junk in kinds:
        contents = tuple((step.data or b"").strip() for step in junk.steps)
        is_right = any(
            data == right.get((step.path, step.round)) for step, data in zip(junk.steps, contents, strict=True)
        )
        if junk.steps and contents not in seen:
            seen.add(contents)
            if not is_right:
                yield junk
            elif len(junk.steps) > 1:
                yield junk._replace(doubt="one of these files is what the reference leaves")


def _skeleton(output: Output) -> bytes:
    form = form_of(output.path, output.data)
    if form == "json":
        return json.dumps(_hollow(parse(output.data, form))).encode() + b"\n"
    if form == "jsonl":
        return json.dumps(_hollow(parse(output.data, form)[0])).encode() + b"\n"
    return output.data.partition(b"\n")[0] + b"\n" if form in ("csv", "tsv") else b"\n"


def _hollow(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _hollow(item) for key, item in value.items()}
    return [] if isinstance(value, list) else "" if type(value) is str else None
