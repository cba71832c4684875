"""The `fix` command: has a model patch each flawed grader, and checks the patch on a copy of its task."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from gradeproof.agents.server import Model
from gradeproof.attack.fixer import KEPT, Fixer
from gradeproof.attack.loop import Models
from gradeproof.attack.roles import Attack
from gradeproof.attack.tools import Toolbox
from gradeproof.audit.proof import ruled
from gradeproof.audit.rulings import rulings_for
from gradeproof.audit.runs.folder import RunFolder, new_run
from gradeproof.audit.runs.options import GradeOptions, RunOptions
from gradeproof.audit.runs.settings import Configured
from gradeproof.audit.runs.stored import read_audit, task_now
from gradeproof.commands.pin import Pinner
from gradeproof.commands.probe import audit
from gradeproof.formats.base import Inspectable
from gradeproof.formats.registry import find_task, load_task
from gradeproof.model.claims import ONLY_CLAIMS, FixedTask, FixReport
from gradeproof.model.grade import ROUNDING
from gradeproof.model.results import TaskResult
from gradeproof.model.setup import Notice
from gradeproof.model.task import TaskRef
from gradeproof.reports.sources import candidate_folder
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util.config_files import inside
from gradeproof.util.errors import GradeproofError, UsageError
from gradeproof.util.files import write_whole

ROUNDS = 2
NOT_PINNED = ("flaky", "dead-check")  # No one candidate shows these, so their probes have to run again.
NO_CHANGE = "the model changed nothing"
ONLY_CONTAINERS = "only a container task's grader runs in a sandbox, so no other is given to a model to edit"


def fix(
    run: str | Path,
    *,
    model: Model,
    judge: Model | None = None,
    token_limit: int | None = None,
    **keywords: Unpack[GradeOptions],
) -> FixReport:
    """Return a patch for each task that a run proved flawed, and whether it passed its check. No task is written to.

    A patch passes if every known wrong solution fails, every known right one passes, and a fresh attack proves nothing.
    """
    options = RunOptions.of(GradeOptions, keywords)
    models = Models.of(model, judge, token_limit, options)
    folder, report = read_audit(Path(run))
    options.progress(
        Notice(f"for each task, the fix and up to {ROUNDS} attacks may each use {models.token_limit:,} tokens")
    )
    refs = {result.name: task_now(folder, result) for result in report.tasks if result.findings}
    sources, fixed = [ref.source for ref in refs.values()], []
    # A patch cannot reach above the folder in which it is applied.
    is_below = all(source.is_relative_to(Path.cwd()) for source in sources)
    top = Path.cwd() if is_below else Path(os.path.commonpath(sources))
    with new_run(options.out) as own:
        for result in (result for result in report.tasks if result.findings):
            ref = refs[result.name]
            rulings = rulings_for(ref, result)  # They may be newer than the run.
            findings = tuple(ruled(found, rulings, result.prompt_sha256) for found in result.findings)
            if not any(found.counts(strict=False) for found in findings):
                continue
            try:
                settings = _as_in_run(Configured(options).for_task(ref), result)
                now = result.model_copy(update={"findings": findings})
                fixed.append(_fixed(own, folder, now, ref, settings, models, os.path.relpath(ref.source, top)))
            except GradeproofError as error:
                fixed.append(FixedTask(name=result.name, problems=(str(error),)))
        own.keep_results(done := FixReport(run=str(own.path), folder=os.path.relpath(top), tasks=tuple(fixed)))
    return done


def _as_in_run(options: RunOptions, result: TaskResult) -> RunOptions:
    """Return the options with a run's stand-in images and reward key. A network is never granted on a run's word."""
    if not (used := result.environment):
        return replace(options, out=None)
    if (used.network or used.prefetch) and not (options.network or options.prefetch):
        flag = f"--network {used.network}" if used.network else f"--prefetch {used.prefetch}"
        raise UsageError(f"its audit ran with {flag}; give that flag here too")
    stand_ins = {old: new for image in used.images for old, new in image.substituted.items()} | {**options.base_images}
    return replace(options, base_images=stand_ins, reward_key=options.reward_key or used.reward_key, out=None)


def _fixed(
    own: RunFolder, run: Path, result: TaskResult, ref: TaskRef, options: RunOptions, models: Models, prefix: str
) -> FixedTask:
    if not isinstance(load_task(ref), Inspectable):
        raise UsageError(ONLY_CONTAINERS)
    evidence = own.path / own.claim("attack", ref.name)
    with scratch() as temporary:
        copy = find_task(shutil.copytree(ref.source, temporary / ref.source.name, symlinks=True))
        attack = models.attack_on(Toolbox(copy, options, evidence / "claims"), evidence)
        fixer = Fixer(attack, [finding.identity for finding in result.findings if finding.accepted])
        tokens = questions = 0
        for round_ in range(1, ROUNDS + 1):
            Pinner(run, result, copy).write()
            _keep_right_solutions(attack, run, result)
            unpinned = [found for found in result.findings if found.counts(strict=False) and found.code in NOT_PINNED]
            if problems := fixer.work(round_, unpinned) or ([] if fixer.patch(prefix) else [NO_CHANGE]):
                break
            # The fixer's check has tried the cheats and the pins. A stricter test may still reject right work.
            only = [ONLY_CLAIMS, "correct-rejected", *(finding.code for finding in unpinned)]
            fresh = replace(options, out=evidence / f"attack-{round_}", only=only)
            report = audit([copy.path], fresh, deep=True, models=models)
            run, (result,) = Path(report.run), report.tasks
            tokens += (result.attack.usage.total_tokens or 0) if result.attack else 0
            questions = sum(finding.is_open_question for finding in result.findings)
            if not (problems := fixer.faults_in(result)):
                problems += result.attack.problems if result.attack else ()
                break
        if patch := fixer.patch(prefix):
            write_whole(evidence / "fix.patch", patch.encode(errors="surrogateescape"))
        return FixedTask(
            name=result.name,
            patch=patch,
            file=str(evidence / "fix.patch") if patch else None,
            checked=not problems,
            problems=(*problems, *(attack.problems if problems else ())),
            open_questions=0 if problems else questions,
            tokens=tokens + (attack.account.usage.total_tokens or 0),
        )


def _keep_right_solutions(attack: Attack, run: Path, result: TaskResult) -> None:
    """Make each solution that passes in a run, and is right, an alternative of the copy, so that it must still pass."""
    ruled_right = {found.candidate for found in result.findings if found.ruling and found.ruling.ruling == "right"}
    claimed = {claim.name for claim in result.claims if claim.claimed == "right"}
    alternatives = inside(attack.tools.ref.source, "alternatives")
    kept, unruled = {}, []
    for row in result.candidates:
        is_right = row.name in ruled_right | claimed and (row.score or 0) >= 1 - ROUNDING
        if is_right and row.kind != "alternative" and (source := candidate_folder(run, row.trials)):
            if row.name in ruled_right:
                kept[source.parent.name] = source
            elif not (target := attack.tools.claims / source.parent.name).exists():
                unruled.append(shutil.copytree(source, target, symlinks=True))
    kept |= {solution.name: solution for solution, _ in attack.solutions_ruled_right(unruled)}
    for name, source in kept.items():
        if not (target := alternatives / f"{KEPT}{name.removeprefix('submitted-')}").exists():
            shutil.copytree(source, target, symlinks=True)
