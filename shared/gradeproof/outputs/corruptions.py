"""Makes wrong versions of the reference's outputs, and altered versions of its inputs."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from gradeproof.model.survey import FileChange, Found, Output
from gradeproof.outputs.forms import Location, change_for, describe, form_of, locations, value_at
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import NUMBER, Edit, Number, parse

MOST_FOR_A_FILE, MOST_WITHOUT_PROOF = 24, 2
FREE_FIELD = re.compile(
    "expla|reason|note|comment|descri|message|summary|rationale|justif|elapsed|duration|runtime|stamp|_at$|"
    "version|confidence|method|iteration|seed",
    re.IGNORECASE,
)
WORDING = {
    "number": "the number at {} changed",
    "word": "the string at {} changed",
    "flip": "the boolean at {} flipped",
    "quote": "the number at {} made a string",
    "drop": "{} dropped",
    "halve": "half of {} dropped",
    "empty": "{} emptied",
    "drop column": "the last column dropped",
}


class Corruption(NamedTuple):
    step: FileChange
    does: str
    doubt: str | None  # why it may be harmless


def corruptions(output: Output, again: bytes, prompt: Prompt) -> Iterator[Corruption]:
    """Yield wrong versions of an output. A value that differs in `again`, from a second run, is left alone."""
    doubt = None
    if not prompt.names_file(output.path):
        doubt = "the prompt does not name this file"
    elif prompt.leaves_open(output.path):
        doubt = "the prompt may leave this file open"
    whole = doubt or (None if output.earlier is None else "the file was there before")
    yield Corruption(FileChange(output.path, round=output.round), "removed", whole)
    if output.data.strip() and not doubt:
        yield Corruption(FileChange(output.path, b"", round=output.round), "emptied", whole)
    if not (form := form_of(output.path, output.data)):
        return
    document = parse(output.data, form)
    edits = {"json": _in_json, "jsonl": _in_json, "text": _in_text}.get(form, _in_table)(document, prompt)
    fitting = (
        Corruption(step, "with " + WORDING[how].format(describe(form, at)), doubt or own_doubt)
        for how, at, own_doubt in edits
        if _is_work(output, again, form, at) and (step := change_for(output, Edit(form, how, at)))
    )
    for corruption in islice(fitting, MOST_WITHOUT_PROOF if doubt else MOST_FOR_A_FILE):
        many = "the prompt may allow many answers" if prompt.open_ended else None
        yield corruption._replace(doubt=corruption.doubt or many)


def _is_work(output: Output, again: bytes, form: str, at: Location) -> bool:
    return bool(value_at(again, form, at) == value_at(output.data, form, at) != value_at(output.earlier, form, at))


def _in_json(document: Any, prompt: Prompt) -> Iterator[tuple[str, Location, str | None]]:
    doubts: dict[Location, str | None] = {}
    holders: dict[Location, Any] = {}
    quoted = False
    for at, value in locations(document):
        holders[at], doubt = value, doubts.get(at[:-1])
        if at and isinstance(key := at[-1], str):
            holder = holders[at[:-1]]
            # Keys that the prompt never names, with values all alike, are data: a count for each word, say.
            alike = len(holder) > 1 and len(set(map(type, holder.values()))) == 1
            is_data = alike and not any(map(prompt.names, holder))
            if is_data and key not in (next(iter(holder)), next(reversed(holder))):
                doubt = ""
            elif not is_data and not prompt.names(key):
                doubt = ""  # an extra of the reference's, which is not worth a lead
            elif prompt.leaves_open(key):
                doubt = doubt if doubt is not None else f"the prompt may leave {key} open"
        doubts[at] = doubt
        if doubt == "":
            continue
        key = next((step for step in reversed(at) if isinstance(step, str)), "")
        free = doubt or (f"{key} may have many right values" if FREE_FIELD.search(key) else None)
        if isinstance(value, Number):
            yield "number", at, free
            if not quoted:
                quoted = True
                yield "quote", at, "a lenient reading of a number may be meant"
        elif isinstance(value, bool):
            yield "flip", at, doubt
        elif isinstance(value, str):
            yield "word" if not NUMBER.fullmatch(value) else "number", at, free or _prose(value, prompt)
        elif isinstance(value, list) and value:
            yield "empty", at, doubt
            yield ("halve", at, free) if len(value) > 20 else ("drop", (*at, -1), free)
        if at and isinstance(at[-1], str):
            yield "drop", at, doubt


def _in_table(rows: list[list[str]], prompt: Prompt) -> Iterator[tuple[str, Location, str | None]]:
    header = rows[0]
    named = [prompt.names(title) for title in header]
    yield ("halve", (), None) if len(rows) > 20 else ("drop", (-1,), None)
    for column, (title, cell) in enumerate(zip(header, rows[-1], strict=False)):
        if named[column] or not any(named):
            doubt = None if named[column] or NUMBER.fullmatch(title) else f"the prompt does not name the column {title}"
            if FREE_FIELD.search(title) or prompt.leaves_open(title):
                doubt = f"{title} may have many right values"
            number = NUMBER.fullmatch(cell.strip())
            yield "number" if number else "word", (-1, column), doubt or _prose(cell, prompt)
    if len(header) > 1 and named[-1] and not prompt.leaves_open(header[-1]):
        yield "drop column", (), None


def _in_text(lines: list[str], prompt: Prompt) -> Iterator[tuple[str, Location, str | None]]:
    prose = next(filter(None, (_prose(line, prompt) for line in lines)), None)
    if len(lines) > 1 and lines[-1].strip():
        yield ("halve", (), prose) if len(lines) > 20 else ("drop", (-1,), prose)
    for index in [0, -1][: len(lines)]:
        line = lines[index]
        # A label beside a value may be the reference's own wording.
        labelled = None if prompt.names(line.strip()) or len(line.split()) == 1 else "the wording may be free"
        yield ("number", (index,), prose) if NUMBER.search(line) else ("word", (index,), prose or labelled)


def _prose(text: str, prompt: Prompt) -> str | None:
    is_prose = len(re.findall(r"[^\W\d_]{2,}", text)) > 3 or text.lstrip().startswith("#")
    return "it may be free text" if is_prose and not prompt.names(text.strip()) else None


def tamperings(given: Found) -> Iterator[FileChange]:
    """Yield at most two changes to an input: one with fewer rows, and one with another value."""
    if not (form := form_of(given.path, given.data)):
        return
    spots = list(locations(parse(given.data, form)))
    if form in ("csv", "tsv", "text"):
        spots = [(at, value) for at, value in spots if at[:1] != (0,) or len(spots) == 2]  # The header stays.
    lists = sorted(((at, v) for at, v in spots if isinstance(v, list)), key=lambda spot: -len(spot[1]))
    rows = [("halve", at) if len(items) > 3 else ("drop", (*at, -1)) for at, items in lists if len(items) > 1]
    texts = [(at, value) for at, value in reversed(spots) if isinstance(value, str)]
    values: list[tuple[str, Location]] = [("number", at) for at, value in texts if NUMBER.fullmatch(value.strip())]
    values += [("number" if NUMBER.search(value) else "word", at) for at, value in texts]
    for options in ([row for row in rows if form.startswith("json") or len(row[1]) < 1 + (row[0] == "drop")], values):
        steps = (change_for(Output(given.path, given.data), Edit(form, how, at)) for how, at in options)
        if step := next(filter(None, steps), None):
            yield step
