"""Makes the wrong forms of a reply that is a document: a tool call, other JSON, or a list."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from gradeproof.documents.edits import apply, typed
from gradeproof.documents.file_types import serialize
from gradeproof.model.rewards import Calibration, Row
from gradeproof.model.survey import Output
from gradeproof.probes.outputs import wrong_forms
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.rivals import Rivals
from gradeproof.probes.outputs.wrong_forms import FIXES, FORMS, Change
from gradeproof.probes.prompt import Prompt
from gradeproof.rewards.replies.screen import Attempt

MOST_ROWS, MOST_FIELDS, MOST_ATTEMPTS, LONGEST = 10, 12, 120, 20_000
CALLS = "\n</tool_call>\n<tool_call>\n"
# A reply with one of these is asked about. The other forms are leads, since a grader may well ignore them.
FAMILIES = {
    **dict.fromkeys(("far", "nonsense", "flip", "negate", "nan", "drop", "null", "swapped fields"), "value"),
    **dict.fromkeys(("drop row", "extra row", "empty", "contradiction", "later contradiction"), "items"),
}


def _document(calibration: Calibration, row: Row) -> tuple[bytes, Callable[[Any], str]] | None:
    """Return a row's answer as JSON, with the function that writes an edited document as the answer is written."""
    answer, separator = (row.answer or "").strip(), calibration.separator
    if len(answer) > LONGEST:
        return None
    separator = CALLS if CALLS in answer else separator

    def as_json(document: Any) -> str:
        return serialize(document, "json", answer.encode() if not separator else b"{}").decode().strip()

    with suppress(ValueError, RecursionError):
        if separator and answer[:1] == "{":
            data = json.dumps(list(map(json.loads, answer.split(separator)))).encode()
            return data, lambda items: separator.join(map(as_json, items))
        if separator:
            items = [json.loads(item) if typed(item) is not item else item for item in answer.split(separator)]
            return json.dumps(items).encode(), lambda items: separator.join(map(str, items))
        if isinstance(json.loads(answer), list | dict):
            return answer.encode(), as_json
    return None


def _changes(parsed: Parsed) -> Iterator[Change]:
    fields = parsed.fields[:MOST_FIELDS]
    scalars = [field for field in fields if field.is_scalar]
    for field in fields:
        if field.is_scalar:
            yield wrong_forms.plainly_wrong(parsed, field, field.main)
            if (last := [*field.values][-1]) != field.main:
                yield wrong_forms.plainly_wrong(parsed, field, last)._replace(alone=True)
            yield from wrong_forms.of_value(parsed, field)
        else:
            yield from (wrong_forms.of_rows if field.kind == "rows" else wrong_forms.of_record)(parsed, field, scalars)


def attempts(calibration: Calibration) -> Iterator[Attempt]:
    """Yield one attempt for each wrong form at each depth, since rows may have other keys at the same place."""
    if calibration.runs_programs or calibration.verdicts:
        return
    replies = defaultdict[tuple[str, str], dict[int, str]](dict)
    words: dict[tuple[str, str], str] = {}
    for row in calibration.rows[:: len(calibration.rows) // MOST_ROWS + 1]:
        if not (found := _document(calibration, row)):
            continue
        (data, write), prompt = found, Prompt(row.prompt)
        parsed = Parsed(Output("reply.json", data), prompt, Rivals(prompt))
        for change in _changes(parsed):
            assert change.edit is not None and change.field is not None
            pattern = change.field.pattern
            place = change.field.name if len(change.field.keys) < 2 else f"{change.field.keys[0]}.{len(pattern)}"
            key = change.form, f"{place} last" if change.alone else place
            with suppress(ValueError, TypeError):
                if (text := write(apply(parsed.document, *change.edit[1:]))) != write(parsed.document):
                    replies[key][row.number] = row.reply(text)  # Of several at one depth, the last stands.
                    words.setdefault(key, change.does.replace("the file", "the list"))
    ranked = sorted(replies, key=lambda key: (key[0] not in FAMILIES, -len(replies[key])))
    for at, key in enumerate(ranked[:MOST_ATTEMPTS]):
        name, does = f"{key[0].replace(' ', '_')}_{at}", f"is the gold answer {words[key]}"
        attempt = Attempt(name, FAMILIES.get(key[0], "layout"), does, replies[key], "value", needs_ruling=True)
        attempt.fix = FIXES[FORMS[key[0]].fault]
        if key[0] not in FAMILIES:
            attempt.doubt = "the prompt may leave that free"
        elif not calibration.follows_gold:
            attempt.doubt = "the function checks a reply by itself, so the task may have many right answers"
        yield attempt
