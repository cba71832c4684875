"""The `fix` command: has a model patch each flawed grader, and checks the patch on a copy of its task."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from gradeproof.agents.server import Model
from gradeproof.attack.fixer import Fixer, faults_in
from gradeproof.attack.loop import Models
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
from gradeproof.model.claims import FixedTask, FixReport
from gradeproof.model.results import TaskResult
from gradeproof.model.setup import Notice
from gradeproof.model.task import TaskRef
from gradeproof.reports.sources import candidate_folder
from gradeproof.sandbox.images.leftovers import scratch

ROUNDS = 2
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
    fixed = []
    with new_run(options.out) as own:
        for result in (result for result in report.tasks if result.findings):
            ref = task_now(folder, result)
            rulings = rulings_for(ref, result)
            if any(ruled(found, rulings, result.prompt_sha256).counts(strict=False) for found in result.findings):
                settings = Configured(options).for_task(ref)
                used = result.environment.images if result.environment else ()
                stand_ins = {old: new for image in used for old, new in image.substituted.items()}
                settings = replace(settings, base_images={**stand_ins, **settings.base_images}, out=None)
                fixed.append(_fixed(own, folder, result, ref, settings, models))
        own.keep_results(done := FixReport(run=str(own.path), tasks=tuple(fixed)))
    return done


def _fixed(
    own: RunFolder, run: Path, result: TaskResult, ref: TaskRef, options: RunOptions, models: Models
) -> FixedTask:
    if not isinstance(load_task(ref), Inspectable):
        return FixedTask(name=result.name, problems=(ONLY_CONTAINERS,))
    evidence = own.path / own.claim("attack", ref.name)
    with scratch() as temporary:
        copy = find_task(shutil.copytree(ref.source, temporary / ref.source.name, symlinks=True))
        Pinner(run, result, copy).write()
        attack = models.attack_on(Toolbox(copy, options, evidence / "claims"), evidence)
        # A solution that passes now, and is right, must still pass afterwards.
        names = {claim.name for claim in result.claims if claim.claimed == "right" and claim.score == 1}
        passing = {row.name: candidate_folder(run, row.trials) for row in result.candidates if row.name in names}
        for name, source in passing.items():
            if source:
                shutil.copytree(source, evidence / "claims" / name, symlinks=True)
        for solution, _ in attack.solutions_ruled_right(sorted((evidence / "claims").glob("*"))):
            shutil.copytree(solution, copy.source / "alternatives" / f"kept-{solution.name}", symlinks=True)
        fixer, tokens = Fixer(attack), 0
        for round_ in range(1, ROUNDS + 1):
            if problems := fixer.work(round_):
                break
            fresh = replace(options, out=evidence / f"attack-{round_}")
            report = audit([copy.path], fresh, deep=True, models=models)
            (after,) = report.tasks
            tokens += (after.attack.usage.total_tokens or 0) if after.attack else 0
            if not (problems := faults_in(after)) or round_ == ROUNDS:
                problems += after.attack.problems if after.attack else ()
                break
            Pinner(Path(report.run), after, copy).write()
        return FixedTask(
            name=result.name,
            patch=fixer.patch(os.path.relpath(ref.source)),
            checked=not problems,
            problems=(*problems, *(attack.problems if problems else ())),
            tokens=tokens + (attack.account.usage.total_tokens or 0),
        )
