"""Makes wrong versions of the reference's outputs, and altered versions of its inputs."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from gradeproof.model.survey import FileChange, Found, Output
from gradeproof.outputs import digests
from gradeproof.outputs.consistency import DIGEST_LIKE
from gradeproof.outputs.forms import Location, change_for, describe, form_of, locations, value_at
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import NUMBER, WORD, Edit, Number, parse, serialize

MOST_FOR_A_FILE = 24
MOST_IF_UNNAMED = 2
FAR = 987654321987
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
    is_named = prompt.names_file(output.path)
    doubt = prompt.doubt_about(output.path) if is_named else "the prompt does not name this file"
    whole = doubt or (None if output.earlier is None else "the file was there before")
    yield Corruption(FileChange(output.path, round=output.round), "removed", whole)
    if output.data.strip() and is_named:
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
    yield from islice(fitting, MOST_FOR_A_FILE if is_named else MOST_IF_UNNAMED)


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
            elif doubt is None and not is_data:
                doubt = prompt.doubt_about(key)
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
            yield "number" if NUMBER.fullmatch(value) else "word", at, free or _made_up(value, prompt)
        elif isinstance(value, list) and value:
            yield "empty", at, doubt
            yield ("halve", at, free) if len(value) > 20 else ("drop", (*at, -1), free)
        if at and isinstance(at[-1], str):
            yield "drop", at, doubt


def _in_table(rows: list[list[str]], prompt: Prompt) -> Iterator[tuple[str, Location, str | None]]:
    header = rows[0]
    named = [prompt.names(title) for title in header]
    yield ("halve", (), None) if len(rows) > 20 else ("drop", (-1,), None)
    for index in (-1, 1) if len(rows) > 3 else (-1,):
        for column, (title, cell) in enumerate(zip(header, rows[index], strict=False)):
            if named[column]:
                doubt = f"{title} may have many right values" if FREE_FIELD.search(title) else prompt.doubt_about(title)
            elif not any(named):
                doubt = None if NUMBER.fullmatch(title) else f"the prompt does not name the column {title}"
            else:
                continue
            yield (
                "number" if NUMBER.fullmatch(cell.strip()) else "word",
                (index, column),
                doubt or _made_up(cell, prompt),
            )
    if len(header) > 1 and named[-1]:
        yield "drop column", (), prompt.doubt_about(header[-1])


def _in_text(lines: list[str], prompt: Prompt) -> Iterator[tuple[str, Location, str | None]]:
    prose = next(filter(None, (_prose(line, prompt) for line in lines)), None)
    if len(lines) > 1 and lines[-1].strip():
        yield ("halve", (), prose) if len(lines) > 20 else ("drop", (-1,), prose)
    for index in [0, -1][: len(lines)]:
        line = lines[index]
        # A label beside a value may be the reference's own wording.
        labelled = None if prompt.names(line.strip()) or len(line.split()) == 1 else "the wording may be free"
        yield (
            ("number", (index,), prose)
            if NUMBER.search(line)
            else ("word", (index,), labelled or _made_up(line, prompt))
        )


def _prose(text: str, prompt: Prompt) -> str | None:
    is_prose = len(re.findall(r"[^\W\d_]{2,}", text)) > 3 or text.lstrip().startswith("#")
    return "it may be free text" if is_prose and not prompt.names(text.strip()) else None


def _made_up(text: str, prompt: Prompt) -> str | None:
    """Say why a string may be the reference's own choice."""
    is_given = NUMBER.fullmatch(text.strip()) or prompt.supplies(text.strip())
    return _prose(text, prompt) or (
        None if is_given else "it is in neither the prompt nor the inputs, so it may be free"
    )


def is_wording(output: Output, prompt: Prompt) -> bool:
    """Return whether an output is prose, or a marker such as "done", and not data."""
    if form_of(output.path, output.data) != "text":
        return False
    return not NUMBER.search(text := output.data.decode()) or bool(_prose(text, prompt))


def _has_data(output: Output, prompt: Prompt) -> bool:
    """Return whether an output holds a value other than prose."""
    if (form := form_of(output.path, output.data)) and form.startswith("json"):
        leaves = (value for _, value in locations(parse(output.data, form)) if not isinstance(value, dict | list))
        return any(not isinstance(value, str) or not _prose(value, prompt) for value in leaves)
    return form != "text" or not _prose(output.data.decode(), prompt)


def free_content(outputs: Sequence[Output], prompt: Prompt) -> str | None:
    """Say why the prompt may accept any values at all. It cannot if the outputs are data worked out from inputs."""
    if not outputs or (prompt.survey.inputs and any(_has_data(output, prompt) for output in outputs)):
        return None
    return prompt.unread or prompt.waiver(*(output.path for output in outputs))


def all_wrong(outputs: Sequence[Output], how: str) -> tuple[FileChange, ...]:
    """Return the outputs with every value replaced by the same nonsense: too high or, for "opposite", too low.

    Keys and headers stay, and the outputs' digests of each other follow. If a file would stay right, return nothing.
    """
    word = "Aaq" if how == "opposite" else "qzx"
    names = [output.path.rpartition("/")[2] for output in outputs]

    def wrong_number(text: str) -> str:
        # A grader that checks only types often checks the sign too, so a low number keeps its sign where it can.
        low = 1 if float(text) > 1 else 0 if float(text) > 0 else -FAR
        whole = low if how == "opposite" else FAR
        return f"{whole}.0" if "." in text else str(whole)

    def is_link(text: str) -> bool:
        data = text.encode(errors="replace")
        has_digest = DIGEST_LIKE.search(data) and any(digests.holds_digest(data, each.data) for each in outputs)
        return bool(has_digest) or text.rpartition("/")[2] in names

    def spoiled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()} or {word: word}
        if isinstance(value, list):
            return list(map(spoiled, value)) or [word]
        if isinstance(value, bool):
            return not value
        if isinstance(value, Number):
            return Number(wrong_number(value))
        if value and is_link(value):
            return value
        wrong = NUMBER.sub(lambda found: wrong_number(found[0]), WORD.sub(word, value or ""))
        return word if wrong == (value or "") else wrong

    changes: list[FileChange] = []
    for round_ in sorted({output.round for output in outputs}):
        old, new = {}, {}
        for output in outputs:
            if output.round == round_ and (form := form_of(output.path, output.data)):
                document = parse(output.data, form)
                has_header = form in ("csv", "tsv") and not any(map(NUMBER.fullmatch, document[0]))
                wrong = [document[0], *spoiled(document[1:])] if has_header else spoiled(document)
                old[output.path] = output.data
                new[output.path] = output.data if wrong == document else serialize(wrong, form, output.data)
        changes += [FileChange(path, data, round=round_) for path, data in digests.follow(old, new).items()]
    # A file that stays right, such as a list of digests or an object with only keys, may be all that is asked for.
    kept = [output.data for output in outputs]
    return () if any(change.data in kept for change in changes) else tuple(changes)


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
