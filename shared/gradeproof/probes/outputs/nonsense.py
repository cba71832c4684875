"""Makes outputs in which every value is wrong at once."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from gradeproof.documents import digests
from gradeproof.documents.dependents import DIGEST_LIKE
from gradeproof.documents.edits import NUMBER, WORD, Number
from gradeproof.documents.file_types import form_of, locations, parse, serialize
from gradeproof.model.survey import FileChange, Output
from gradeproof.probes.prompt import Prompt
from gradeproof.util.text import has_word

FAR = 987654321987


def is_free_text(text: str) -> bool:
    """Return whether a value is a heading or has several words, and so is no single answer."""
    return len(list(islice(re.finditer(r"[^\W\d_]{2,}", text), 4))) > 3 or text.lstrip().startswith("#")


def names_non_finite(prompt: Prompt) -> bool:
    """Return whether the prompt has NaN or infinity as a value, which it may then allow."""
    return any(has_word(prompt.text.lower(), value) for value in ("nan", "inf", "infinity", "\u221e"))


def holds_answer(output: Output, prompt: Prompt) -> bool:
    """Return whether an output holds a number or a value that the task supplies, and not only prose or a marker."""
    if not (form := form_of(output.path, output.data)):
        return bool(output.data.strip())
    values = (value.strip() for _, value in locations(parse(output.data, form)) if isinstance(value, str))
    stem = output.path.rpartition("/")[2].partition(".")[0]
    return any(
        NUMBER.search(value) or (value != stem and prompt.supplies(value))
        for value in values
        if value and not is_free_text(value)
    )


def is_computed(outputs: Sequence[Output], prompt: Prompt) -> bool:
    """Return whether outputs are data that is worked out from inputs. Junk in their place is wrong by construction."""
    return bool(prompt.survey.inputs) and any(holds_answer(output, prompt) for output in outputs)


def all_wrong(outputs: Sequence[Output], how: str) -> tuple[FileChange, ...]:
    """Return the outputs with every value replaced by the same nonsense: too high or, for "opposite", too low.

    Keys and headers stay, and the outputs' digests of each other follow. If a file would stay right, return nothing.
    """
    word = "Aaq" if how == "opposite" else "qzx"
    names = [output.path.rpartition("/")[2] for output in outputs]

    def wrong_number(text: str) -> str:
        whole = -FAR if how == "opposite" else FAR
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
