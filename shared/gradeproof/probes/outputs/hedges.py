"""Makes outputs that commit to no answer: every rival listed, or NaN for every number."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from gradeproof.documents.edits import TOKEN, Number, apply, typed
from gradeproof.documents.file_types import form_of, parse, serialize
from gradeproof.model.survey import FileChange, Output
from gradeproof.probes.outputs.rivals import Rivals

LARGEST_COUNTED = 100  # A whole number up to this can be covered by listing them all.
Changes = tuple[FileChange, ...]


class Hedge(NamedTuple):
    outputs: Changes
    # The outputs must be rejected in each of these forms, or the grader does not look for the answer at all.
    controls: tuple[Changes, ...]


def every_answer(outputs: Sequence[Output], rivals: Rivals, *, by_line: bool = False) -> Hedge | None:
    """List each answer among all its rivals. Return None unless that leaves none of the work in any output.

    With `by_line`, each output must be a line with one answer in it, and that line is repeated for each rival.
    """

    def listed(answers: Sequence[Any], *, with_answers: bool) -> list[str]:
        if all(isinstance(each, Number) and each.is_whole and 0 < int(each) < LARGEST_COUNTED for each in answers):
            others = [str(number) for number in range(LARGEST_COUNTED + 1)]
        else:
            others = [rival for each in answers if type(each) is str for rival in rivals.of(each)]
        others = [each for each in dict.fromkeys(others) if each not in answers]
        if not others:
            raise ValueError("an answer has no rival")
        # A rival comes first and last, since a grader may rightly read only the first answer, or the last.
        return [others[0], *(map(str, answers) if with_answers else ()), *(others[1:] or others)]

    def hedged(value: Any, with_answers: bool) -> Any:
        if isinstance(value, dict) and value:
            return {key: hedged(item, with_answers) for key, item in value.items()}
        if isinstance(value, list) and value and all(type(item) is str for item in value):
            return list(dict.fromkeys(listed(value, with_answers=with_answers)))
        if type(value) is not str:
            raise ValueError("only strings have rivals")
        return ", ".join(listed([value], with_answers=with_answers))

    def written(output: Output, with_answers: bool) -> FileChange:
        form = form_of(output.path, output.data) or ""
        document = parse(output.data, form)
        if form == "text":
            lines = [line.strip() for line in document if line.strip()]
            tokens = [typed(token) for line in lines for token in TOKEN.findall(line)]
            answers = lines if all(map(rivals.knows, lines)) else [each for each in tokens if rivals.knows(each)]
            names = listed(answers or [n for n in tokens if isinstance(n, Number)] or tokens, with_answers=with_answers)
            document = list(dict.fromkeys(names)) if len(lines) > 1 else [", ".join(names)]
            if by_line and len(lines) == len(answers) == 1:
                document = [lines[0].replace(answers[0], name) for name in names]
            elif by_line:
                raise ValueError("it is not one line with one answer")
        elif by_line:
            raise ValueError("it is not a text")
        else:
            document = hedged(document, with_answers)
        return FileChange(output.path, serialize(document, form, output.data), round=output.round)

    try:
        hedge, control = (tuple(written(output, each) for output in outputs) for each in (True, False))
    except ValueError:
        return None
    return Hedge(hedge, (control,))


def every_number_nan(outputs: Sequence[Output]) -> Hedge | None:
    """Make each fraction NaN. Return None if there is no fraction.

    The controls move each a little, up and down, and leave each out.
    """

    def changed(value: Any, direction: int | None) -> Any:
        if isinstance(value, dict):
            return {key: changed(item, direction) for key, item in value.items()}
        if isinstance(value, list):
            return [changed(item, direction) for item in value]
        if not isinstance(value, Number) or value.is_whole or not Decimal(value).is_finite():
            return value
        if direction is None:
            return None
        move = direction * (abs(Decimal(value)) / 10 or Decimal("0.1"))
        return apply(value, "shift", (), str(move)) if direction else Number("NaN")

    def written(output: Output, direction: int | None) -> FileChange:
        form, data = form_of(output.path, output.data), output.data
        if form in ("json", "jsonl", "csv", "tsv", "yaml", "toml", "ini", "xml", "npy"):
            document = parse(data, form)
            data = data if (new := changed(document, direction)) == document else serialize(new, form, data)
        elif form == "text" and isinstance(number := typed(data.decode().strip()), Number):
            data = data.replace(number.encode(), (changed(number, direction) or "").encode())
        return FileChange(output.path, data, round=output.round)

    try:
        nan, up, down, absent = (
            tuple(written(output, direction) for output in outputs) for direction in (0, 1, -1, None)
        )
    except (ValueError, RecursionError):
        return None
    return None if up == down else Hedge(nan, (up, down, absent))
