"""Finds the prompt and the gold answer among a row's columns, and the ways in which a reply could give that answer."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from string import ascii_uppercase
from typing import Any, NamedTuple

from gradeproof.documents.rows import Record, typed
from gradeproof.rewards.programs import is_program
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed

# Each list starts with the likeliest name.
GOLD = """ground_truth ground_truths gold_answer gold golds correct_answer expected_answer reference_answer final_answer
    true_answer gt gt_answer answer answers expected expected_output target targets reference references ref truth
    label labels answer_key answerkey key solution solutions correct result output""".split()  # noqa: SIM905
PROMPT = """prompt prompts question questions problem query input instruction messages conversation task q text
    sentence""".split()  # noqa: SIM905
EXAMPLES = """example example_reply example_answer example_response example_solution solution reference_solution
    canonical_solution solutions code right_reply reference_response response completion chosen""".split()  # noqa: SIM905
FUNCTION_NAMES = ("function_name", "entry_point", "fn_name", "func_name", "function")
OPTIONS = ("choices", "options", "endings", "candidates")
METADATA = re.compile(
    r"(.*_)?(id|uid|uuid|idx|index|split|source|dataset|subject|category|topic|type|kind|level|difficulty|ability|style"
    r"|language|lang|weight|url|tags|context|passage|notes?|explanation|rationale|tol|tolerance|choices|options)"
)
GOLD_LIKE = re.compile(r"answer|gold|truth|solution|target|expect|label|correct|reference|(^|_)(ans|gt|ref)($|_)")
FINAL = re.compile(r"(?s).*(?:####|(?i:\banswer(?: is:?|:))|\nA:)[ \t]*(\S[^\n]*?)\.?\s*|.*<answer>(.*?)</answer>\s*")


class Gold(NamedTuple):
    """A gold value, as a reply would give it."""

    answer: str
    accepted: tuple[str, ...]


def value_at(record: Record, field: str) -> Any:
    """Return a column's value, or None. A dotted name leads into an object."""
    if field in record:
        return record[field]
    outer, _, inner = field.partition(".")
    within = typed(record.get(outer), numbers=False) if inner else None
    return value_at(within, inner) if isinstance(within, dict) else None


def with_value(record: Record, field: str, value: Any) -> Record:
    outer, _, inner = field.partition(".")
    if field in record or not isinstance(record.get(outer), dict):
        return record | {field: value}
    return record | {outer: with_value(record[outer], inner, value)}


def fields_of(records: Sequence[Record]) -> list[str]:
    """Return the names of the columns that hold a value, followed by the dotted names of what is within them."""
    outer = {name: None for record in records for name, value in record.items() if value not in (None, "")}
    objects = ((name, record[name]) for name in outer for record in records if isinstance(record.get(name), dict))
    return list(outer | {f"{name}.{key}": None for name, value in objects for key in value if value[key] is not None})


def _last_name(field: str) -> str:
    return re.sub(r"\W+", "_", field.rpartition(".")[2].lower())


