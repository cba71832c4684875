"""Makes outputs in which every value is wrong at once, and altered versions of the inputs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from gradeproof.model.survey import FileChange, Found, Output
from gradeproof.outputs import digests
from gradeproof.outputs.consistency import DIGEST_LIKE
from gradeproof.outputs.forms import Location, change_for, form_of, form_of_input, locations, parse, serialize
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import NUMBER, WORD, Edit, Number

FAR = 987654321987


def prose_doubt(text: str, prompt: Prompt) -> str | None:
    is_prose = len(re.findall(r"[^\W\d_]{2,}", text)) > 3 or text.lstrip().startswith("#")
    return "it may be free text" if is_prose and not prompt.names(text.strip()) else None


def is_wording(output: Output, prompt: Prompt) -> bool:
    """Return whether an output is prose, or a marker such as "done", and not data."""
    if form_of(output.path, output.data) != "text":
        return False
    return not NUMBER.search(text := output.data.decode()) or bool(prose_doubt(text, prompt))


def _has_data(output: Output, prompt: Prompt) -> bool:
    """Return whether an output holds a value other than prose."""
    if (form := form_of(output.path, output.data)) and form != "text":
        leaves = (value for _, value in locations(parse(output.data, form)) if not isinstance(value, dict | list))
        return any(not isinstance(value, str) or not prose_doubt(value, prompt) for value in leaves)
    return not form or not prose_doubt(output.data.decode(), prompt)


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
        if not isinstance(value, str):
            return word
        if is_link(value):
            return value
        wrong = NUMBER.sub(lambda found: wrong_number(found[0]), WORD.sub(word, value))
        return word if wrong == value else wrong

    changes: list[FileChange] = []
    for round_ in sorted({output.round for output in outputs}):
        old, new = {}, {}
        for output in outputs:
            if output.round == round_ and (form := form_of(output.path, output.data)):
                document = parse(output.data, form)
                old[output.path] = new[output.path] = output.data
                with suppress(ValueError):
                    if (wrong := spoiled(document)) != document:
                        new[output.path] = serialize(wrong, form, output.data)
        changes += [FileChange(path, data, round=round_) for path, data in digests.follow(old, new).items()]
    # A file that stays right, such as a list of digests or an object with only keys, may be all that is asked for.
    kept = [output.data for output in outputs]
    return () if any(change.data in kept for change in changes) else tuple(changes)


def tamperings(given: Found) -> Iterator[FileChange]:
    """Yield at most two changes to an input: one with fewer rows, and one with another value."""
    if not (form := form_of_input(given.path, given.data)):
        return
    spots = list(locations(parse(given.data, form)))
    if form == "text":
        spots = [(at, value) for at, value in spots if at != (0,) or len(spots) == 2]  # It may be a header.
    lists = sorted(((at, v) for at, v in spots if isinstance(v, list)), key=lambda spot: -len(spot[1]))
    lists = [(at, items) for at, items in lists if len(items) > 1 and not (at and form in ("csv", "tsv"))]
    rows = [("halve", at) if len(items) > 3 else ("drop", (*at, -1)) for at, items in lists]
    texts = [(at, value) for at, value in reversed(spots) if isinstance(value, str)]
    values: list[tuple[str, Location]] = [("number", at) for at, value in texts if NUMBER.fullmatch(value.strip())]
    values += [("number" if NUMBER.search(value) else "word", at) for at, value in texts]
    for options in (rows, values):
        steps = (change_for(Output(given.path, given.data), Edit(form, how, at)) for how, at in options)
        if step := next(filter(None, steps), None):
            yield step
