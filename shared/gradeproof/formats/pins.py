"""Reads a task's pins, which are laid out alike in every format, and keeps them out of its image."""

from dataclasses import replace
from pathlib import Path

from gradeproof.formats.base import Task, has
from gradeproof.formats.contents import pins_folder
from gradeproof.model.findings import Witness
from gradeproof.model.pins import CANDIDATE_FOLDER, PIN_FILE, WITNESS_FILE, Pin, PinSettings
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import Model, inside, read_json, validated
from gradeproof.util.errors import UsageError

ADVICE = "restore it, or remove the pin's folder and run `gradeproof pin` again"


def pin_folders(ref: TaskRef) -> list[Path]:
    """Return the folder of each of a task's pins. One that has lost a part counts, so that the loss is reported."""
    children = sorted(pins_folder(ref).glob("[!.]*"))
    return [each for each in children if (each / PIN_FILE).exists() or (each / CANDIDATE_FOLDER).exists()]


def read_pins(ref: TaskRef, task: Task) -> tuple[Pin, ...]:
    """Return a task's pins. Raise UsageError if one is damaged, since to skip it would hide a regression."""
    pins = []
    for folder in pin_folders(ref):
        claim = _read(inside(folder, PIN_FILE), PinSettings)
        witness = _read(inside(folder, WITNESS_FILE), Witness) if (folder / WITNESS_FILE).exists() else None
        if not (files := inside(folder, CANDIDATE_FOLDER)).is_dir():
            raise UsageError(f"{files}: is missing; {ADVICE}")
        if (candidate := task.read_candidate(files)).defect:
            raise UsageError(f"{files}: {candidate.defect}")
        pins.append(Pin(replace(candidate, name=folder.name, kind=claim.kind), claim, witness))
    return tuple(pins)


def keep_out_of_image(task: Task, folder: Path, *, dry_run: bool = False) -> list[Path]:
    """Add the pins' folder to the ignore file of a build that would send it, and return the files that this changes.

    Call it before writing there. gradeproof's own builds leave the folder out anyway, but a harness's builds do not.
    """
    additions = task.ignore_files(folder) if has(task, "ignore_files") else {}
    if link := next(filter(Path.is_symlink, additions), None):
        raise UsageError(f"{link}: is a link, so the pins cannot be kept out of the image; put a copy there")
    for path, lines in () if dry_run else additions.items():
        old = path.read_bytes() if path.exists() else b""
        with path.open("ab") as file:
            file.write(b"\n" * (old[-1:] not in (b"", b"\n")) + lines.encode())
    return list(additions)


def _read(path: Path, model: type[Model]) -> Model:
    if not path.is_file():
        raise UsageError(f"{path}: is missing; {ADVICE}")
    return validated(read_json(path, ADVICE), path, model)
