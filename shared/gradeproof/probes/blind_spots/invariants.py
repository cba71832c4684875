"""Infers the invariants of the tests' own inputs, and says how a new input compares with them. This module is pure.

The values at one place in the inputs, such as an argument, its items or their words, make a `Place`. Each has its own
invariants, and the places within it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations, islice, pairwise, permutations
from operator import contains, itemgetter
from typing import Any

from gradeproof.formats.oracle import Input
from gradeproof.model.validity import Inference, WitnessClass
from gradeproof.probes.blind_spots.properties import NUMBER, RELATIONS, SEQUENCE, SIZED, TEXT, Properties, has
from gradeproof.probes.blind_spots.varied_tables import json_within

FEWEST_INPUTS = 3
ENOUGH_FOR_AN_EXCEPTION = 8
DEEPEST = 8
WIDEST_RECORD = 8
MOST_VALUES = 3000  # at one place
NUMERAL = re.compile(r"-?\d{1,30}(\.\d{1,30})?", re.ASCII)
OPTION = re.compile(r"--?[A-Za-z][\w-]*")
SHAPES = ((r"[a-z]+", "a"), (r"[A-Z]+", "A"), (r"[0-9]+", "0"))


class Invariants:
    """The invariants of inputs that are known to be valid, for each function or program that gets them."""

    def __init__(self, valid: Sequence[Input], *, stays_within: bool = False) -> None:
        self._stays_within = stays_within
        self._known: dict[str, dict[str, Any]] = {}
        for each in valid:
            self._known.setdefault(each.target, {})[repr(each.value)] = _whole(each)
        is_call = {each.target: each.call for each in valid}
        self._roots = {
            target: Place("the input", list(values.values()), is_call=is_call[target])
            for target, values in self._known.items()
        }

    def infer(self, given: Input) -> Inference:
        if repr(given.value) in (known := self._known[given.target]):
            return Inference()
        classes: set[WitnessClass] = {"few inputs"} if len(known) < FEWEST_INPUTS else set()
        broken = self._roots[given.target].broken_by(_whole(given), classes)
        if classes and self._stays_within:
            classes.add("outside")
        if not given.call:
            classes.add("no call")
        return Inference(broken, frozenset(classes))


def _whole(given: Input) -> Any:
    return tuple(given.value) if given.call else given.value


class Place:
    def __init__(self, name: str, values: Sequence[Any], depth: int = 0, *, is_call: bool = False) -> None:
        by_type: dict[type, list[Any]] = {}
        for value in values[:MOST_VALUES]:
            by_type.setdefault(type(value), []).append(value)
        numbers = [*by_type.get(int, ()), *by_type.get(float, ())]
        self._name = name
        self._kinds = {
            kind: _Kind(name, numbers if kind in (int, float) else alike, depth, is_call)
            for kind, alike in by_type.items()
        }

    def broken_by(self, value: Any, classes: set[WitnessClass]) -> str | None:
        """Return an invariant that a value breaks, if there is one. Otherwise add the value's classes to `classes`."""
        if kind := self._kinds.get(type(value)):
            return kind.broken_by(value, classes)
        return f"{self._name} is never of the type {type(value).__name__}"


