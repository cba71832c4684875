"""Finds the rivals of an answer: the other values of its kind, in the task's inputs or among the prompt's options."""

import re
from functools import cached_property
from typing import Any

from gradeproof.documents.edits import TOKEN, WORD
from gradeproof.documents.fields import fields_of
from gradeproof.documents.file_types import form_of_input, parse
from gradeproof.documents.schemas import may_be_schema
from gradeproof.probes.prompt import MOST_FILES, Prompt

MOST_RIVALS, LONGEST = 200, 60
QUOTED = r"[`\"']([\w .+-]{1,40})[`\"']"
OPTIONS = re.compile(rf"{QUOTED}(?:(?:, ?| ?[/|] ?|,? \w{{1,4}} ){QUOTED})+")
OPPOSITES = (("yes", "no"), ("true", "false"), ("pass", "fail"), ("valid", "invalid"), ("sat", "unsat"))


class Rivals:
    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt

    def of(self, value: str) -> list[str]:
        """Return the other values of the smallest group that has this one, or nothing."""
        return [rival for rival in self._groups.get(value.strip(), ()) if rival != value.strip()]

    def knows(self, value: str) -> bool:
        return value in self._groups

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        groups = [re.findall(QUOTED, found[0]) for found in OPTIONS.finditer(self._prompt.text)]
        groups += [list(map(case, pair)) for pair in OPPOSITES for case in (str.lower, str.upper, str.title)]
        for given in self._prompt.survey.inputs[:MOST_FILES]:
            form = form_of_input(given.path, given.data)
            if form and not may_be_schema(given):
                groups += _columns(parse(given.data, form), form)
                groups += _words_by_position(parse(given.data, form)) if form == "text" else []
        groups.append([given.path.rpartition("/")[2] for given in self._prompt.survey.inputs])
        distinct = (list(dict.fromkeys(v for v in map(str.strip, group) if 0 < len(v) <= LONGEST)) for group in groups)
        largest_first = sorted((group for group in distinct if len(group) > 1), key=len, reverse=True)
        return {value: few for group in largest_first for few in [group[:MOST_RIVALS]] for value in group}


def _words_by_position(lines: list[str]) -> list[list[str]]:
    """Return the words of each column of a text that is a table. Its first line may be a header."""
    rows = [TOKEN.findall(line) for line in lines[1:MOST_RIVALS] if line.strip()]
    if len(rows) < 3 or len(set(map(len, rows))) > 1:
        return []
    return [[word for word in column if WORD.search(word)] for column in zip(*rows, strict=True)]


def _columns(document: Any, form: str) -> list[list[str]]:
    """Return the strings of each field of an input, and the keys of each dict that is indexed by name."""
    fields = fields_of(document, form, lambda keys: False, lambda word: False)
    columns = [list(field.values.values()) for field in fields if field.kind == "text"]
    holders = (next(iter(field.values.values())) for field in fields if len(field.values) == 1)
    alike = (each for each in holders if isinstance(each, dict) and len(set(map(type, each.values()))) == 1)
    return columns + [list(map(str, each)) for each in alike]
