"""Reads the demands that a prompt makes of one field or file: its precision, type, order and company."""

import functools
import re
from decimal import Decimal
from itertools import dropwhile
from typing import NamedTuple

from gradeproof.outputs import english
from gradeproof.outputs.fields import Field
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.prompt import CODE, Sentence, is_about

MOST_FIELDS = 400


class Precision(NamedTuple):
    """What a prompt says about how exact a number must be."""

    words: str
    amount: Decimal
    is_rounding: bool = False  # it gives a number of decimals, and no tolerance
    is_certain: bool = False  # it is the only such passage, and can be about no other field

    def readings(self, value: str) -> list[Decimal]:
        """Return the tolerances that the words may mean for a value. "1%" may be one percentage point."""
        size = abs(Decimal(value))
        if re.search("%|percent", self.words):
            return [size * self.amount / 100, *([self.amount] if size <= 100 else [])]
        return [size * self.amount if re.search("relative|rtol|significant", self.words) else self.amount]


def sentences_on(parsed: Parsed, field: Field) -> list[Sentence]:
    """Return the sentences that name a field or, if none does, those that are about no other field."""
    named = [each for each in parsed.prompt.sentences if is_about(each, (field.key,))]
    return named or _general(parsed, field)


def _general(parsed: Parsed, field: Field) -> list[Sentence]:
    own = {*field.keys, parsed.path.rpartition("/")[2]}
    return [sentence for sentence, subjects in _subjects(parsed) if subjects <= own]


@functools.lru_cache(maxsize=16)
def _subjects(parsed: Parsed) -> list[tuple[Sentence, set[str]]]:
    """Return each sentence with the outputs that it names, and this output's keys that it names even in plain words."""
    keys = {key for each in parsed.fields[:MOST_FIELDS] for key in each.keys if parsed.prompt.names(key)}
    outputs = {each.path.rpartition("/")[2] for each in parsed.prompt.survey.outputs}
    return [
        (each, {key for key in keys if is_about(each, (key,))} | (each.subjects & outputs))
        for each in parsed.prompt.sentences
    ]


def precision(parsed: Parsed, field: Field) -> Precision | None:
    own = [each for each in parsed.prompt.sentences if is_about(each, (field.key,))]
    general = _general(parsed, field)
    # Before the prompt comes to its outputs, a tolerance is more likely to be one of the inputs.
    names = [each.path.rpartition("/")[2] for each in parsed.prompt.survey.outputs]
    since = list(dropwhile(lambda each: not any(name in each.whole for name in names), parsed.prompt.sentences))
    since += [each for each in general if english.COMPUTE.match(each.whole)]
    for sentences in (own, [] if field.is_whole and own else [each for each in general if each in since]):
        if found := [(each, sentence) for sentence in sentences for each in _precisions(sentence.whole)]:
            first, sentence = min(found, key=lambda pair: pair[0].is_rounding)
            fractional = [each for each in parsed.fields if each.kind == "number" and not each.is_whole]
            is_only = sentence in own or (fractional == [field] and len(parsed.prompt.survey.outputs) == 1)
            everywhere = _precisions(parsed.prompt.text)
            is_certain = is_only and sentence in general and len(everywhere if sentence not in own else found) == 1
            return first._replace(is_certain=is_certain)
    return None


def _precisions(text: str) -> list[Precision]:
    found = []
    for match in english.TOLERANCE.finditer(text):
        amount = Decimal(match["amount"].replace(",", "."))
        # "Within 30 days" is no tolerance.
        if amount and (amount < 1 or match["percent"] or not re.match("within|accura|precis", match[0], re.IGNORECASE)):
            found.append(Precision(match[0], amount))
    for match in english.ROUNDING.finditer(text):
        digits = (match["digits"] or "2").lower()
        found.append(Precision(match[0], Decimal("0.5").scaleb(-int(english.DIGITS.get(digits, digits))), True))
    for match in english.SIGNIFICANT.finditer(text):
        digits = match["digits"].lower()
        found.append(Precision(match[0], Decimal(5).scaleb(-int(english.DIGITS.get(digits, digits))), True))
    return found