class _Kind:
    """The invariants of the values of one type at one place."""

    def __init__(self, name: str, values: list[Any], depth: int, is_call: bool) -> None:
        self._name, self._values, self._depth = name, values, depth
        self._holds: Properties = {}
        self._class_tests: dict[WitnessClass, Callable[[Any], object]] = {}
        self._views: list[tuple[Callable[[Any], Iterable[Any]], Place]] = []
        first = values[0]
        if depth > DEEPEST:
            self._keep({"is one of the tests' own": partial(contains, values)})
        elif type(first) in (int, float):
            self._keep(NUMBER)
            self._range("is", lambda number: number, "larger")
        elif isinstance(first, bytes):
            self._view(name, lambda data: [data.decode("latin-1")])
        elif isinstance(first, str):
            self._text()
        elif isinstance(first, dict):
            self._mapping()
        elif isinstance(first, set | frozenset):
            self._view(name, lambda items: [sorted(items, key=repr)])
        elif isinstance(first, list | tuple):
            self._sequence(is_call)
        elif not isinstance(first, bool):  # A flag that the tests never switch is still a flag.
            self._keep({f"is {first}": lambda value: value == first})

    def broken_by(self, value: Any, classes: set[WitnessClass]) -> str | None:
        for words, test in self._holds.items():
            if not has(test, value):
                return words
        classes.update(name for name, test in self._class_tests.items() if test(value))
        for parts, place in self._views:
            for part in parts(value):
                if broken := place.broken_by(part, classes):
                    return broken
        return None

    def _keep(self, properties: Properties, subject: str | None = None, exceptions: int = 0) -> None:
        for words, test in properties.items():
            failures = len(list(islice((1 for value in self._values if not has(test, value)), exceptions + 1)))
            if failures <= exceptions:
                self._holds[f"{subject or self._name} {words}" + (", but for once" if failures else "")] = test

    def _view(self, name: str, parts: Callable[[Any], Iterable[Any]]) -> None:
        found = [part for value in self._values for part in parts(value)]
        self._views.append((parts, Place(name, found, self._depth + 1)))

    def _range(self, verb: str, measure: Callable[[Any], float], beyond: WitnessClass) -> None:
        low, high = min(map(measure, self._values)), max(map(measure, self._values))
        if low == high:
            self._keep({f"{verb} {low}": lambda value: measure(value) == low})
        self._class_tests[beyond] = lambda value: not min(low, 0) <= measure(value) <= max(high, 0)
        self._class_tests["smaller"] = lambda value: 0 <= measure(value) < low or high < measure(value) <= 0

    def _sized(self) -> None:
        self._keep(SIZED)
        self._range("has a length of", len, "longer")

    def _one_of(self, words: str, key: Callable[[Any], Any]) -> bool:
        """Allow only the keys that were seen, if they repeat so much that there seem to be no others."""
        seen = Counter(map(key, self._values))
        if is_closed := _is_closed(seen):
            self._keep({words: lambda value: key(value) in seen})
        return is_closed

    def _neighbours(self, words: str, shape: Callable[[Any], Sequence[str]]) -> None:
        """Allow only the pairs of neighbours that were seen, counting the start and the end."""

        def pairs(value: Any) -> set[tuple[str | None, str | None]]:
            return set(pairwise([None, *shape(value), None]))

        seen = set().union(*map(pairs, self._values))
        self._keep({words: lambda value: pairs(value) <= seen})

    def _text(self) -> None:
        name, texts = self._name, self._values
        if all(json_within(text) is not None for text in texts):
            self._keep({"is JSON": lambda text: json_within(text) is not None})
            self._view(name, lambda text: [json_within(text)])
            return
        if any("\n" in text for text in texts):
            self._keep({"ends with a line break": lambda text: text.endswith("\n")})
            self._view(f"{name}, as lines,", lambda text: [text.removesuffix("\n").split("\n")])
            return
        if self._one_of("is one of a few words", str):
            return
        if all(map(NUMERAL.fullmatch, texts)) and not all(set(text) <= {"0", "1"} for text in texts):
            self._keep({"is a number": NUMERAL.fullmatch, **TEXT})
            self._view(name, lambda text: [_word(text)])
            return
        self._sized()
        self._keep(TEXT)
        self._neighbours("has only the tests' kinds of characters, in their order", _shape)
        self._alphabet()
        if any(" " in text for text in texts):
            self._view(f"{name}, as words,", lambda text: [text.split(" ")])
        else:
            self._one_of("has one of a few shapes", _shape)
            self._view(f"the numbers in {name}", lambda text: [[int(run) for run in re.findall("[0-9]{1,30}", text)]])

    def _alphabet(self) -> None:
        seen = Counter("".join(self._values))
        if _is_closed(seen) and sum(map(str.isalnum, seen)) <= WIDEST_RECORD:
            self._keep({"uses only a few characters": lambda text: set(text) <= seen.keys()})
        self._class_tests["new characters"] = lambda text: not set(text) <= seen.keys()

    def _mapping(self) -> None:
        name, tables = self._name, self._values
        keys = [key for table in tables for key in table]
        if tables[1:] and not _is_closed(Counter(keys)):
            self._view(f"the keys of {name}", lambda table: [list(table)])
            self._view(f"the values of {name}", lambda table: [list(table.values())])
            return
        self._class_tests["records"] = lambda table: table not in tables
        key_sets = set(map(frozenset, tables))
        self._keep({"has the keys that the tests give it": lambda table: frozenset(table) in key_sets})
        for key in dict.fromkeys(keys):
            self._view(f"{key!r} in {name}", partial(_field, key))

    def _sequence(self, is_call: bool) -> None:
        name, lists = self._name, self._values
        if not is_call:
            self._sized()
            # Tests now and then have one input that breaks their own task's rule, such as a repeated value.
            self._keep(SEQUENCE, exceptions=int(len(lists) >= ENOUGH_FOR_AN_EXCEPTION))
            self._neighbours("has its kinds of items in the tests' order", lambda items: list(map(_sort_of, items)))
        if _are_commands([item for items in lists for item in items]):
            self._class_tests["records"] = lambda items: items not in lists
        size = len(lists[0])
        is_pair = size == 2 and len(lists) > 2
        is_mixed = any(len(set(map(_sort_of, items))) > 1 or (items and isinstance(items[0], str)) for items in lists)
        is_fixed = size <= WIDEST_RECORD and all(len(items) == size for items in lists)
        if is_call or (is_fixed and (is_pair or is_mixed)):
            self._record(is_call)
        else:
            self._view(f"each item of {name}", iter)
            if all(lists) and is_mixed:  # Such as a header, or the name of a command.
                self._keep({"starts as the tests' do": partial(_starts_like, {_sort_of(each[0]) for each in lists})})

    def _record(self, is_call: bool) -> None:
        """Infer the invariants of each position, and the relations between positions."""
        sizes = set(map(len, self._values))
        self._keep({"has as many parts as in the tests": lambda parts: len(parts) in sizes})
        names = [f"argument {n + 1}" if is_call else f"item {n + 1} of {self._name}" for n in range(max(sizes))]
        for index, name in enumerate(names):
            self._view(name, itemgetter(slice(index, index + 1)))
        numbered = list(enumerate(names))[:WIDEST_RECORD]
        for (one, name), (other, other_name) in permutations(numbered, 2):
            self._keep({f"is in {other_name}": partial(_related, contains, (other, _itself), (one, _itself))}, name)
        for (one, name), (other, other_name) in combinations(numbered, 2):
            for mine, theirs in MEASURED_TOGETHER:
                sides = (one, MEASURES[mine]), (other, MEASURES[theirs])
                tests: Properties = {
                    f"{words} {theirs}{other_name}": partial(_related, relation, *sides)
                    for words, relation in RELATIONS.items()
                }
                self._keep(tests, mine + name)


