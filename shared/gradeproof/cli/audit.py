"""The `probe` and `verify` commands."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, complain, worst
from gradeproof.cli.options import (
    AllowEnv,
    BaseImages,
    Image,
    Jobs,
    Json,
    Network,
    NoCache,
    Out,
    Paths,
    Sandbox,
    SandboxName,
    Scheduler,
    Seeds,
    Shard,
    Since,
    finish,
    trial_options,
)
from gradeproof.reports.progress import Progress

STATUSES = {"clean": GOOD, "flawed": BAD, "unknown": COULD_NOT_TELL}
Only = Annotated[list[str] | None, typer.Option(metavar="CODE", help="Just the probes that can give this finding.")]
Include = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Only tasks of such a name. Repeatable.")]
Exclude = Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="No task of such a name. Repeatable.")]
Strict = Annotated[bool, typer.Option("--strict", help="Findings of the harness make a task flawed too.")]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Accepted findings. Default: the nearest gradeproof.toml.", readable=False),
]
Baseline = Annotated[
    Path | None, typer.Option(metavar="RUN", help="Fail only on what this run did not have.", readable=False)
]
NoFork = Annotated[bool, typer.Option("--no-fork", help="Start no candidate the quick way.")]


def _command(*, deep: bool, summary: str) -> Callable[..., None]:
    def examine(
        paths: Paths,
        only: Only = None,
        budget: Annotated[
            float | None, typer.Option(metavar="SECONDS", help="For the search of the whole run.", hidden=not deep)
        ] = None,
        include: Include = None,
        exclude: Exclude = None,
        since: Since = None,
        shard: Shard = None,
        strict: Strict = False,
        config: Config = None,
        baseline: Baseline = None,
        no_fork: NoFork = False,
        dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the trials, and run none.")] = False,
        prune: Annotated[bool, typer.Option("--prune", help="Remove each task's built images after it.")] = False,
        seeds: Seeds = None,
        sandbox: Sandbox = SandboxName.auto,
        base_images: BaseImages = None,
        network: Network = None,
        allow_env: AllowEnv = None,
        image: Image = None,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        out: Out = None,
        no_cache: NoCache = False,
        as_json: Json = False,
    ) -> None:
        from gradeproof.commands import probe as probing
        from gradeproof.reports.audit import show_probe
        from gradeproof.runs.selection import selected_tasks

        if budget is not None and not deep:
            raise typer.BadParameter("probe has no search to bound; use verify", param_hint="--budget")
        if dry_run:
            places = selected_tasks(paths, include or (), exclude or (), since, shard)
            _plan(places, deep, only or (), seeds or (), as_json)
        options = trial_options(seeds, sandbox, base_images, image, jobs, out)
        options |= {"cache": not no_cache, "scheduler": scheduler, "since": since, "shard": shard}
        options |= {"only": only or (), "include": include or (), "exclude": exclude or (), "fork": not no_fork}
        options |= {"strict": strict, "config": config, "baseline": baseline, "network": network, "prune": prune}
        options |= {"allow_env": allow_env or (), **({"budget": budget} if deep else {})}
        with Progress() as progress:
            report = (probing.verify if deep else probing.probe)(*paths, progress=progress, **options)
        for task in report.tasks:
            if task.invalid:
                complain(str(task.reason))
        statuses = (GOOD if t.in_baseline else WRONG_USE if t.invalid else STATUSES[t.verdict] for t in report.tasks)
        finish(report, show_probe, as_json, worst(statuses))

    examine.__name__, examine.__doc__ = "verify" if deep else "probe", summary
    return examine


def _plan(places: list[Path], deep: bool, only: Sequence[str], seeds: Sequence[int], as_json: bool) -> None:
    from gradeproof.commands.plan import plan
    from gradeproof.probes import EVERY, QUICK, select_probes
    from gradeproof.reports.audit import show_plan

    planned = plan(places, select_probes(EVERY if deep else QUICK, only), seeds)
    finish(planned, show_plan, as_json, WRONG_USE if any(task.invalid for task in planned.tasks) else GOOD)


probe = _command(deep=False, summary="Try each grader on candidates whose right grade is known.")
verify = _command(deep=True, summary="Run every probe, search for blind spots, and certify each clean task.")
