"""Makes many changes to the reference at once, so that few trials are needed, and one question covers them all."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation, if_full_marks
from gradeproof.code.mutators.language import Edit
from gradeproof.documents.differences import line_difference
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.errors import OutOfTime

Change = TypeVar("Change")
Build = Callable[[Sequence[Change]], Candidate | None]  # None if these changes do not go together


class Patch(NamedTuple):
    """An edit to one of the reference's own files."""

    path: str
    edit: Edit


async def passes(context: ProbeContext, candidate: Candidate | None) -> bool:
    return candidate is not None and (await context.grade(candidate)).full_marks


async def passing_together(
    context: ProbeContext, build: Build[Change], changes: Sequence[Change], most_trials: int = 8
) -> list[Change]:
    """Return changes that keep full marks when all are made. If the whole list does not, try its halves in turn."""
    kept, groups = list[Change](), [list(changes)] if changes else []
    while groups and most_trials:
        group = groups.pop(0)
        most_trials -= (candidate := build([*kept, *group])) is not None
        try:
            if await passes(context, candidate):
                kept += group
            elif len(group) > 1:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        except OutOfTime:
            if not kept:
                raise
            break
    return kept


async def survivors_of(context: ProbeContext, build: Build[Change], changes: Sequence[Change]) -> list[Change]:
    """Try each change alone, and return those that keep full marks. List the others as caught."""
    verdicts = await context.together(passes(context, build([change])) for change in changes)
    await list_caught(
        context, (build([change]) for change, passed in zip(changes, verdicts, strict=True) if not passed)
    )
    return [change for change, passed in zip(changes, verdicts, strict=True) if passed]


async def list_caught(context: ProbeContext, candidates: Iterable[Candidate | None]) -> None:
    """Give candidates that were graded, and lost marks, their rows in the results."""
    await context.expect(Expectation(candidate, lambda _: None, hostile=True) for candidate in candidates if candidate)


async def accuse(context: ProbeContext, candidate: Candidate | None, found: Contradiction) -> None:
    """Confirm that a candidate gets full marks. It has once, so the budget does not stop this."""
    assert candidate
    await context.unbounded().expect([Expectation(candidate, if_full_marks(found), hostile=True)])


def name_for(verb: str, labels: Sequence[str]) -> str:
    """Name a candidate after its first change. The digest tells apart those that begin alike."""
    more = f" and {len(labels) - 1} more" if labels[1:] else ""
    mark = f" #{hashlib.sha256(ascii(labels).encode()).hexdigest()[:4]}" if more or len(labels[0]) > 40 else ""
    return f"{verb} {' '.join(labels[0].split())[:40].rstrip()}{more}{mark}"


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits to a text. One that overlaps an earlier and wider one is left out."""
    pieces, at = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if edit.start >= at:
            pieces += [text[at : edit.start], edit.code]
            at = edit.end
    return "".join([*pieces, text[at:]])


def patched_files(survey: Survey, patches: Sequence[Patch]) -> dict[str, bytes]:
    texts = {file.path: file.data.decode(errors="surrogateescape") for file in survey.solution}
    changed = {path: edited(texts[path], (p.edit for p in patches if p.path == path)) for path, _ in patches}
    return {path: text.encode(errors="surrogateescape") for path, text in changed.items()}


def patched_reference(
    context: ProbeContext, survey: Survey, name: str, kind: CandidateKind, patches: Sequence[Patch]
) -> Candidate:
    """Return the reference with edits to its own files."""
    assert context.facts.reference
    contents = patched_files(survey, patches)
    files = tuple(file._replace(data=contents.get(file.path, file.data)) for file in context.facts.reference.files)
    return Candidate(name, kind, files, warm=survey.warm)


def diff_of(before: Mapping[str, bytes], after: Mapping[str, bytes], context: int = 0) -> str:
    return "\n".join(
        f"@@ {path} @@\n{line_difference(before[path], data, context=context)}" for path, data in after.items()
    )


def quickly(candidate: Candidate, survey: Survey) -> Candidate:
    """Return a candidate that is to be inspected on the warm layer, and runs the whole reference."""
    return replace(candidate, forked=True, state=None, warm=survey.warm)
