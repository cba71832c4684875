"""The commands `probe`, `verify` and `grade`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, Ending, worst
from gradeproof.cli.options import Paths, with_flags
from gradeproof.runs.options import GRADE, PROBE, RunOptions

STATUSES = {"clean": GOOD, "flawed": BAD, "unknown": COULD_NOT_TELL}
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the trials, and run none.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Stop the search for blind spots after this long, for all tasks together."),
]


@with_flags(*PROBE)
def probe(
    paths: Paths,
    budget: Annotated[float | None, typer.Option(hidden=True)] = None,
    dry_run: DryRun = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Try each grader on candidates whose right grade is known."""
    if budget is not None:
        raise typer.BadParameter("probe has no search to bound; use verify", param_hint="--budget")
    return _audit(paths, options, deep=False, dry_run=dry_run)


@with_flags(*PROBE)
def verify(paths: Paths, budget: Budget = None, dry_run: DryRun = False, *, options: dict[str, Any]) -> Ending:
    """Run every probe, search for blind spots, and certify each clean task."""
    return _audit(paths, options | {"budget": budget}, deep=True, dry_run=dry_run)


def _audit(paths: list[str], options: dict[str, Any], *, deep: bool, dry_run: bool) -> Ending:
    from gradeproof.commands.probe import plan, probe, verify
    from gradeproof.reports.audit import show_plan, show_probe

    if dry_run:
        planned = plan(paths, RunOptions.of(**options), deep=deep)
        return Ending(planned, show_plan, WRONG_USE if any(task.invalid for task in planned.tasks) else GOOD)
    report = (verify if deep else probe)(*paths, **options)
    statuses = (GOOD if t.in_baseline else WRONG_USE if t.invalid else STATUSES[t.verdict] for t in report.tasks)
    return Ending(report, show_probe, worst(statuses))


@with_flags(*GRADE)
def grade(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A task's folder, a built-in task's name, or FILE/TASK_ID for a row.")
    ],
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE",
            help="A folder; for a function task also a .py file or a model's reply.",
            readable=False,
        ),
    ],
    witness: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also check that the candidate is wrong on this witness.json.", readable=False
        ),
    ] = None,
    *,
    options: dict[str, Any],
) -> Ending:
    """Grade one candidate, and show each check that it fails."""
    from gradeproof.commands.grade import grade
    from gradeproof.reports.terminal import show_grade

    report = grade(task, candidate, witness=witness, **options)
    return Ending(report, show_grade, COULD_NOT_TELL if report.score is None else GOOD if report.resolved else BAD)
