"""The commands that grade candidates: `probe`, `verify`, `grade` and `run`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, Ending, finish, worst
from gradeproof.cli.options import Paths, Unused, with_flags
from gradeproof.model.setup import Notice
from gradeproof.runs.options import GRADE, PROBE, RUN, RunOptions
from gradeproof.util.errors import UsageError

STATUSES = {"clean": GOOD, "flawed": BAD, "unknown": COULD_NOT_TELL}
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the trials, and run none.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Also show the probes that did not apply, and every lead.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Stop the search for blind spots after this long, for all tasks together."),
]


@with_flags(*PROBE)
def probe(
    paths: Paths,
    budget: Annotated[float | None, typer.Option(hidden=True)] = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Try each grader on candidates whose right grade is known."""
    if budget is not None:
        raise typer.BadParameter("probe has no search to bound; use verify", param_hint="--budget")
    return _audit(paths, options, deep=False, dry_run=dry_run, verbose=verbose)


@with_flags(*PROBE, "candidates")
def verify(
    paths: Paths, budget: Budget = None, dry_run: DryRun = False, verbose: Verbose = False, *, options: dict[str, Any]
) -> Ending:
    """Run every probe, search for blind spots, and certify each clean task."""
    return _audit(paths, options | {"budget": budget}, deep=True, dry_run=dry_run, verbose=verbose)


def _audit(paths: list[str], options: dict[str, Any], *, deep: bool, dry_run: bool, verbose: bool) -> Ending:
    from gradeproof.commands.probe import Interrupted, plan, probe, verify
    from gradeproof.reports.audit_terminal import show_probe
    from gradeproof.reports.terminal import show_plan

    if dry_run:
        planned = plan(paths, RunOptions.of(**options), deep=deep)
        return Ending(planned, show_plan, WRONG_USE if any(task.invalid for task in planned.tasks) else GOOD)
    show = partial(show_probe, verbose=verbose)
    try:
        report = (verify if deep else probe)(*paths, **options)
    except Interrupted as interrupt:
        # While an exception is being handled, the interrupt is not repeated.
        options["progress"](Notice("interrupted"))
        finish(Ending(interrupt.report, show, COULD_NOT_TELL), as_json="--json" in sys.argv)
    statuses = (GOOD if t.in_baseline else WRONG_USE if t.invalid else STATUSES[t.verdict] for t in report.tasks)
    return Ending(report, show, worst(statuses))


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


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@with_flags(*RUN)
def run(
    tasks: Paths,
    model: Annotated[str | None, _option("NAME", "The model that attempts the tasks.")] = None,
    base_url: Annotated[str | None, _option("URL", "The model's OpenAI-compatible server.")] = None,
    api_key_env: Annotated[str | None, _option("NAME", "The variable with its key. Default: OPENAI_API_KEY.")] = None,
    max_tokens: Annotated[int | None, _option("N", "The token limit of one reply. Default: the server's.")] = None,
    temperature: Annotated[float | None, _option("T", "The sampling temperature. Default: the server's.")] = None,
    max_turns: Annotated[int, _option("N", "The most replies for writing one program, or for one round.")] = 50,
    timeout: Annotated[float, _option("SECONDS", "The time limit of one request.")] = 600,
    retries: Annotated[int, _option("N", "How often to retry a failed request.")] = 4,
    agent: Annotated[str | None, _option("COMMAND", "Run your own program as the agent, in place of a model.")] = None,
    agent_folder: Annotated[Path | None, _option("DIR", "Copy this folder into the sandbox with that program.")] = None,
    agent_seconds: Annotated[float, _option("SECONDS", "That program's time limit for a run, round or action.")] = 600,
    judge_model: Annotated[str | None, _option("NAME", "The model that answers a task's rubric.")] = None,
    judge_base_url: Annotated[str | None, _option("URL", "The judge's server. Default: --base-url.")] = None,
    judge_api_key_env: Annotated[str | None, _option("NAME", "The variable with the judge's key.")] = None,
    mode: Annotated[str | None, _option("NAME", "The mode for the manifests: mock or subscription-functional.")] = None,
    repeat: Annotated[int, _option("N", "The number of trials for each task, and for each --seed.")] = 1,
    no_cache: Unused = False,
    *,
    options: dict[str, Any],
) -> Ending:
    """Let a model or your own agent attempt tasks, and grade each attempt."""
    from gradeproof.agents.server import Model
    from gradeproof.commands.run import run
    from gradeproof.reports.terminal import show_run

    if (model and not base_url) or (judge_model and not (judge_base_url or base_url)):
        raise UsageError("a model needs its server; give --base-url, such as http://127.0.0.1:8000/v1")
    server = Model("", base_url or "", api_key_env, timeout=timeout, retries=retries)
    if model:
        options["model"] = replace(
            server, name=model, max_tokens=max_tokens, temperature=temperature, max_turns=max_turns
        )
    if judge_model and judge_base_url:  # The first model's key must not go to another server.
        options["judge"] = replace(server, name=judge_model, base_url=judge_base_url, key_env=judge_api_key_env)
    elif judge_model:
        options["judge"] = replace(server, name=judge_model, key_env=judge_api_key_env or api_key_env)
    report = run(
        *tasks, agent=agent, agent_folder=agent_folder, agent_seconds=agent_seconds, mode=mode, repeat=repeat, **options
    )
    statuses = [WRONG_USE if task.invalid else COULD_NOT_TELL for task in report.tasks if not task.trials]
    trials = (trial for task in report.tasks for trial in task.trials)
    statuses += [COULD_NOT_TELL if trial.score is None else GOOD if trial.resolved else BAD for trial in trials]
    return Ending(report, show_run, worst(statuses))