def _is_closed(seen: Counter[Any]) -> bool:
    """Return whether a new value is unlikely. Its chance is about the share that were seen only once (Good-Turing)."""
    return seen.total() > 1 and sum(count == 1 for count in seen.values()) <= 0.2 * seen.total()


def _shape(text: str) -> str:
    """Return a text with each run of small letters, capitals or digits as one character."""
    for pattern, mark in SHAPES:
        text = re.sub(pattern, mark, text)
    return text


def _word(text: str) -> int | float | str:
    number = NUMERAL.fullmatch(text)
    return text if not number else float(text) if number[1] else int(text)


def _sort_of(item: Any) -> str:
    """Return what kind of item this is: a number, a command line's option by its name, or else its type."""
    if isinstance(item, str) and OPTION.fullmatch(item):
        return item
    value = _word(item) if isinstance(item, str) else item
    return "number" if type(value) in (int, float) else type(value).__name__


def _starts_like(sorts: set[str], items: Sequence[Any]) -> bool:
    return _sort_of(items[0]) in sorts


def _are_commands(items: list[Any]) -> bool:
    """Return whether items such as `add 3` and `("cancel", 7)` each start with one of a few words."""
    rows = [item.split() if isinstance(item, str) else item for item in items]
    if not all(isinstance(row, list | tuple) for row in rows):
        return False
    words = Counter(row[0] for row in rows if row[1:] and isinstance(row[0], str) and _sort_of(row[0]) == "str")
    return _is_closed(words) and 2 * words.total() > len(rows)


def _field(key: Any, table: dict[Any, Any]) -> list[Any]:
    return [table[key]] if key in table else []


def _itself(value: Any) -> Any:
    return value


def _number(value: Any) -> float:
    """Return a number, or the number that a word spells. Raise TypeError for anything else."""
    number = _word(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError
    return number


Side = tuple[int, Callable[[Any], Any]]


def _related(relation: Callable[[Any, Any], bool], one: Side, other: Side, parts: Sequence[Any]) -> bool:
    if max(one[0], other[0]) >= len(parts):  # An optional argument was left out.
        return True
    return relation(one[1](parts[one[0]]), other[1](parts[other[0]]))


MEASURES: dict[str, Callable[[Any], float]] = {
    "": _number,
    "the length of ": len,
    "the number of words in ": lambda text: len(str.split(text)),
}
MEASURED_TOGETHER = [(one, other) for one in MEASURES for other in MEASURES]
