"""Reads what an audit is given beside the task's own candidates: its pins, and the children of --candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.audit.questions import identity_of, question_key
from gradeproof.audit.rulings import read_rulings
from gradeproof.formats.base import ScoresReplies, Task, has
from gradeproof.formats.claims import is_claim, read_claim, read_requirements
from gradeproof.formats.contents import pins_folder
from gradeproof.formats.pins import read_pins
from gradeproof.model.claims import REQUIREMENTS_FILE, Claim
from gradeproof.model.pins import Pin
from gradeproof.model.rulings import prompt_digest
from gradeproof.model.task import Candidate, TaskRef
from gradeproof.util.errors import UsageError
from gradeproof.util.files import digest

MOST_CANDIDATES = 2000
Child = Candidate | Claim | str  # A text says why that one cannot be read.


class Given(NamedTuple):
    pins: Sequence[Pin] = ()
    outside: Mapping[str, Candidate | str] = {}  # those with no claim, by name
    claims: Sequence[Claim] = ()
    requirements: Sequence[str] = ()  # quotes from the prompt, for the map


def given_for(
    ref: TaskRef, task: Task, candidates: str | Path | None, *, alone: bool, also: Path | None = None
) -> Given:
    """Return a task's pins and outside candidates. Unless it is `alone` in the run, those are under its own name.

    `also` is the folder of a model's claims.
    """
    pins, requirements = read_pins(ref, task), read_requirements(pins_folder(ref))
    found: dict[str, Child] = children_of(also, task) if also else {}
    listed = read_requirements(also) if also else ()
    if candidates:
        rollouts = task.rollouts_in(Path(candidates)) if has(task, "rollouts_in") else None
        folder = Path(candidates) if alone else Path(candidates, ref.name)
        own = children_of(folder, task) if rollouts is None else rollouts
        found, listed = found | {**own}, listed + read_requirements(folder)
        if alone and not listed and all(isinstance(child, str) for child in own.values()):
            why = next((f"{name}: {child}" for name, child in own.items()), "give a folder with one child for each")
            raise UsageError(f"--candidates {folder}: has no candidate for {ref.name}; {why}")
    outside = {name: child for name, child in found.items() if not isinstance(child, Claim)}
    claims = [child for child in found.values() if isinstance(child, Claim)]
    return Given(pins, outside, claims, (*requirements, *listed))


def children_of(folder: Path, task: Task) -> dict[str, Child]:
    """Read each child of a folder as a claim or a candidate."""
    skipped = ("__pycache__", "__MACOSX", REQUIREMENTS_FILE)
    children = [child for child in sorted(folder.glob("[!.]*")) if child.name not in skipped]
    if len(children) > MOST_CANDIDATES:
        raise UsageError(f"--candidates {folder}: has more than {MOST_CANDIDATES:,} children; split it")
    found: dict[str, Child] = {}
    for child in children:
        try:
            if is_claim(child):
                found[child.name] = read_claim(task, child)
            elif isinstance(task, ScoresReplies):
                raise UsageError("it has no claim.toml; give a reward function's rollouts with --replies")
            else:
                candidate = task.read_candidate(child)
                found[child.name] = candidate.defect or replace(candidate, name=child.name, kind="submitted")
        except UsageError as error:
            found[child.name] = str(error)
    return found


def with_reference(ref: TaskRef, task: Task, given: Given, chosen: str | Path | None = None) -> Task:
    """Give a task that has no reference the `chosen` solution, or else one that is pinned or ruled right."""
    if task.facts.reference or isinstance(task, ScoresReplies) or not is_dataclass(task):
        return task
    prompt = prompt_digest(task.facts.prompt)
    upheld = {
        key for key, ruled in read_rulings(ref).items() if (ruled.ruling, ruled.prompt_sha256) == ("right", prompt)
    }
    solutions = [task.read_candidate(Path(chosen))] if chosen else []
    solutions += [pin.candidate for pin in given.pins if pin.claim.code == "reference-fails"]
    solutions += [
        candidate
        for candidate in given.outside.values()
        if isinstance(candidate, Candidate) and question_key("blind-spot", identity_of(candidate.files)) in upheld
    ]
    if not solutions:
        return task
    reference = replace(solutions[0], name="reference", kind="reference")
    configuration = {**task.facts.configuration, "reference": digest(reference.files)}  # for the cache's keys
    changeable: Any = task
    adopted: Task = replace(changeable, facts=replace(task.facts, reference=reference, configuration=configuration))
    return adopted
