"""The `probe` and `verify` commands, which audit graders, and their dry run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from gradeproof.audit.runs.folder import RunFolder, new_run
from gradeproof.audit.runs.options import ProbeOptions, RunOptions, VerifyOptions
from gradeproof.audit.runs.selection import selected_tasks
from gradeproof.audit.runs.settings import Configured
from gradeproof.audit.suite import Proposed, Suite
from gradeproof.audit.waivers import WaiverFiles
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.reports import Plan, PlannedTask
from gradeproof.model.results import ProbeReport
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import GradeproofError, UsageError

if TYPE_CHECKING:
    from gradeproof.agents.server import Model
    from gradeproof.attack.loop import Models
    from gradeproof.audit.task import Selection


class Interrupted(KeyboardInterrupt):
    """Raised in place of an interrupt. `report` has the verdicts so far, which are in the run folder too."""

    def __init__(self, report: ProbeReport) -> None:
        super().__init__()
        self.report = report


def probe(*paths: str | Path, **keywords: Unpack[ProbeOptions]) -> ProbeReport:
    """Run the quick probes, which show whether each task's grader can be trusted.

    Raises UsageError for wrong arguments. A task that is invalid or cannot run gets the verdict `unknown`,
    and the others go on.
    """
    return audit(paths, RunOptions.of(ProbeOptions, keywords), deep=False)


def verify(
    *paths: str | Path,
    model: "Model | None" = None,
    judge: "Model | None" = None,
    token_limit: int | None = None,
    **keywords: Unpack[VerifyOptions],
) -> ProbeReport:
    """Run every probe, and certify each clean task.

    `budget` bounds the audits of the whole run, in seconds. `candidates` is a folder of claims and other programs, or
    a Harbor job. A `model` also attacks each task, and a `judge` rules, by default the same model with no shared
    context. Together they use at most `token_limit` tokens for each task.
    """
    options = RunOptions.of(VerifyOptions, keywords)
    if options.candidates and not Path(options.candidates).is_dir():
        raise UsageError(f"--candidates {options.candidates}: is not a folder; give one with a child for each program")
    if not model:
        if judge or token_limit:
            raise UsageError("a judge and a limit on tokens are for an attack; give --model, or use `review --model`")
        return audit(paths, options, deep=True)
    from gradeproof.attack.loop import Models

    return audit(paths, options, deep=True, models=Models.of(model, judge, token_limit, options))


def audit(
    paths: Sequence[str | Path], options: RunOptions, *, deep: bool, models: "Models | None" = None
) -> ProbeReport:
    """Audit the tasks at these paths in a new run."""
    if options.only:
        _probes(options, deep)  # A wrong code is reported before anything runs.
    configured = Configured(options)
    waivers = WaiverFiles(options, configured)
    refs = selected_tasks(paths, options)
    configured.for_run(refs)  # A mistake in a file that all tasks share is reported before anything runs.
    if options.reference and len(refs) != 1:
        raise UsageError("--reference is the solution of one task; name only that task")

    def audited(into: RunFolder, proposed: Mapping[TaskRef, Proposed]) -> Suite:
        suite = Suite(into, refs, configured, waivers, deep=deep, proposed=proposed)
        try:
            suite.audit(lambda: _probes(options, deep))
        except KeyboardInterrupt:
            if into is not run:
                raise
            run.keep_reports(so_far := suite.so_far())
            raise Interrupted(so_far) from None
        return suite

    with new_run(options.out) as run:
        if models and refs:
            from gradeproof.attack.loop import attacked

            report = attacked(run, {ref: configured.for_task(ref) for ref in refs}, models, audited)
        else:
            report = audited(run, {}).report()
        run.finish(report)
    return report


def _probes(options: RunOptions, deep: bool) -> "Selection":
    from gradeproof.probes.registry import select_probes  # A fully cached run is spared this import.

    return select_probes(options.only, deep=deep)


def plan(paths: Sequence[str | Path], options: RunOptions, *, deep: bool) -> Plan:
    """Count the trials that an audit would run, without building or running anything."""
    probes = _probes(options, deep)
    refs = selected_tasks(paths, options)
    tasks = tuple(_planned(ref, probes, options, alone=len(refs) == 1) for ref in refs)
    return Plan(tasks=tasks, trials=sum(task.trials for task in tasks), at_most=sum(task.at_most for task in tasks))


def _planned(ref: TaskRef, selection: "Selection", options: RunOptions, *, alone: bool) -> PlannedTask:
    from gradeproof.audit.given_candidates import given_for

    try:
        contents_of(ref)  # It refuses a folder that is too large.
        task = load_task(ref)
        given = given_for(ref, task, options.candidates, alone=alone)
    except (GradeproofError, OSError) as error:
        return PlannedTask(name=ref.name, path=str(ref.path), reason=str(error), invalid=isinstance(error, UsageError))
    facts = task.facts
    probes = selection.for_task(task, given).probes
    applying = [probe for probe in probes if all(getattr(facts, fact) for fact in probe.needs)]
    # A declared probe's candidates are the last fact that it needs: one candidate, or a tuple of them.
    own = [getattr(facts, probe.needs[-1]) for probe in applying if probe.declared and probe.needs]
    trials = sum(len(each) if isinstance(each, tuple) else 1 for each in own)
    trials += sum(len(getattr(given, probe.given)) for probe in applying if probe.given)
    trials *= len(set(options.seeds or facts.seeds)) if facts.seeds else 1
    at_most = trials + sum(probe.most_candidates for probe in applying)
    return PlannedTask(name=ref.name, path=str(ref.path), format=facts.format, trials=trials, at_most=at_most)
