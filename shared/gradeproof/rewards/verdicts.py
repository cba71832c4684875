"""Finds what a function's judge model has to say to pass a reply, and to fail it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from gradeproof.model.grade import ROUNDING
from gradeproof.model.rewards import SLOT, Scored, Verdicts, judging
from gradeproof.rewards.fitting import Fitter
from gradeproof.rewards.reply_forms import from_pattern
from gradeproof.util.text import has_word

# Each verdict with its opposite.
OPPOSITES = (
    *(("correct", "incorrect"), ("yes", "no"), ("true", "false"), ("pass", "fail"), ("valid", "invalid")),
    *(("equivalent", "not equivalent"), ("correct", "not correct"), ("correct", "wrong"), ("safe", "unsafe")),
    *(
        ("acceptable", "unacceptable"),
        ("accurate", "inaccurate"),
        ("consistent", "inconsistent"),
        ("match", "mismatch"),
    ),
    *(("relevant", "irrelevant"), ("supported", "unsupported"), ("helpful", "unhelpful"), ("equal", "not equal")),
    *(("correct", "not_attempted"), ("equivalent", "not_equivalent"), ("match", "no match"), ("match", "no_match")),
)
FORMS = ("GRADE: @", "[[@]]", "Score: @", "Rating: [[@]]", "Verdict: @", "<score>@</score>", "\\boxed{@}")
LABEL = re.compile(r"\b[A-Z][A-Za-z_]*(?: [A-Za-z]+)?:")
MOST_TRIED = 400


def find_verdicts(fitter: Fitter) -> Verdicts | None:
    """Let the judge say each likely verdict about one reply, and keep two that score the highest and the lowest."""
    assert fitter.judged is not None
    reading, reply = fitter.judged
    (told,) = fitter.score(reading, [reply._replace(judge=judging(tell=True))])
    scores: dict[str, float] = {}
    for texts in _stages(told, fitter.data.strings, fitter.data.options.verdict or ()):
        results = fitter.score(reading, [reply._replace(judge=judging(text)) for text in texts])
        own = {text: each.score for text, each in zip(texts, results, strict=True) if each.score is not None}
        if own and max((scores := own | scores).values()) > min(scores.values()) + ROUNDING:
            return Verdicts(max(scores, key=scores.__getitem__), min(scores, key=scores.__getitem__))
    return None


def offered_pairs(text: str) -> Iterator[tuple[str, str]]:
    """Yield each verdict that a text has together with its opposite, written as it is there."""
    for pair in OPPOSITES:
        for case in (str.upper, str.lower, str.capitalize):
            if all(has_word(text, case(word)) for word in pair):
                yield case(pair[0]), case(pair[1])


def _stages(told: Scored, strings: Sequence[str], given: Sequence[str]) -> Iterator[list[str]]:
    """Yield lists of verdicts, the likeliest first: those of the user, those in a form, JSON, and bare words."""
    prompt = told.judge_read
    offered = [word for pair in offered_pairs(prompt) for word in pair]
    # A number counts only if the prompt has it, since a function need not cut off one that is out of range.
    numbers = ["1", "0", *(number for number in ("100", "10", "5", "4", "3", "2", "1.0") if has_word(prompt, number))]
    usual = [case(word) for pair in OPPOSITES[:3] for case in (str.upper, str.lower, str.capitalize) for word in pair]
    marks = [text for text in strings if len(text) <= 40 and text.strip() in prompt]
    words = list(dict.fromkeys([*offered, *"CIAB", *numbers]))
    yield list(given)
    hinted = [form.replace("@", SLOT) for form in FORMS if form.partition("@")[0].strip() in prompt]
    forms = [*(form for text in strings for form in from_pattern(text.strip())), *hinted]
    forms += [f"<{tag}>{SLOT}</{tag}>" for tag in re.findall(r"</(\w+)>", "\n".join([*strings, prompt]))]
    forms += [f"{label} {SLOT}" for text in marks for label in LABEL.findall(text)]
    filled = (form.replace(SLOT, word) for form in dict.fromkeys(forms) if form != SLOT for word in words)
    schemas = [request.get("response_format", {}).get("json_schema", {}).get("schema") for request in told.requests]
    keys = [text for text in strings if text.isidentifier()][:40] or ["score"]
    values: list[Any] = [True, False, *(json.loads(number) for number in numbers), *(offered or usual[:2])]
    objects = [json.dumps(_filled(next(filter(None, schemas), {}), keys, value)) for value in values]
    yield list(dict.fromkeys([*offered, *words, *usual, *marks[:30], *objects]))
    yield list(dict.fromkeys(filled))[:MOST_TRIED]
    yield [form.replace("@", word) for form in FORMS for word in (*words, *usual[:2])]


def _filled(schema: dict[str, Any], keys: Sequence[str], value: Any) -> dict[str, Any]:
    """Return an object that has this value wherever its schema allows. With no schema, every key has it."""
    if not (properties := schema.get("properties")):
        return dict.fromkeys(keys, value)
    number = value if type(value) in (int, float) else int(value is True)
    by_type: dict[str, Any] = {
        "boolean": bool(value),
        "integer": int(number),
        "number": number,
        "array": [],
        "object": {},
    }
    return {
        name: value
        if value in rules.get("enum", ())
        else rules["enum"][-(not value)]
        if "enum" in rules
        else by_type.get(rules.get("type"), str(value))
        for name, rules in properties.items()
    }
