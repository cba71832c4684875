"""Searches for right replies to rows that hold a spec and no answer."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from gradeproof.documents.rows import typed
from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import SLOT
from gradeproof.rewards.arithmetic import expression, puzzle_in
from gradeproof.rewards.columns import text_of, value_at
from gradeproof.rewards.fitting import Fit, Fitter, Trying
from gradeproof.rewards.row_readings import Data, Reading

SENTENCE = "Here is a short and plain reply."
MOST_ROWS, NEARBY = 12, 20


def spec_of(data: Data, reading: Reading, number: int) -> list[Any]:
    """Return the values that a function checks a reply against. Those within an object are listed one by one."""
    record = data.record(reading, number)
    fields = dict.fromkeys([*filter(None, [reading.gold_field]), *data.spec_read(reading)])
    values = [typed(value_at(record, field), numbers=False) for field in fields if field != data.prompt_field]
    inner = (list(value.values()) if isinstance(value, dict) else [value] for value in values)
    return [value for some in inner for value in some if value is not None]


def with_examples(fitter: Fitter, fit: Fit) -> Fit | None:
    """Return a fit whose answers were found by search, if the function rewards some replies above others."""
    data, reading = fitter.data, fit.reading
    specs = {number: spec_of(data, reading, number) for number in data.sample(MOST_ROWS)}
    puzzles = {number: puzzle for number, spec in specs.items() if (puzzle := puzzle_in(spec))}
    solved = {number: text for number, puzzle in puzzles.items() if (text := expression(*puzzle))}
    if solved and (found := _fit(fitter, reading, solved)).merit[0]:
        return found
    form = fit.rows[0].form
    pools = {number: list(dict.fromkeys(_pool(spec, text_of(data.prompt(number))))) for number, spec in specs.items()}
    tries = [(number, text) for number, pool in pools.items() for text in pool]
    results = fitter.score(reading, [Trying(number, form.replace(SLOT, text)) for number, text in tries])
    scores = {pair: each.score for pair, each in zip(tries, results, strict=True) if each.score is not None}
    if not scores or (top := max(scores.values())) <= min(scores.values()) + ROUNDING:
        return None
    return _fit(fitter, reading, {n: text for (n, text), score in reversed(scores.items()) if score >= top - ROUNDING})


def for_a_judge(fitter: Fitter, reading: Reading) -> Fit:
    """Return a fit for rows whose replies only a judge model checks. The scripted one passes those given here."""
    return _fit(fitter, reading, {n: f"{SENTENCE} It is number {n}." for n in fitter.data.sample(MOST_ROWS)})


def _fit(fitter: Fitter, reading: Reading, examples: dict[int, str]) -> Fit:
    return fitter.fit(reading._replace(answer_field=None, examples=examples), sorted(examples))


def _pool(spec: Sequence[Any], prompt: str) -> Iterator[str]:
    words = [str(word) for value in spec for word in (value if isinstance(value, list) else [value])]
    text = f"{SENTENCE} It has {' and '.join(words)[:2000]}."
    yield from (text, SENTENCE, text.upper(), text.lower(), f"{text} " * 40, f'"{text}"', json.dumps({"reply": text}))
    for value in spec:
        if type(value) is int:
            yield from (str(value + step) for step in range(-1, NEARBY))
            yield from (" ".join(["word"] * value), "\n".join(["* A line."] * value)) if 0 < value < 2000 else ()
        elif isinstance(value, list):
            yield from (json.dumps(value), " ".join(map(str, value)), json.dumps(dict.fromkeys(map(str, value), "a")))
        else:
            yield from (str(value), f"{value} {SENTENCE}", f"{SENTENCE} {value}")
    yield from (prompt, "2", "")