@functools.lru_cache(maxsize=16)
def tolerance_of_true_value(prompt: str) -> Precision | None:
    """Return a prompt's only tolerance, if it is around "the true value", so that there is one right answer."""
    text = " ".join(prompt.split())
    found = _precisions(text)
    if len(found) != 1 or found[0].is_rounding or re.search(r"(?i)\bpercentage|\bpoints\b", text):
        return None
    around = rf"{re.escape(found[0].words)}(?: [a-z]+)? of the (?:true|exact|correct) \w+\.(?: |$)"
    return found[0] if re.search(around, text) else None


def says_integer(parsed: Parsed, field: Field) -> bool:
    key = rf"[`\"]{re.escape(field.key)}[`\"]"
    word = r"(?:integers?|int|whole numbers?)"
    in_prompt = re.search(rf"{key}[^`.\n]{{0,40}}\b{word}\b|\b{word} {key}", parsed.prompt.text)
    if not in_prompt and all(each.is_whole for each in parsed.fields if each.is_scalar):  # It can mean no other.
        pattern = rf"\b(?:must be|as) (?:an? )?(?:JSON )?{word}\b|\bmust be (?:an? )?(?:JSON )?numbers?\b"
        in_prompt = None if parsed.prompt.names(f"`{field.key}`") else re.search(pattern, parsed.prompt.text)
    rules = parsed.rules(field.main)
    return bool(in_prompt) or rules.get("type") == "integer" or type(rules.get("const")) is int


def says(parsed: Parsed, field: Field, words: re.Pattern[str]) -> str | None:
    """Quote the words that match in the sentences about a field."""
    matches = (words.search(CODE.sub("`", sentence.whole)) for sentence in sentences_on(parsed, field))
    return next((match[0] for match in matches if match), None)


def says_of_rows(parsed: Parsed, field: Field, words: re.Pattern[str]) -> bool:
    """Return whether the words are said of a list or, if the file is that list, of the file."""
    of_file = [] if field.pattern else parsed.prompt.naming(parsed.path.rpartition("/")[2])
    return bool(says(parsed, field, words)) or any(map(words.search, of_file))


def says_sorted(parsed: Parsed, field: Field) -> bool:
    """Return whether the prompt orders a list. Words on the order of an input, or of keys, do not count."""
    name, prompt = parsed.path.rpartition("/")[2], parsed.prompt
    inputs = [each.path.rpartition("/")[2] for each in prompt.survey.inputs]
    own = sentences_on(parsed, field) if field.key else prompt.sentences
    since = dropwhile(lambda each: name not in each.whole, prompt.sentences)
    texts = (each.whole.rpartition(name)[2] for each in since if each in own)
    return any(
        english.SORTED.search(text)
        and not re.search(r"\b(?:keys|columns|input|already)\b", text)
        and not any(each in text for each in inputs)
        for text in texts
    )


def schema_doubt(parsed: Parsed, field: Field | None) -> str | None:
    """Say why the output may not have to obey its schema, or return None if the prompt plainly says that it must."""
    assert parsed.schema is not None
    name, prompt = parsed.schema.path.rpartition("/")[2], parsed.prompt
    on_schema = [each for each in prompt.sentences if name in each.whole]
    binding = re.compile(r"\b(?:must|exact|conform\w*|valid(?:ate)? against|according to|match\w*|follow\w*)\b")
    if not prompt.is_english or not any(binding.search(e.whole) and is_about(e, (parsed.path,)) for e in on_schema):
        return f"the prompt may not bind that file to {name}"
    on_field = [each for each in prompt.sentences if field and is_about(each, tuple(field.keys))]
    waivers = (english.WAIVER.search(CODE.sub("`", each.text)) for each in (*on_schema, *on_field))
    return next((f'the prompt may leave that open ("{found[0]}")' for found in waivers if found), None)


def closed_folder(parsed: Parsed) -> str | None:
    """Return the output's folder, if the prompt forbids other files in it."""
    folder = parsed.path.rpartition("/")[0]
    named = re.compile(rf"{re.escape(folder)}/?(?![\w/])")
    forbidding = (each.whole for each in parsed.prompt.sentences if english.NO_OTHER_FILES.search(each.whole))
    return folder if folder and any(named.search(text) for text in forbidding) else None
