"""Holds a function's rows, and says which column is the gold answer, which is a right reply, and what is passed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from gradeproof.documents.rows import LONGEST_TABLE, Record, Table, read_table, typed
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import SLOT, Row
from gradeproof.rewards import columns
from gradeproof.rewards.columns import GOLD, GOLD_LIKE, PROMPT, is_conversation, spelled, text_of, value_at, with_value
from gradeproof.rewards.conventions import Binding, bindings
from gradeproof.rewards.programs import code_in, is_program
from gradeproof.rewards.rollouts import own_rows
from gradeproof.rewards.source_code import strings_in
from gradeproof.rewards.subject import Subject, weights_of
from gradeproof.util.errors import UsageError

MOST_FIELDS, MOST_WAYS = 4, 8
MOST_SOURCES, ROWS_OF_A_SOURCE = 40, 6
SOURCES = ("data_source", "source", "dataset", "task", "task_type", "type", "ability", "env", "verifier", "kind")
Repair = Literal["final", "text", "number"]  # a change to the gold answer that a trainer does not make


class Reading(NamedTuple):
    """One way to read the rows."""

    gold_field: str | None  # what the function checks a reply against
    answer_field: str | None  # what a right reply is made from: the gold answer, or an example beside it
    is_named: bool  # the user, the library or a name says that this is the gold answer
    bindings: tuple[Binding, ...] = ()  # for each function. A library's rows go back to it as they came.
    cells: str = "as saved"  # or "lists" or "numbers": what the cells of a CSV file are turned into
    key: str | None = None  # of the score, in a dict of several
    repair: Repair | None = None  # only in a control
    examples: Mapping[int, str] | None = None  # right replies that were found by search, for rows with none


@dataclass
class Data:
    """A function's rows, and what its sandbox said about it."""

    subject: Subject
    options: RewardOptions
    described: dict[str, Any]
    records: list[Record]
    natives: list[str | None] = field(default_factory=list)  # a library's own objects for them
    is_text: bool = False
    prompt_field: str | None = None

    @classmethod
    def of(cls, subject: Subject, options: RewardOptions, described: dict[str, Any]) -> "Data":
        if subject.kind != "function":
            if options.data or options.trainer:
                raise UsageError(f"{subject.address} has its own rows and calls; leave out --data and --trainer")
            if not (rows := described["rows"]):
                raise UsageError(f"{subject.address} has no rows; add some")
            data = cls(subject, options, described, [row["columns"] for row in rows], [row["native"] for row in rows])
        elif options.data or options.replies:
            table = read_table(options.data) if options.data else Table(own_rows(options.replies))  # type: ignore[arg-type]
            data = cls(subject, options, described, table.records, is_text=table.is_text)
        else:
            raise UsageError(f"{subject.address} needs rows to score; give --data FILE, with a gold answer in each row")
        for name in ("gold_field", "prompt_field", "example_field"):
            if given := getattr(options, name):
                columns.require(given, columns.fields_of(data.records), f"--{name.replace('_', '-')}", data.origin)
        data.prompt_field = options.prompt_field or described.get("prompt_field")
        data.prompt_field = data.prompt_field or columns.prompt_field(data.records[:200], options.gold_field)
        return data

    @property
    def origin(self) -> object:
        return self.options.data or self.options.replies or self.subject.address

    @property
    def parts(self) -> list[dict[str, Any]]:
        """What is known of each function. A library has none."""
        return list(self.described.get("parts", ()))

    @cached_property
    def weights(self) -> list[float] | None:
        return weights_of(self.subject, self.options)

    @cached_property
    def code(self) -> str:
        return "\n".join(self.described["sources"])

    @cached_property
    def strings(self) -> list[str]:
        """The strings of the source, those of the functions themselves first."""
        sources = [*(part["function_source"] for part in self.parts), *self.described["sources"]]
        return list(dict.fromkeys(text for source in sources for text in strings_in(source)))

    @cached_property
    def source_field(self) -> str | None:
        """The column that divides the rows into kinds, which the function may score in different ways."""
        parameters = [name for part in self.parts for name, *_ in part["parameters"]]
        fields = columns.fields_of(self.records[:1000] + self.records[-1000:])
        read = [name for name in fields if name.rpartition(".")[2] in (*parameters, *self.strings)]
        for name in [*columns.named(fields, SOURCES[:1]), *columns.named(read, SOURCES), *read]:
            if name != self.prompt_field and not columns.named([name], GOLD) and not GOLD_LIKE.search(name):
                values = [value_at(record, name) for record in self.records]
                kinds = len(set(values)) if all(isinstance(value, str | None) for value in values) else 0
                if kinds > 1 and (name.endswith(SOURCES[0]) or kinds <= min(MOST_SOURCES, len(values) // 3)):
                    return name
        return None

    def source_of(self, number: int) -> str:
        return str(value_at(self.records[number], self.source_field)) if self.source_field else ""

    @cached_property
    def by_source(self) -> list[Sequence[int]]:
        if not self.source_field:
            return [range(len(self.records))]
        groups = defaultdict[str, list[int]](list)
        for number in range(len(self.records)):
            groups[self.source_of(number)].append(number)
        return sorted(groups.values(), key=len, reverse=True)

    def sample(self, size: int) -> list[int]:
        """Return about this many rows, spread evenly, with some of every source."""
        chosen: list[int] = []
        for group in self.by_source[:MOST_SOURCES]:
            least = min(ROWS_OF_A_SOURCE, size)
            count = min(len(group), max(least, round(size * len(group) / len(self.records))))
            chosen += [group[at * len(group) // count] for at in range(count)]
        return sorted(chosen)

    def left_out(self) -> Iterator[str]:
        """Say which rows no reply is tried on, not even the gold answer, and which sources get no other."""
        yield from self.described.get("untried", ())
        if len(self.records) == LONGEST_TABLE or self.described.get("total", 0) > len(self.records):
            yield f"the rows after the first {len(self.records):,}"
        if (more := len(self.by_source) - MOST_SOURCES) > 0:
            yield f"wrong replies on the {more:,} smallest values of {self.source_field}"

    def prompt(self, number: int) -> Any:
        value = value_at(self.records[number], self.prompt_field) if self.prompt_field else None
        return parsed if is_conversation(parsed := typed(value, numbers=False)) else value

    def record(self, reading: Reading, number: int) -> Record:
        record = self.records[number]
        return record if reading.cells == "as saved" else typed(record, numbers=reading.cells == "numbers")

    def row(self, reading: Reading, number: int, spelling: str, form: str = SLOT) -> Row:
        record = self.record(reading, number)
        value = value_at(record, reading.answer_field) if reading.answer_field else None
        if reading.examples is not None:
            value, spelling = reading.examples.get(number), "whole"
        answer, accepted = spelled(value, record, spelling) or (None, ())
        prompt = text_of(self.prompt(number))
        return Row(number, prompt, answer, accepted, columns.options_of(record), form, source=self.source_of(number))

    def payload(self, reading: Reading, number: int, gold_from: int | None = None) -> dict[str, Any]:
        """Return what the driver needs to score a reply on a row, perhaps with another row's gold answer."""
        record, name, gold = self.record(reading, number), reading.gold_field, None
        if name:
            origin = record if gold_from is None else self.record(reading, gold_from)
            gold = _repaired(value_at(origin, name), origin, reading.repair)
            record = with_value(record, name, gold) if gold_from is not None or reading.repair else record
        if reading.bindings:
            parts = [each.payload(record, gold, self.prompt(number), reading.key) for each in reading.bindings]
            return {"parts": parts, "weights": self.weights}
        swapped = {"gold": gold, "gold_field": name} if name and (gold_from is not None or reading.repair) else {}
        return {"number": number, "native": self.natives[number], "key": reading.key, **swapped}

    def readings(self, sample: Sequence[int]) -> Iterator[Reading]:
        """Yield the readings that the options, the names and the trainer leave open, the likeliest first."""
        records, options = [self.records[number] for number in sample], self.options
        ways = [
            bindings(part | {"source": self.code}, records, options.gold_field, options.trainer, self.origin)
            for part in self.parts
        ]
        # A trainer passes every part of a sum the same completions.
        alike = (each for each in product(*ways) if len({b.shape for b in each if b.trainer == "trl"}) < 2)
        combinations = list(islice(alike, MOST_WAYS))
        for gold, answer, is_named in self._columns(records, combinations[0]):
            for combination in combinations:
                for cells in ("lists", "numbers", "as saved") if self.is_text else ("as saved",):
                    yield Reading(gold, answer, is_named, combination, cells, options.score_key)

    def _columns(self, records: list[Record], bound: Sequence[Binding]) -> list[tuple[str | None, str | None, bool]]:
        """Return each choice of a gold column and a column of right replies, and whether the first is known."""
        wanted = [each.name for binding in bound for each in binding.parameters]
        wanted += [text for part in self.parts for text in strings_in(part["function_source"])]
        known, rest = columns.gold_fields(records, self.prompt_field, wanted)
        rest = [name for name in rest if not _is_counter([value_at(each, name) for each in records])] or rest
        given = [binding.gold for binding in bound if binding.gold]
        declared = self.options.gold_field or self.described.get("gold_field")
        if not declared and any(binding.trainer == "verl" for binding in bound):
            declared = next((name for name in known if name == "reward_model.ground_truth"), None)
        if declared and any(value_at(each, declared) not in (None, "") for each in records):
            golds = [(declared, True)]
        elif declared:  # reasoning-gym may have an example in the metadata.
            golds = [(name, False) for name in known[:MOST_FIELDS]] or [(declared, False)]
        elif known:
            # A parameter gets one column, whatever it makes of that. A function that picks its own may use any.
            golds = [(name, True) for name in known[: 1 if given else MOST_FIELDS]]
        else:
            is_only = len(rest) == 1 and any(name in GOLD or GOLD_LIKE.search(name) for name in given)
            golds = [(name, is_only) for name in rest[:MOST_FIELDS]]
        if not golds and given:
            raise UsageError(
                f"{self.origin}: has no column for {given[0]}; add one named `answer`, or give --gold-field"
            )
        if example := self.options.example_field:
            other = [pair for pair in golds if pair[0] != example]
            return [(name, example, is_named) for name, is_named in other[:1] or golds[:1] or [(example, True)]]
        first, is_named = golds[0] if golds else (None, False)
        beside = [*columns.example_fields(records, self.prompt_field), *known] if "top" not in self.described else []
        beside = [name for name in dict.fromkeys(beside) if name not in [gold for gold, _ in golds if is_named]]
        own = [(name, name, is_named) for name, is_named in golds]
        examples = [(first, name, is_named) for name in beside[:MOST_FIELDS]]
        choices = list(dict.fromkeys([*own, *examples] if is_named else [*examples, *own]))
        # A column of programs comes first, since it is slow to run the tests themselves as a reply in every form.
        choices.sort(key=lambda choice: not is_program(code_in(str(value_at(records[0], choice[1])))))
        return [*choices] or [(None, None, False)]

    def spec_read(self, reading: Reading, at: int | None = None) -> list[str]:
        """Return what a function, or one part of a sum, reads beside the reply and the gold answer."""
        fields = columns.fields_of(self.records[:50])
        names = {name for name in self.strings if name.isidentifier()} if not self.parts else set()
        for position, (part, binding) in enumerate(zip(self.parts, reading.bindings, strict=True)):
            if at in (None, position):
                inputs = binding.inputs(part["function_source"]) - {binding.gold, "data_source"}
                names |= inputs
                if inputs - {*fields, *PROMPT} or inputs & {"extra_info"}:  # It gets a whole row.
                    names |= {*self.strings, *re.findall(r"\.(\w+)", part["function_source"])}
        read = [name for name in fields if name.rpartition(".")[2] in names and name != reading.gold_field]
        read = [name for name in read if not (reading.gold_field or "").startswith(f"{name}.") and name != "extra_info"]
        reads_prompt = bool(self.parts) and not names.isdisjoint({"prompt", "prompts", self.prompt_field})
        return list(dict.fromkeys([*read, *([self.prompt_field or "the prompt"] if reads_prompt else [])]))


def _repaired(gold: Any, record: Record, repair: Repair | None) -> Any:
    if repair is None or not (plain := spelled(gold, record, "plain" if repair == "final" else "whole")):
        return gold
    return typed(plain.answer, numbers=True) if repair == "number" else plain.answer


def _is_counter(values: Sequence[Any]) -> bool:
    """Return whether a column only numbers the rows, or is the same in all."""
    parts = [re.fullmatch(r"(\D*)(\d{1,9})", str(value)) for value in values]
    numbers = [int(part[2]) for part in parts if part]
    counts = len(numbers) == len(values) and numbers == sorted(set(numbers)) and numbers[0] <= 1
    return counts or len(set(map(str, values))) == 1
