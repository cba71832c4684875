"""Finds the rule that a changed value breaks, among those that a prompt states outright: a value, a range or a sum.

Such a rule binds even where the task has many right answers, so the rest of the prompt need not be understood.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import zip_longest

from gradeproof.outputs import english
from gradeproof.outputs.fields import Field
from gradeproof.outputs.forms import value_at
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.rewriting import NUMBER, apply
from gradeproof.outputs.wrong_forms import Change

FORMS = ("far", "nonsense", "opposite", "flip")
# What may follow a rule, so that nothing softens it.
END = r"(?=[.;]?$|;| and |, (?:and |inclusive|`))"
LIMIT = r"(-?\d+(?:\.\d+)?)%?"
SOFTENING = re.compile(
    r"(?i)\b(?:if|unless|when|except|usual\w*|typical\w*|normal\w*|ideal\w*|prefer\w*|e\.g|example)\b"
)


def broken_rule(parsed: Parsed, change: Change) -> str | None:
    """Quote the rule that the reference's value obeys and the changed one breaks, if there is one."""
    field, prompt = change.field, parsed.prompt
    if not (field and field.key and change.edit and change.form in FORMS and prompt.names_file(parsed.path)):
        return None
    new = str(value_at(apply(parsed.document, *change.edit[1:]), change.at))
    texts = [each.whole for each in prompt.sentences]
    for text, following in zip_longest(texts, texts[1:], fillvalue=""):
        if not (SOFTENING.search(text) or english.PRONOUN.match(following)):
            rules = (*_values(parsed, field, text), *_ranges(field, new, text), *_sums(parsed, field, text))
            if rules:
                return rules[0]
    return None


def _values(parsed: Parsed, field: Field, text: str) -> Iterator[str]:
    """Yield words such as "set `retries` to 5"."""
    key, value = re.escape(field.key), field.values[field.main]
    # Of two fields with one key and one value, the prompt may mean the other.
    if [each for twin in parsed.fields if twin.key == field.key for each in twin.values.values()].count(value) == 1:
        verb = "to" if re.search(r"(?i)\b(?:set|change|raise|lower) `", text) else "must be"
        yield from re.findall(rf"(?i)`{key}` {verb} [`\"']*{re.escape(str(value).strip())}[`\"']*{END}", text)


def _ranges(field: Field, new: str, text: str) -> Iterator[str]:
    """Yield words such as "`level` is from 1 to 5" or "heater power 0-100%"."""
    if field.kind != "number" or not NUMBER.fullmatch(new):
        return
    words = re.split("[ _-]", field.key)
    # One plain word may be any other thing of that name.
    name = rf"`{re.escape(field.key)}`" if len(words) == 1 else rf"`?\b{'[ _-]'.join(map(re.escape, words))}`?"
    link = r":? (?:is |must be )?(?:an? (?:integer|number|whole number) )?(?:from |between )?"
    for found in re.finditer(rf"(?i){name}{link}{LIMIT}(?:-| to | and ){LIMIT}{END}", text):
        low, high = Decimal(found[1]), Decimal(found[2])
        if all(low <= Decimal(each) <= high for each in field.values.values()) and not low <= Decimal(new) <= high:
            yield found[0]


def _sums(parsed: Parsed, field: Field, text: str) -> Iterator[str]:
    """Yield words such as "the sum of `parts` must equal `total`", if the reference's numbers add up so."""
    parts, whole = r"the sum of (?:the |all )?`(?P<parts>\w+)`", r"`(?P<whole>\w+)`"
    for pattern in (rf"{parts} must (?:equal|be) {whole}", rf"{whole} must (?:equal|be) {parts}"):
        for found in re.finditer(pattern + END, text, re.IGNORECASE):
            numbers = [each for each in parsed.fields if each.kind == "number"]
            summed = [each for each in numbers if found["parts"] in each.keys]
            totals = [
                Decimal(value) for each in numbers if each.key == found["whole"] for value in each.values.values()
            ]
            if field in summed and totals == [sum(Decimal(value) for each in summed for value in each.values.values())]:
                yield found[0]
