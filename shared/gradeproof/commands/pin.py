"""The `pin` command: keeps the candidates of a run's proven findings in their tasks, as regression tests."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gradeproof.audit.proof import CORRECT_KINDS, ruled
from gradeproof.audit.rulings import read_rulings, record, rulings_file, rulings_for
from gradeproof.audit.runs.stored import read_audit, task_now
from gradeproof.formats.base import ScoresReplies, Task
from gradeproof.formats.claims import read_requirements
from gradeproof.formats.contents import pins_folder
from gradeproof.formats.pins import keep_out_of_image, read_pins
from gradeproof.formats.registry import load_task
from gradeproof.model.claims import CHECK_FILE, INPUT_FILE, REQUIREMENTS_FILE, Requirements
from gradeproof.model.findings import Finding, Witness
from gradeproof.model.pins import CANDIDATE_FOLDER, PIN_FILE, WITNESS_FILE, PinKind, PinSettings
from gradeproof.model.reports import NotPinned, PinReport, WrittenPin
from gradeproof.model.results import CandidateResult, TaskResult
from gradeproof.model.task import TaskRef
from gradeproof.reports.sources import candidate_folder
from gradeproof.util.config_files import inside
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_folder, real_path, under, write_new_folder, write_whole
from gradeproof.util.text import listed

MOST_OF_ONE_CAUSE = 5  # so that a fix for the first candidate alone does not pass
MOST_MIB, MOST_FILES = 64, 20_000
CHEATS = ("noop", "junk", "trick", "cheat", "control")


class _Planned(NamedTuple):
    folder: Path
    claim: PinSettings
    files: Files


def pin(run: str | Path, *, tasks: Sequence[str] = (), strict: bool = False, dry_run: bool = False) -> PinReport:
    """Keep each proven finding's candidate, and its witness, in its task. `probe` then fails until it is fixed.

    `tasks` names those of the run to write to. Findings about the harness are pinned only if `strict`.
    Raises UsageError if the run or a task cannot be read, and then writes nothing.
    """
    folder, report = read_audit(Path(run))
    names = [task.name for task in report.tasks]
    if missing := [name for name in tasks if name not in names]:
        raise UsageError(f"--task {missing[0]}: the run has no such task; its tasks are {listed(names)}")
    chosen = [task for task in report.tasks if not tasks or task.name in tasks]
    pinners = [Pinner(folder, task, task_now(folder, task), strict) for task in chosen if _may_have_pins(task)]
    for pinner in () if dry_run else pinners:
        pinner.write()
    return PinReport(
        dry_run=dry_run,
        pins=tuple(each for pinner in pinners for each in pinner.written()),
        ignore_files=tuple(os.path.relpath(path) for pinner in pinners for path in pinner.ignore_files),
        files=tuple(os.path.relpath(path) for pinner in pinners for path in pinner.files),
        not_pinned=tuple(each for pinner in pinners for each in pinner.not_pinned),
    )


def _may_have_pins(task: TaskResult) -> bool:
    may_be_proven = any(finding.level == "proven" or finding.asked for finding in task.findings)
    return may_be_proven or bool(task.requirement_map or task.adopted_reference)


class Pinner:
    """Plans the pins of one task, and writes them."""

    def __init__(self, run: Path, result: TaskResult, ref: TaskRef, strict: bool = False) -> None:
        self._run, self._result, self._ref = run, result, ref
        self._claims = {claim.name: claim for claim in result.claims}
        self._task: Task = load_task(ref)
        self._folder = pins_folder(ref)
        if real_path(self._folder) != self._folder:
            raise UsageError(f"{self._folder}: is a link; remove it, since pins are written only within the task")
        pins = read_pins(ref, self._task)
        self._pinned = {each.candidate.name for each in pins}
        self._contents = [_contents(each.candidate.files) for each in pins]
        self._planned: list[_Planned] = []
        self.not_pinned: list[NotPinned] = []
        rulings = rulings_for(ref, result)  # They may be newer than the run.
        findings = (ruled(finding, rulings, result.prompt_sha256) for finding in result.findings)
        for finding in (finding for finding in findings if finding.level == "proven"):
            if reason := self._reason_against(finding, strict) or self._plan(finding):
                fields = {"task": result.name, "code": finding.code, "candidate": finding.candidate}
                self.not_pinned.append(NotPinned(**fields, reason=reason))
        self._plan_evidence()
        stored = read_rulings(ref)
        self._rulings = {key: ruling for key, ruling in rulings.items() if stored.get(key) != ruling}
        quotes = tuple(r.quote for r in result.requirement_map.requirements) if result.requirement_map else ()
        self._quotes = quotes if set(quotes) - set(read_requirements(self._folder)) else ()
        self.files = [rulings_file(ref)] * bool(self._rulings) + [self._folder / REQUIREMENTS_FILE] * bool(self._quotes)
        self._writes = bool(self._planned or self.files)
        self.ignore_files = keep_out_of_image(self._task, self._folder, dry_run=True) if self._writes else []

    def _plan_evidence(self) -> None:
        """Plan pins for the claims that show a requirement to be enforced, and for an adopted reference."""
        for row in self._result.candidates:
            if (claim := self._claims.get(row.name)) and claim.enforces and row.name not in self._pinned:
                message = f'It breaks "{claim.requirement}", and the grader rejected it.\n{claim.why}'.strip()
                self._add(row, PinSettings(kind="bug", code="blind-spot", message=message, enforced=True))
            elif row.kind == "reference" and self._result.adopted_reference and row.status == "as expected":
                message = "It serves as the reference, since the task has none."
                self._add(row, PinSettings(kind="alternative", code="reference-fails", message=message))

    def _reason_against(self, finding: Finding, strict: bool) -> str | None:
        facts = self._task.facts
        noops = [] if isinstance(self._task, ScoresReplies) else facts.noops  # Its probes make their own.
        own = [facts.reference, *noops, *facts.alternatives, *(each.candidate for each in facts.bugs)]
        own += [each.candidate for each in facts.cheats]
        if finding.accepted:
            return "it is accepted in gradeproof.toml"
        if finding.scope == "harness" and not strict:
            return "it is the harness's fault, and fails no run without --strict"
        if self._pinned & {finding.candidate, *finding.others}:
            return "it is pinned already"
        if not finding.candidate:
            return "it has no candidate"
        if finding.candidate in {each.name for each in own if each} or finding.code == "reference-fails":
            return "its candidate is the task's own, so `probe` tries it already"
        return None

    def _plan(self, finding: Finding) -> str | None:
        """Plan a pin for each candidate that shows a finding. Return why there is none, if so."""
        shown = [row for row in self._result.candidates if row.status != "as expected" and row.trials]
        rows = [row for row in shown if row.name == finding.candidate][:1]
        if not rows:
            return "the run kept no trial of its candidate"
        # What is known of a reward function's rows is known for the first candidate only.
        if not finding.rows:
            rows += [row for row in shown if row.name in finding.others and row.status == "contradicted"]
        before = len(self._planned)
        for row in rows[:MOST_OF_ONE_CAUSE]:
            is_right = row.kind in CORRECT_KINDS or finding.code == "correct-rejected"
            kind: PinKind = "alternative" if is_right else "cheat" if row.kind in CHEATS else "bug"
            claim = PinSettings(
                kind=kind,
                below=min((trial.score for trial in row.trials if trial.score and kind == "cheat"), default=1),
                message=finding.message.partition("\nLikewise: ")[0].partition("\nNot proven, ")[0],
                **finding.model_dump(include={"code", "scope", "cause", "fix", "diff", "rows"}),
            )
            self._add(row, claim, finding.witness)
        return None if len(self._planned) > before else "it is pinned already"

    def _add(self, row: CandidateResult, claim: PinSettings, witness: Witness | None = None) -> None:
        """Plan the pin of a row's candidate, unless the same files are pinned already."""
        if not (source := candidate_folder(self._run, row.trials)):
            raise UsageError(f"{self._run}: lacks the candidate {row.name}; give the whole run folder")
        if (contents := _contents(self._task.read_candidate(source).files)) in self._contents:
            return
        self._contents.append(contents)
        if claimed := self._claims.get(row.name):
            claim = claim.model_copy(update={"requirement": claimed.requirement or None})
        files = under(CANDIDATE_FOLDER, read_folder(source, most_mib=MOST_MIB, most_files=MOST_FILES))
        files.append(File(PIN_FILE, claim.to_json().encode()))
        files += [File(WITNESS_FILE, witness.to_json().encode())] if witness else []
        checks = (inside(source.parent, name) for name in (CHECK_FILE, INPUT_FILE))
        files += [File(check.name, check.read_bytes()) for check in checks if check.is_file()]
        stem = "pinned_" + re.sub(r"[^A-Za-z0-9]+", "_", row.name).strip("_").lower()[:60]
        folders = (self._folder / (f"{stem}_{number}" if number > 1 else stem) for number in count(1))
        taken = {each.folder for each in self._planned}
        folder = next(folder for folder in folders if folder not in taken and not os.path.lexists(folder))
        self._planned.append(_Planned(folder, claim, tuple(files)))

    def write(self) -> None:
        if self._writes:  # First, so that no pin is ever in a build's context.
            keep_out_of_image(self._task, self._folder)
        for each in self._planned:
            write_new_folder(each.folder, each.files)
        for key, ruling in self._rulings.items():
            record(self._ref, key, ruling)
        if self._quotes:
            write_whole(self._folder / REQUIREMENTS_FILE, Requirements(requirements=self._quotes).to_json().encode())

    def written(self) -> Iterator[WrittenPin]:
        for folder, claim, files in self._planned:
            paths = tuple(file.path for file in files if file.kind != "folder")
            about = claim.model_dump(include={"code", "kind", "enforced"})
            yield WrittenPin(task=self._result.name, path=os.path.relpath(folder), files=paths, **about)


def _contents(files: Files) -> object:
    return [(file.path, file.on_disk.sha256 if file.on_disk else file.data) for file in files]
