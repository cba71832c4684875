"""HumanEval-style files: each row is one task, a Python function that the row's own test grades."""

from collections.abc import Set
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.formats.code_rows.reading import digests_in, row_at
from gradeproof.model.task import TaskRef
from gradeproof.util.files import head_of

SUFFIXES = (".jsonl", ".ndjson", ".json", ".gz")


def _claims(path: Path, names: Set[str]) -> bool:
    """Claim any file of rows, and by its suffix also a damaged one, so that the reader can say what is wrong."""
    return not names and path.is_file() and (path.suffix.lower() in SUFFIXES or b'"entry_point":' in head_of(path))


def _load(ref: TaskRef) -> Task:
    from gradeproof.formats.code_rows.task import load_row

    return load_row(ref.path, row_at(ref))


FORMAT = Format("humaneval", _claims, _load, digests_in)
