"""The `run` command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from gradeproof.cli.exits import BAD, COULD_NOT_TELL, GOOD, WRONG_USE, complain, worst
from gradeproof.cli.options import (
    BaseImages,
    Image,
    Jobs,
    Json,
    NoCache,
    Out,
    Sandbox,
    SandboxName,
    Seeds,
    finish,
    trial_options,
)
from gradeproof.reports.progress import Progress
from gradeproof.util.errors import UsageError


def run(
    tasks: Annotated[
        list[str], typer.Argument(metavar="TASK...", help="A task, a folder of tasks, or a built-in name.")
    ],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that attempts them.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Its OpenAI-compatible server.")] = None,
    api_key_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds the key. Default: OPENAI_API_KEY.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(metavar="N", help="For one reply. Default: the server's.")] = None,
    temperature: Annotated[float | None, typer.Option(metavar="T", help="Default: the server's.")] = None,
    max_turns: Annotated[int, typer.Option(metavar="N", help="Replies for one program, or one round.")] = 50,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For one request.")] = 600,
    retries: Annotated[int, typer.Option(metavar="N", help="For a request that failed.")] = 4,
    agent: Annotated[str | None, typer.Option(metavar="COMMAND", help="Your own program, in place of a model.")] = None,
    agent_folder: Annotated[Path | None, typer.Option(metavar="DIR", help="More files for that program.")] = None,
    agent_seconds: Annotated[float, typer.Option(metavar="SECONDS", help="For one run, round or action of it.")] = 600,
    judge_model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that answers a rubric.")] = None,
    judge_base_url: Annotated[str | None, typer.Option(metavar="URL", help="Default: --base-url.")] = None,
    judge_api_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="As --api-key-env.")] = None,
    mode: Annotated[
        str | None, typer.Option(metavar="NAME", help="For the manifest: mock, or subscription-functional.")
    ] = None,
    repeat: Annotated[int, typer.Option(metavar="N", help="Trials for each task, and each --seed.")] = 1,
    seeds: Seeds = None,
    sandbox: Sandbox = SandboxName.auto,
    base_images: BaseImages = None,
    image: Image = None,
    jobs: Jobs = None,
    out: Out = None,
    no_cache: NoCache = False,
    as_json: Json = False,
) -> None:
    """Let a model or an agent attempt tasks, and grade it."""
    from gradeproof.agents.server import Model
    from gradeproof.commands import run as running
    from gradeproof.reports.attempts import show_run

    if (model and not base_url) or (judge_model and not (judge_base_url or base_url)):
        raise UsageError("a model needs its server; give --base-url, such as http://127.0.0.1:8000/v1")
    server = Model("", base_url or "", api_key_env, timeout=timeout, retries=retries)
    player = (
        replace(server, name=model, max_tokens=max_tokens, temperature=temperature, max_turns=max_turns)
        if model
        else None
    )
    judge = replace(server, name=judge_model, key_env=judge_api_key_env or api_key_env) if judge_model else None
    if judge and judge_base_url:
        # The player's own key is not for another server.
        judge = replace(judge, base_url=judge_base_url, key_env=judge_api_key_env)
    with Progress() as progress:
        report = running.run(
            *tasks,
            model=player,
            agent=agent,
            agent_folder=agent_folder,
            agent_seconds=agent_seconds,
            judge=judge,
            mode=cast(Any, mode),
            repeat=repeat,
            progress=progress,
            **trial_options(seeds, sandbox, base_images, image, jobs, out),
        )
    statuses = []
    for task in report.tasks:
        if task.invalid:
            complain(str(task.reason))
        statuses += [WRONG_USE] * task.invalid + [COULD_NOT_TELL] * (not task.trials)
        statuses += [COULD_NOT_TELL if t.score is None else GOOD if t.resolved else BAD for t in task.trials]
    finish(report, show_run, as_json, worst(statuses))
