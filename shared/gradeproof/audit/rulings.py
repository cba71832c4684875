"""Reads and writes the file in which a task keeps its rulings."""

import json
from collections.abc import Mapping
from pathlib import Path

from gradeproof.formats.contents import pins_folder
from gradeproof.model.results import TaskResult
from gradeproof.model.rulings import RULINGS_FILE, Ruling, Rulings
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import read_json, validated
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole

ADVICE = "mend it, or restore it from version control"


def rulings_file(ref: TaskRef) -> Path:
    return pins_folder(ref) / RULINGS_FILE


def read_rulings(ref: TaskRef) -> Mapping[str, Ruling]:
    """Return a task's rulings, lapsed ones included. Raise UsageError if the file is damaged."""
    if (path := rulings_file(ref)).is_symlink():
        raise UsageError(f"{path}: is a link; put a copy there")
    return validated(read_json(path, ADVICE), path, Rulings).rulings if path.exists() else {}


def rulings_for(ref: TaskRef, result: TaskResult) -> dict[str, Ruling]:
    """Return a task's rulings, and those that a run's own judge made where the task has none that is current."""
    judged = (finding.ruling for finding in result.findings if finding.ruling and result.attack)
    own = {r.question.key: Ruling(**r.model_dump(exclude={"question"})) for r in judged if r.role == "model"}
    stored = read_rulings(ref)
    return {**stored, **own, **{key: r for key, r in stored.items() if r.prompt_sha256 == result.prompt_sha256}}


def record(ref: TaskRef, key: str, ruling: Ruling) -> None:
    """Add a ruling to a task's file, in place of any other on that question."""
    from filelock import FileLock

    from gradeproof.util.paths import made_cache

    with FileLock(made_cache() / "rulings.lock"):  # Two reviews may run at once.
        rulings = Rulings(version=1, rulings=dict(sorted({**read_rulings(ref), key: ruling}.items())))
        text = json.dumps(rulings.model_dump(), indent=2, ensure_ascii=False)
        write_whole(rulings_file(ref), f"{text}\n".encode(errors="backslashreplace"))
