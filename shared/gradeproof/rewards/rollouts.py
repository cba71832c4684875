"""Reads stored rollouts, and matches each with its row."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gradeproof.documents.rows import Record, read_table, typed
from gradeproof.model.rewards import Call, Rollout
from gradeproof.rewards.columns import PROMPT, fields_of, is_conversation, named, text_of, value_at
from gradeproof.rewards.conventions import REPLIES, REPLY
from gradeproof.util.errors import UsageError
from gradeproof.util.text import listed

LARGEST_REPLY = 1 << 20
REPLY_NAMES = (*REPLY, *REPLIES, "output", "text")
LABELS = ("is_correct", "correct", "label", "right", "passed", "is_right")
POSITIONS = ("row", "row_index", "index", "idx")
IDS = ("task_id", "question_id", "problem_id", "sample_id", "example_id", "uid", "id")
TRUTH = {
    **dict.fromkeys(("true", "1", "1.0", "correct", "right", "yes", "pass"), True),
    **dict.fromkeys(("false", "0", "0.0", "incorrect", "wrong", "no", "fail"), False),
}


def own_rows(path: Path) -> list[Record]:
    """Return the rows that rollouts carry themselves, without their replies, for when there is no other data."""
    rows: dict[str, Record] = {}
    for record in read_table(path).records:
        used = {field.partition(".")[0] for field, _ in _reply_fields(record, path)}
        used |= {label for _, label in _reply_fields(record, path) if label} | {"id", "score", "reward"}
        row = {name: value for name, value in record.items() if name not in used}
        rows.setdefault(ascii(row), row)
    return list(rows.values())


def read_rollouts(path: Path, records: Sequence[Record], prompt_field: str | None) -> list[Rollout]:
    """Return a file's rollouts. Each names its row by position, by an id or by the prompt."""
    prompts = {
        text_of(value_at(each, prompt_field or "")).strip(): at for at, each in reversed(list(enumerate(records)))
    }
    ids = {name: {str(each[name]): at for at, each in enumerate(records) if name in each} for name in IDS}
    stored, rollouts = read_table(path).records, []
    for number, record in enumerate(stored):
        asked = (
            text_of(typed(record[name], numbers=False)).strip() for name in (prompt_field, *PROMPT) if name in record
        )
        found = [int(record[name]) for name in POSITIONS[:2] if str(record.get(name)).isdecimal()]
        found += [ids[name][str(record[name])] for name in IDS[:-1] if str(record.get(name)) in ids[name]]
        found += [prompts[text] for text in asked if text and text in prompts]
        found += [ids["id"][str(record["id"])]] if str(record.get("id")) in ids["id"] else []
        found += [int(record[name]) for name in POSITIONS[2:] if str(record.get(name)).isdecimal()]
        if not found or found[0] >= len(records):
            raise UsageError(
                f"{path}: rollout {number} matches none of the {len(records):,} rows; give it `row` (a position from "
                "0), the row's id or its prompt, or leave out --data if the rollouts hold their own gold answers"
            )
        fields = list(_reply_fields(record, path))
        for field, label in fields:
            value, labels = value_at(record, field), value_at(record, label) if label else None
            is_group = isinstance(value, list) and not is_conversation(value)
            for at, reply in enumerate(value if is_group else [value]):
                parts = [number, *([field.partition(".")[0]] if len(fields) > 1 else []), *([at] if is_group else [])]
                given = labels[at] if isinstance(labels, list) and at < len(labels) else labels
                name = "/".join(map(str, parts))
                where = f"{path}: rollout {name}"
                call = Call(found[0], within_limit(_reply(reply), where))
                rollouts.append(Rollout(name, call, _label(given, where)))
    return rollouts


def within_limit(reply: str, where: object) -> str:
    if len(reply.encode(errors="replace")) > LARGEST_REPLY:
        raise UsageError(f"{where}: the reply has more than {LARGEST_REPLY >> 20} MiB; shorten it, or leave it out")
    return reply


def _reply_fields(record: Record, path: Path) -> Iterator[tuple[str, str | None]]:
    """Yield the field of each reply in a rollout, with that of its label. Several may each be in an object."""
    fields = list(dict.fromkeys([*record, *fields_of([record])]))
    # Beside a reply, `label` may also be the gold answer.
    labels = [each for each in named(fields, LABELS) if not each.endswith("label") or _is_truth(value_at(record, each))]
    if outer := [field for field in named(fields, REPLY_NAMES) if "." not in field]:
        yield outer[0], next((label for label in labels if "." not in label), None)
        return
    inner = {
        field.partition(".")[0]: field for field in named(fields, (*REPLY_NAMES, "solution"))[::-1] if "." in field
    }
    if not inner:
        raise UsageError(f"{path}: has no column for the reply; name it `reply`. Its columns are {listed(fields, 20)}")
    for name in sorted(inner):
        yield inner[name], next((label for label in labels if label.startswith(f"{name}.")), None)


def _is_truth(value: Any) -> bool:
    return isinstance(value, list) or str(value).lower() in TRUTH


def _reply(value: Any) -> str:
    return text_of(value[-1] if is_conversation(value) else value)


def _label(value: Any, where: str) -> bool | None:
    if value is None or value == "" or value != value:
        return None
    if str(value).lower() not in TRUTH:
        raise UsageError(f"{where}: its label {value!r:.40} is neither true nor false; fix it, or leave it empty")
    return TRUTH[str(value).lower()]
