"""Finds the examples in a prompt: calls of a function with literal arguments, and the answers that follow them."""

import ast
import re
import warnings
from typing import Any, NamedTuple

# What may stand between a call and its answer: `==`, an arrow, "returns", or a doctest's line break.
LINK = re.compile(r"\s*(?:#\s*)?(?:=+>|-+>|==?|\u279e|(?:should )?returns?)?\s*")
LONGEST = 2000  # characters
MOST_EXAMPLES = 30
NO_ANSWER = Ellipsis


class Example(NamedTuple):
    arguments: list[Any]
    answer: Any  # or NO_ANSWER


def examples_in(prompt: str, function: str) -> list[Example]:
    examples = []
    for call in list(re.finditer(rf"(?<![\w.])(?<!def ){re.escape(function)}(?=\()", prompt))[:MOST_EXAMPLES]:
        rest = prompt[call.end() : call.end() + LONGEST]
        for closing in re.finditer(r"\)", rest):
            if isinstance(arguments := _literal(f"[{rest[1 : closing.start()]}]"), list):
                line = LINK.sub("", rest[closing.end() :], count=1).partition("\n")[0]
                examples.append(Example(arguments, _literal(line.strip().rstrip(".,"))))
                break
    return examples


def limits_in(prompt: str, function: str) -> list[Example]:
    """Return calls on the two ends of the range that the prompt gives for a function's only parameter."""
    if not (signature := re.search(rf"(?<![\w.]){re.escape(function)}\((\w+)\)", prompt)):
        return []
    number = r"(-?\d{1,3}(?:,\d{3})+|-?\d+)"
    kind = r"`? is (?:an? |always an? )?(?:whole number|integer|int) (?:from|between)"
    stated = re.search(
        rf"(?<!\w){signature[1]}{kind} {number} (?:to|and) {number}(?=,? inclusive|[.;](?!\d)|$)", prompt
    )
    return [Example([int(end.replace(",", ""))], NO_ANSWER) for end in stated.groups()] if stated else []


def told_in(prompt: str, function: str, arity: int) -> list[tuple[list[int], str]]:
    """Return each run of whole numbers in a passage on a function, with the rest of that passage.

    The numbers are an example's arguments only if the reference's answer to them is in that rest.
    """
    passages = re.split(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+[.)]) )", prompt)
    found = []
    for passage in (each for each in passages if re.search(rf"\b{re.escape(function)}[(`]", each)):
        numbers = list(re.finditer(r"(?<![\w.-])-?\d{1,15}(?![\w]|[.,]\d)", passage))[:MOST_EXAMPLES]
        for last in range(arity - 1, len(numbers)):
            run = numbers[last + 1 - arity : last + 1]
            found.append(([int(each[0]) for each in run], passage[run[-1].end() :]))
    return found


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        try:
            return {"true": True, "false": False}[text] if text in ("true", "false") else ast.literal_eval(text)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return NO_ANSWER