def named(fields: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the fields that have one of these names, in the names' order, and the outer ones first."""
    found = [field for field in fields if _last_name(field) in names]
    return sorted(found, key=lambda field: ("." in field and "truth" not in field, names.index(_last_name(field))))


def require(field: str, fields: Sequence[str], flag: str, source: object) -> str:
    if field not in fields:
        raise UsageError(f"{source}: has no column {field}; give {flag} one of {listed(fields, 20)}")
    return field


def text_of(prompt: Any) -> str:
    """Return a prompt as text. It may be a conversation, whose messages may have parts."""
    if isinstance(prompt, list):
        return "\n\n".join(filter(None, map(text_of, prompt)))
    if isinstance(prompt, dict):
        return text_of(prompt.get("content") or prompt.get("text") or prompt.get("value"))
    return "" if prompt is None else str(prompt)


def is_conversation(prompt: Any) -> bool:
    return isinstance(prompt, list) and bool(prompt) and isinstance(prompt[0], dict) and "role" in prompt[0]


def prompt_field(records: Sequence[Record], gold: str | None) -> str | None:
    """Return the column with a prompt's usual name, or else the one with the longest texts beside the gold's."""
    fields = [field for field in fields_of(records) if field != gold]
    if known := [field for field in named(fields, PROMPT) if "." not in field]:
        return known[0]
    lengths = {field: sum(len(text_of(value_at(each, field))) for each in records) for field in fields}
    rest = [field for field in fields if not (GOLD_LIKE.search(_last_name(field)) or _last_name(field) in GOLD)]
    rest = [field for field in rest if not field.endswith("source")]
    longest = max(rest, key=lengths.__getitem__, default=None)
    return longest if longest and len(fields) + bool(gold) > 1 and lengths[longest] >= 3 * len(records) else None


def gold_fields(records: Sequence[Record], prompt: str | None, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the columns whose name says that they hold the gold answer, and then the others that could.

    `wanted` holds the names that the function itself uses.
    """
    fields = [field for field in fields_of(records) if field != prompt]
    known = named(fields, GOLD) + [field for field in fields if GOLD_LIKE.search(_last_name(field))]
    known = sorted(dict.fromkeys(known), key=lambda field: field not in wanted)
    objects = {field.partition(".")[0] for field in fields if "." in field}
    rest = [each for each in fields if each not in (*known, *objects) and not METADATA.fullmatch(_last_name(each))]
    return known, sorted(rest, key=lambda field: field not in wanted)


def example_fields(records: Sequence[Record], prompt: str | None) -> list[str]:
    """Return the columns whose name says that they hold a right reply."""
    fields = [field for field in fields_of(records) if field != prompt]
    return list(dict.fromkeys([*named(fields, EXAMPLES), *(each for each in fields if "example" in _last_name(each))]))


def functions_named(record: Record) -> tuple[str, ...]:
    """Return the name of the function that a row's tests call, if a column gives it."""
    record = typed(record, numbers=False)
    names = (value_at(record, field) for field in named(fields_of([record]), FUNCTION_NAMES))
    return tuple(name for name in names if isinstance(name, str) and name.isidentifier())[:1]


def options_of(record: Record) -> tuple[str, ...]:
    """Return the texts of a row's choices, if it has any."""
    choices = next((typed(record[name], numbers=False) for name in OPTIONS if record.get(name)), ())
    if isinstance(choices, dict):
        choices = choices.get("text", list(choices.values()))
    return tuple(map(_written, choices)) if isinstance(choices, list) else ()


def final_answer(value: Any) -> Any:
    """Return the answer that ends a worked solution, or the value itself if it is none."""
    if not isinstance(value, str):
        return value
    if (start := value.rfind("\\boxed{")) >= 0:
        depth = 0
        for at in range(start + 6, len(value)):
            depth += {"{": 1, "}": -1}.get(value[at], 0)
            if not depth:
                return value[start + 7 : at]
    found = FINAL.fullmatch(value[-2000:])
    return (found[1] or found[2] or "").strip() if found else value


def _written(value: Any) -> str:
    if isinstance(value, float) and 1e-20 < abs(value) < 1e20:
        return f"{Decimal(repr(value)):f}"  # A reply would not write 0.00001 as 1e-05.
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)


def _members(value: Any) -> list[str]:
    """Return the parts of a gold value that is a list, an object, or a text with alternatives."""
    value = typed(value, numbers=False)
    if isinstance(value, dict):
        inner = named(list(value), (*GOLD, "text", "value", "aliases")) or list(value)
        return [member for key in inner for member in _members(value[key])]
    if isinstance(value, list):
        return [_written(each[0] if isinstance(each, list) and len(each) == 1 else each) for each in value]
    return [part.strip() for part in re.split(r"\|+|;| or ", _written(value)) if part.strip()]


def _choice(value: Any, record: Record) -> int | None:
    """Return the position of the choice that a gold value stands for."""
    options, text = options_of(record), _written(value)
    if text in options and not isinstance(value, int):
        return options.index(text)
    if re.fullmatch(r"\d|[A-Z]", text):
        return int(text) if text.isdigit() else ascii_uppercase.index(text)
    return None


def _spellings(value: Any, record: Record) -> Iterator[tuple[str, str]]:
    yield "final", _written(final_answer(value))
    yield "whole", _written(value)
    if members := _members(value):
        yield "member", members[0]
    if isinstance(parsed := typed(value, numbers=False), list | dict):
        yield from (("commas", ", ".join(members)), ("spaces", " ".join(members)), ("lines", "\n".join(members)))
        yield "python", repr(parsed)
        if isinstance(parsed, list) and parsed and all(isinstance(call, dict) and "name" in call for call in parsed):
            yield "calls", "\n</tool_call>\n<tool_call>\n".join(members)
    if isinstance(value, bool):
        yield from (("word", "yes" if value else "no"), ("json", json.dumps(value)))
    if isinstance(value, float):
        yield "python", repr(value)
        yield "integer", str(int(value)) if value.is_integer() else _written(value)
    if (at := _choice(value, record)) is not None and at < len(options := options_of(record) or "ABCDE"):
        yield from (("letter", ascii_uppercase[at % 26]), ("choice", options[at]))
    if isinstance(value, str):
        yield "plain", re.sub(r"(?<=\d),(?=\d{3})", "", str(final_answer(value)))


SEPARATORS = {"commas": ", ", "spaces": " ", "lines": "\n"}
SPELLINGS = [
    "final",
    "whole",
    "member",
    "commas",
    "spaces",
    "lines",
    "python",
    "calls",
    "word",
    "json",
    "integer",
    "letter",
    "choice",
    "plain",
    "continued",
]


def spelled(value: Any, record: Record, spelling: str) -> Gold | None:
    """Return a gold value in one of the SPELLINGS, or as its final answer where that spelling does not apply."""
    if value is None or value != value:  # pandas writes a missing value as NaN.
        return None
    every = dict(_spellings(value, record))
    if "\n" in every["whole"] and is_program(every["whole"]):  # The body of a function may need its start.
        start = record.get("prompt") if spelling == "continued" and every["whole"][0] in " \t" else None
        return Gold(program := f"{start if isinstance(start, str) else ''}{every['whole']}", (program,))
    answer = every.get(spelling, every["final"])
    accepted = [answer, every["final"], *(_members(value) if spelling == "member" else ())]
    if options_of(record) and "letter" in every:
        accepted += [every["letter"], every["choice"]]
    return Gold(answer, tuple(dict.fromkeys(accepted)))
