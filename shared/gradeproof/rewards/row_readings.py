"""Lists the ways to read a function's rows: which column is the gold answer, and how it and the reply are passed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gradeproof.documents.rows import Record, Table, read_table, typed
from gradeproof.model.reward_options import RewardOptions
from gradeproof.rewards import columns
from gradeproof.rewards.binding import Binding, Parameter, bindings
from gradeproof.rewards.columns import final_answer, is_conversation, spelled, value_at, with_value
from gradeproof.rewards.rollouts import own_rows
from gradeproof.rewards.source_code import strings_in
from gradeproof.rewards.subject import Subject
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed

MOST_FIELDS = 4


class Reading(NamedTuple):
    """One way to read the rows."""

    gold_field: str
    answer_field: str  # what a right reply is made from: the gold answer, or a worked solution beside it
    certain: bool  # the user or the column's name says that this is the gold answer
    binding: Binding | None = None  # None for a library's rows, which go back to it as they came
    cells: str = "as saved"  # or "lists" or "numbers": what the cells of a CSV file are turned into
    final_only: bool = False  # of a worked solution, the function gets only the final answer
    messages: bool = False  # the reply is passed as a list with one message


@dataclass
class Data:
    """A function's rows, and what its sandbox said about it."""

    records: list[Record]
    natives: list[str | None]  # a library's own objects for them
    described: dict[str, Any]
    source: object  # for messages
    is_text: bool
    prompt_field: str | None = None

    @classmethod
    def of(cls, subject: Subject, options: RewardOptions, described: dict[str, Any]) -> "Data":
        if subject.kind != "function":
            if options.data:
                raise UsageError(f"{subject.address} has its own rows; leave out --data")
            if not (rows := described["rows"]):
                raise UsageError(f"{subject.address} has no rows; add some")
            natives = [row["native"] for row in rows]
            data = cls([row["columns"] for row in rows], natives, described, subject.address, is_text=False)
        elif options.data or options.replies:
            table = read_table(options.data) if options.data else Table(own_rows(options.replies))  # type: ignore[arg-type]
            data = cls(table.records, [], described, options.data or options.replies, table.is_text)
        else:
            raise UsageError(f"{subject.address} needs rows to score; give --data FILE, with a gold answer in each row")
        fields = columns.fields_of(data.records)
        for flag, field in (("--gold-field", options.gold_field), ("--prompt-field", options.prompt_field)):
            if field:
                columns.require(field, fields, flag, data.source)
        data.prompt_field = options.prompt_field or described.get("prompt_field")
        data.prompt_field = data.prompt_field or columns.prompt_field(data.records[:200], options.gold_field)
        return data

    def prompt(self, number: int) -> Any:
        value = value_at(self.records[number], self.prompt_field) if self.prompt_field else None
        return parsed if is_conversation(parsed := typed(value, numbers=False)) else value

    def record(self, reading: Reading, number: int) -> Record:
        record = self.records[number]
        if reading.cells != "as saved":
            record = typed(record, numbers=reading.cells == "numbers")
        if reading.final_only and (gold := spelled(value_at(record, reading.gold_field), record, "plain")):
            record = with_value(record, reading.gold_field, gold.answer)
        return record

    def payload(self, reading: Reading, number: int, gold_from: int | None = None) -> dict[str, Any]:
        """Return what the driver needs to score a reply on a row, perhaps with another row's gold answer."""
        record = self.record(reading, number)
        gold = value_at(self.record(reading, number if gold_from is None else gold_from), reading.gold_field)
        if reading.binding:
            record = record if gold_from is None else with_value(record, reading.gold_field, gold)
            return reading.binding.payload(record, gold, self.prompt(number), messages=reading.messages)
        swapped = {} if gold_from is None else {"gold": gold, "gold_field": reading.gold_field}
        return {"number": number, "native": self.natives[number], **swapped}

    def readings(self, gold_field: str | None, sample: Sequence[int]) -> Iterator[Reading]:
        """Yield every reading that is worth a try, the likeliest first."""
        records = [self.records[number] for number in sample]
        parameters = [Parameter(*each) for each in self.described.get("parameters", ())]
        wanted = [*(each.name for each in parameters), *strings_in(self.described.get("function_source", ""))]
        known, rest = columns.gold_fields(records, self.prompt_field, wanted)
        rest = [field for field in rest if not _is_counter([value_at(each, field) for each in records])] or rest
        declared = gold_field or self.described.get("gold_field")
        if declared and (gold_field or any(value_at(each, declared) is not None for each in records)):
            fields, certain = [declared], [declared]
        elif "parameters" in self.described:
            by_name = [field for field in rest if field in wanted]
            fields = (known + by_name or rest)[:MOST_FIELDS]
            certain = fields[:1] if known or len(fields) == 1 else []
        else:
            fields, certain = (known or ([] if declared else rest))[:MOST_FIELDS], [] if declared else known[:1]
        if "parameters" not in self.described:
            yield from (Reading(field, field, field in certain) for field in fields or [declared or "answer"])
            return
        names = list(dict.fromkeys(name for record in self.records[:1000] for name in record))
        ways = bindings(parameters, names, gold_field, self.source)
        if not fields:
            raise UsageError(
                f"{self.source}: has no column for the gold answer; add one named `answer`, or give --gold-field. "
                f"Its columns are {listed(names, 20)}"
            )
        pairs = [(field, field) for field in fields] + [(fields[0], other) for other in known[:3] if other != fields[0]]
        for field, answer_field in pairs:
            is_worked = any(final_answer(value) != value for value in (value_at(each, field) for each in records))
            for binding in ways:
                as_messages = binding.batched and is_conversation(self.prompt(sample[0]))
                for messages in (as_messages, not as_messages):
                    for cells in ("lists", "numbers", "as saved") if self.is_text else ("as saved",):
                        for final_only in (False, True)[: 1 + is_worked]:
                            is_certain = field in certain and field == answer_field
                            yield Reading(field, answer_field, is_certain, binding, cells, final_only, messages)


def _is_counter(values: Sequence[Any]) -> bool:
    """Return whether a column only numbers the rows, or is the same in all."""
    parts = [re.fullmatch(r"(\D*)(\d{1,9})", str(value)) for value in values]
    numbers = [int(part[2]) for part in parts if part]
    counts = len(numbers) == len(values) and numbers == sorted(set(numbers)) and numbers[0] <= 1
    return counts or len(set(map(str, values))) == 1
