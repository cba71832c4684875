"""The `grade` command."""

from pathlib import Path
from typing import Annotated

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD
from gradeproof.cli.options import (
    AllowEnv,
    BaseImages,
    Image,
    Jobs,
    Json,
    Network,
    NoCache,
    Out,
    Sandbox,
    SandboxName,
    Scheduler,
    Seeds,
    finish,
    trial_options,
)
from gradeproof.reports.progress import Progress


def grade(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A task's folder, a built-in task's name, or FILE/TASK_ID for a row.")
    ],
    candidate: Annotated[
        Path,
        typer.Argument(
            metavar="CANDIDATE", help="A folder; for a function task also a .py file or a reply.", readable=False
        ),
    ],
    witness: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also try this witness.json on it.", readable=False)
    ] = None,
    network: Network = None,
    allow_env: AllowEnv = None,
    seeds: Seeds = None,
    sandbox: Sandbox = SandboxName.auto,
    base_images: BaseImages = None,
    image: Image = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Out = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Grade one candidate."""
    from gradeproof.commands import grade as grading
    from gradeproof.reports.terminal import show_grade

    with Progress() as progress:
        report = grading.grade(
            task,
            candidate,
            progress=progress,
            witness=witness,
            cache=not no_cache,
            scheduler=scheduler,
            network=network,
            allow_env=allow_env or (),
            **trial_options(seeds, sandbox, base_images, image, jobs, out),
        )
    finish(
        report,
        show_grade,
        as_json,
        COULD_NOT_TELL if report.score is None else GOOD if report.resolved else BAD,
    )
