"""Reads a claim's folder, which is laid out alike in every format."""

import json
from dataclasses import replace
from pathlib import Path

from gradeproof.formats.base import Inspectable, Mutable, ScoresReplies, Task
from gradeproof.model.claims import (
    CHECK_FILE,
    INPUT_FILE,
    OWN_FILES,
    REQUIREMENTS_FILE,
    SETTINGS_FILE,
    Claim,
    ClaimSettings,
    Requirements,
)
from gradeproof.model.rewards import Call, candidate_of
from gradeproof.util.config_files import inside, parse_toml, read_json, read_text, validated
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, real_path


def is_claim(path: Path) -> bool:
    return (path / SETTINGS_FILE).exists()


def evidence_file(task: Task) -> str | None:
    """Return the file that shows a candidate to be wrong in this task's format, if it needs one."""
    return CHECK_FILE if isinstance(task, Inspectable) else INPUT_FILE if isinstance(task, Mutable) else None


def read_claim(task: Task, path: Path) -> Claim:
    """Read a claim. Its candidate has none of the claim's own files. Raise UsageError if it is malformed."""
    folder = real_path(path)
    texts = {name: read_text(inside(folder, name)) for name in OWN_FILES if (folder / name).exists()}
    settings = parse_toml(texts[SETTINGS_FILE], path / SETTINGS_FILE, ClaimSettings)
    needed = evidence_file(task) if settings.claimed == "wrong" else None
    if needed and needed not in texts:
        what = "a script that exits 0 where the requirement is met" if needed == CHECK_FILE else "the input, as JSON"
        raise UsageError(f"{path / needed}: is missing; a claim that a candidate is wrong needs {what}")
    if (candidate := task.read_candidate(folder)).defect:
        raise UsageError(f"{path}: {candidate.defect}")
    files = tuple(file for file in candidate.files if file.path not in OWN_FILES)
    if isinstance(task, ScoresReplies):
        if settings.row is None:
            raise UsageError(f"{path / SETTINGS_FILE}: row: is missing; add the number of the row that it replies to")
        files = candidate_of("", "submitted", [(Call(settings.row, files[0].data.decode()),)]).files
    try:
        given = json.loads(texts[INPUT_FILE]) if needed == INPUT_FILE else None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path / INPUT_FILE}: is not JSON ({error}); write the input as one JSON value") from None
    own = tuple(File(name, text.encode()) for name, text in texts.items())
    check = texts[CHECK_FILE].encode() if needed == CHECK_FILE else None
    return Claim(replace(candidate, name=path.name, kind="submitted", files=files), settings, own, check, given)


def read_requirements(folder: Path) -> tuple[str, ...]:
    """Return the quotes that a folder of claims or pins lists for the map."""
    if not (path := folder / REQUIREMENTS_FILE).exists():
        return ()
    document = read_json(path, 'write it as {"requirements": ["a quote", "another"]}')
    return validated(document, path, Requirements).requirements
