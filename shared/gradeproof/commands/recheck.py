"""The `recheck` command: checks a stored run against its evidence, and judges each journal again without a sandbox."""

import functools
import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.evidence import integrity
from gradeproof.evidence.integrity import Found, within
from gradeproof.evidence.journal.store import Tally, read_events
from gradeproof.evidence.observation.conduct import conduct
from gradeproof.evidence.writer import JOURNAL, MANIFEST
from gradeproof.formats.base import Task, has
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task, find_tasks, load_task
from gradeproof.model.evidence import Discrepancy, Manifest, RecheckReport
from gradeproof.model.grade import Grade
from gradeproof.model.policy import Policy
from gradeproof.util.errors import GradeproofError, GraderError, UsageError
from gradeproof.util.files import real_path
from gradeproof.util.paths import bundled
from gradeproof.workers.pool import Pool, cores

MOST_FOR_A_TRIAL = 20
DAMAGE = (GradeproofError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass
class _Outcome:
    grade: Grade | None = None
    discrepancies: list[Discrepancy] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


class _Stored(NamedTuple):
    """The job that rechecks one stored trial."""

    run: Path
    folder: str
    tasks: tuple[Path, ...]  # where the user says that the tasks are now
    observed: dict[str, Any] | None  # the results, if the run is of `observe`

    @property
    def owner(self) -> tuple[str, ...]:
        return tuple(self.folder.split("/")[:2])

    def __call__(self) -> _Outcome:
        outcome, found = _Outcome(), []
        try:
            for each in islice(_discrepancies(self, outcome), MOST_FOR_A_TRIAL):
                found.append(each)  # one at a time, to keep those before an error
        except DAMAGE as error:
            found.append(("damaged", f"it cannot be read: {error!s:.300}"))
        outcome.discrepancies = [Discrepancy(trial=self.folder, kind=kind, message=message) for kind, message in found]
        return outcome

    def lost(self, exit_code: int) -> _Outcome:
        return _Outcome(unchecked=[f"{self.folder}: its worker ended with exit code {exit_code}"])


def recheck(run: str | Path, *, tasks: Sequence[str | Path] = ()) -> RecheckReport:
    """Report whether a run folder is consistent with its own evidence, or was altered.

    Each grader must be unchanged. It is looked for in `tasks`, then where it was, then among the built-in tasks.
    """
    root = real_path(run)
    if not (root / "run.json").is_file():
        raise UsageError(f"{run} has no run.json; give the run folder that a command printed")
    paths = tuple(ref.path for path in tasks for ref in find_tasks(path))
    whole = _Outcome()
    try:
        results = json.loads(within(root, "results.json").read_bytes().decode("utf-8-sig"))
        named = {
            str(trial["folder"])
            for group in integrity.groups(results)
            for trial in group["trials"]
            if trial["score"] is not None
        }
        named |= {results["folder"]} if "violations" in results else set()
    except DAMAGE as error:
        results, named = {}, set()
        whole.unchecked.append(f"results.json cannot be read: {error}")
    folders, grades = sorted(named | set(trial_folders(root, JOURNAL))), dict[str, Grade]()
    with closing(Pool(cores())) as pool:
        observed = results if "violations" in results else None
        for stored, outcome in pool.results(_Stored(root, folder, paths, observed) for folder in folders):
            grades |= {stored.folder: outcome.grade} if outcome.grade else {}
            whole.discrepancies += outcome.discrepancies
            whole.unchecked += outcome.unchecked
    try:
        found = integrity.contradictions(results, grades)
        whole.discrepancies += [Discrepancy(trial=where, kind="score", message=what) for where, what in found]
    except DAMAGE as error:
        whole.discrepancies.append(Discrepancy(trial="", kind="damaged", message=f"results.json: {error!r}"))
    if not folders:
        whole.unchecked.append("the run has no trial")
    return RecheckReport(
        run=str(root),
        verdict="altered" if whole.discrepancies else "unknown" if whole.unchecked else "consistent",
        trials=len(folders),
        discrepancies=tuple(sorted(whole.discrepancies, key=lambda each: each.trial)),
        unchecked=tuple(sorted(set(whole.unchecked))),
    )


def trial_folders(run: Path, holding: str) -> Iterator[str]:
    """Yield the folder of each trial that has the file `holding`, relative to the run."""
    paths = sorted(run.glob(f"tasks/*/*/*/{holding}"))
    return (str(path.parent.relative_to(run)) for path in paths if path.parent.name != "candidate")


def _discrepancies(stored: _Stored, outcome: _Outcome) -> Found:
    """Yield the discrepancies of one trial, and put its grade and whatever could not be checked into `outcome`."""
    run, folder = stored.run, stored.folder
    manifest, tally = None, Tally()
    if (path := within(run, f"{folder}/grade.json")).exists():
        outcome.grade = Grade(
            **{key: value for key, value in json.loads(path.read_bytes()).items() if key != "version"}
        )
    if (path := within(run, f"{folder}/{MANIFEST}")).exists():
        document = json.loads(path.read_bytes())
        if document["version"] != 1:
            outcome.unchecked.append(f"a manifest has version {document['version']}; upgrade gradeproof to read it")
            return
        manifest = Manifest(**document)
        yield from integrity.digests(run, manifest)
        if manifest.trial_id != folder or f"{folder}/{JOURNAL}" not in manifest.files:
            yield "digest", f"the manifest is that of {manifest.trial_id}, or lacks the journal's digest"
    else:
        outcome.unchecked.append("a trial has no manifest: it was interrupted, or is from before there were any")
    yield from integrity.journal(run, folder, manifest, tally)
    if manifest and stored.observed:
        again = conduct(Policy(**manifest.configuration["policy"]), read_events(run / folder / JOURNAL, run / "blobs"))
        # The first release wrote "it passed the cap" for "it exceeded the cap".
        gaps = [gap.replace("it passed ", "it exceeded ", 1) for gap in stored.observed["gaps"]]
        if any((stored.observed | {"gaps": gaps})[key] != value for key, value in json.loads(again.to_json()).items()):
            yield (
                "score",
                f"the journal gives {again.verdict}, and results.json {stored.observed['verdict']} or other details",
            )
    elif manifest and outcome.grade and outcome.grade.score is not None:
        yield from _judge_again(stored, manifest, outcome.grade, tally, outcome)


def _judge_again(stored: _Stored, manifest: Manifest, grade: Grade, tally: Tally, outcome: _Outcome) -> Found:
    paths = (*stored.tasks, Path(manifest.task_path), bundled("tasks") / Path(manifest.task).name)
    # A grader is code, so one that came with the run is used only if the user names it.
    trusted = (path for path in paths if path in stored.tasks or not real_path(path).is_relative_to(stored.run))
    task = next((task for task, sha in map(_task_at, trusted) if task and sha == manifest.grader_sha256), None)
    if task is None:
        outcome.unchecked.append(f"{manifest.task} was not judged again: its grader is changed or gone; give --task")
        return
    if not has(task, "judge_again"):
        outcome.unchecked.append(f"{manifest.task} was not judged again: the format {task.facts.format} cannot do that")
        return
    cases = next((within(stored.run, name).read_bytes() for name in manifest.files if "/cases/seed-" in name), None)
    events = list(read_events(stored.run / stored.folder / JOURNAL, stored.run / "blobs"))
    try:
        again = task.judge_again(events, cases, manifest.exclusions)
    except GraderError as error:
        yield "score", f"the journal cannot be judged again, though it once was: {error}"
        return
    if again.score != grade.score:
        yield "score", f"the stored score is {grade.score}, and the journal gives {again.score}"
    for name, _ in {(c.id, c.outcome) for c in grade.checks} - {(c.id, c.outcome) for c in again.checks}:
        yield "score", f"the journal does not give the stored outcome of {name}"
    axes = again.measured(tally.usage("agent"), grade.axes.latency).axes
    yield from (
        ("score", f"the journal does not give the stored {name}")
        for name, axis in axes
        if axis != getattr(grade.axes, name)
    )


@functools.cache
def _task_at(path: Path) -> tuple[Task | None, str | None]:
    """Return the task at a path and the digest of its grader, or two Nones if there is no valid task."""
    try:
        contents = contents_of(ref := find_task(path))
        task = load_task(ref)
        return task, contents.sha256(task.facts.is_grader_file)
    except (GradeproofError, OSError):
        return None, None
