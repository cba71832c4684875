"""The commands that grade candidates: `probe`, `verify`, `grade` and `run`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gradeproof.audit.runs.options import AttemptOptions, GradeOptions, ProbeOptions, RunOptions, VerifyOptions
from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, Ending, finish, worst
from gradeproof.cli.options import (
    ApiKeyEnv,
    AttackFlags,
    BaseUrl,
    JudgeApiKeyEnv,
    JudgeBaseUrl,
    Paths,
    Retries,
    Timeout,
    Unused,
    flags_of,
    models_named,
    with_flags,
)
from gradeproof.model.setup import Notice

if TYPE_CHECKING:
    from gradeproof.model.results import GradeReport, TaskResult

STATUSES = {"clean": GOOD, "flawed": BAD, "unknown": COULD_NOT_TELL}
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the tasks and their own trials, and run none.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Also show the scores, every lead, and what did not apply.")]


@with_flags(*flags_of(ProbeOptions))
def probe(paths: Paths, dry_run: DryRun = False, verbose: Verbose = False, *, options: dict[str, Any]) -> Ending:
    """Try each grader on candidates whose right grade is known."""
    return _audit(paths, options, deep=False, dry_run=dry_run, verbose=verbose)


@with_flags(*flags_of(VerifyOptions))
def verify(
    paths: Paths,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Also let this model attack each task.")] = None,
    *,
    attack: AttackFlags,
    options: dict[str, Any],
) -> Ending:
    """Run every probe, search for blind spots, and certify each clean task."""
    if not dry_run:
        options |= attack.keywords(model)
    return _audit(paths, options, deep=True, dry_run=dry_run, verbose=verbose)


def _audit(paths: list[str], options: dict[str, Any], *, deep: bool, dry_run: bool, verbose: bool) -> Ending:
    from gradeproof.commands.probe import Interrupted, plan, probe, verify
    from gradeproof.reports.audit_terminal import show_probe
    from gradeproof.reports.terminal import show_plan

    if dry_run:
        planned = plan(paths, RunOptions.of(VerifyOptions, options), deep=deep)
        return Ending(planned, show_plan, WRONG_USE if any(task.invalid for task in planned.tasks) else GOOD)
    show = partial(show_probe, verbose=verbose)
    try:
        report = (verify if deep else probe)(*paths, **options)
    except Interrupted as interrupt:
        # While an exception is being handled, the interrupt is not repeated.
        options["progress"](Notice("interrupted"))
        finish(Ending(interrupt.report, show, COULD_NOT_TELL), as_json="--json" in sys.argv)
    return Ending(report, show, worst(_status(task, strict=options["strict"]) for task in report.tasks))


def _status(task: "TaskResult", *, strict: bool) -> int:
    if task.invalid or task.in_baseline:
        return GOOD if task.in_baseline else WRONG_USE
    if task.verdict == "flawed" and all(f.in_baseline for f in task.findings if f.counts(strict=strict)):
        return COULD_NOT_TELL  # Its faults are in the baseline, and only a question is new.
    return STATUSES[task.verdict]


@with_flags(*flags_of(GradeOptions))
def grade(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A task's folder, a built-in task's name, or FILE/TASK_ID for a row.")
    ],
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE",
            help="A folder, a claim, or a folder of those; for a function task also a .py file or a reply.",
            readable=False,
        ),
    ],
    witness: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also check that the candidate is wrong on this witness.json.", readable=False
        ),
    ] = None,
    compare: Annotated[
        bool, typer.Option(help="Show how a container's end state differs from the reference's.")
    ] = True,
    *,
    options: dict[str, Any],
) -> Ending:
    """Grade a candidate or a claim, and show each check that it fails and how it differs from the reference."""
    from gradeproof.commands.grade import grade, grade_children
    from gradeproof.reports.terminal import show_grade, show_grades

    if not witness and (reports := grade_children(task, candidate, compare=compare, **options)):
        statuses = [*map(_grade_status, reports.grades), *(WRONG_USE for _ in reports.unreadable)]
        return Ending(reports, show_grades, worst(statuses))
    report = grade(task, candidate, witness=witness, compare=compare, **options)
    return Ending(report, show_grade, _grade_status(report))


def _grade_status(report: "GradeReport") -> int:
    return COULD_NOT_TELL if report.score is None else GOOD if report.resolved else BAD


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@with_flags(*flags_of(AttemptOptions))
def run(
    tasks: Paths,
    model: Annotated[str | None, _option("NAME", "The model that attempts the tasks.")] = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    max_tokens: Annotated[int | None, _option("N", "The token limit of one reply. Default: the server's.")] = None,
    temperature: Annotated[float | None, _option("T", "The sampling temperature. Default: the server's.")] = None,
    max_turns: Annotated[int, _option("N", "The most replies for writing one program, or for one round.")] = 50,
    timeout: Timeout = 600,
    retries: Retries = 4,
    agent: Annotated[str | None, _option("COMMAND", "Run your own program as the agent, in place of a model.")] = None,
    agent_folder: Annotated[Path | None, _option("DIR", "Copy this folder into the sandbox with that program.")] = None,
    agent_seconds: Annotated[float, _option("SECONDS", "That program's time limit for a run, round or action.")] = 600,
    judge_model: Annotated[str | None, _option("NAME", "The model that answers a task's rubric.")] = None,
    judge_base_url: JudgeBaseUrl = None,
    judge_api_key_env: JudgeApiKeyEnv = None,
    mode: Annotated[str | None, _option("NAME", "The mode for the manifests: mock or subscription-functional.")] = None,
    repeat: Annotated[int, _option("N", "The number of trials for each task, and for each --seed.")] = 1,
    no_cache: Unused = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Let a model or your own agent attempt tasks, and grade each attempt."""
    from gradeproof.commands.run import run
    from gradeproof.reports.terminal import show_run

    judge = (judge_model, judge_base_url, judge_api_key_env)
    options |= models_named((model, base_url, api_key_env), judge, timeout, retries)
    if model:
        options["model"] = replace(
            options["model"], max_tokens=max_tokens, temperature=temperature, max_turns=max_turns
        )
    options |= {"agent": agent, "agent_folder": agent_folder, "agent_seconds": agent_seconds, "mode": mode}
    report = run(*tasks, repeat=repeat, **options)
    statuses = [WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks if not task.trials]
    trials = (trial for task in report.tasks for trial in task.trials)
    statuses += [COULD_NOT_TELL if trial.score is None else GOOD if trial.resolved else BAD for trial in trials]
    return Ending(report, show_run, worst(statuses))
