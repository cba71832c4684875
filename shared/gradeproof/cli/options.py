"""The flags and arguments that several commands share, and the decorator that adds them to a command."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from gradeproof.cli.exits import Ending, finish
from gradeproof.reports.progress import Progress
from gradeproof.util.errors import UsageError

if TYPE_CHECKING:
    from gradeproof.agents.server import Model

Paths = Annotated[
    list[str],
    typer.Argument(
        metavar="PATH...",
        help="A task, a folder or file of tasks, or a built-in task's name. Or a reward function: FILE.py:FUNCTION, "
        "MODULE:FUNCTION, FILE.py:FACTORY(ARGUMENTS), reasoning-gym:NAME, inspect:FILE.py@TASK, inspect:PACKAGE/TASK "
        "or verifiers:ID.",
    ),
]
SomePaths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH...]", help="The tasks. Default: tasks/, or else the working folder."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
Unused = Annotated[bool, typer.Option("--no-cache", help="Has no effect: this command never uses the result cache.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The model's OpenAI-compatible server.")]
ApiKeyEnv = Annotated[
    str | None, typer.Option(metavar="NAME", help="The variable with its key. Default: OPENAI_API_KEY.")
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="The time limit of one request.")]
Retries = Annotated[int, typer.Option(metavar="N", help="How often to retry a failed request.")]


JudgeModel = Annotated[str | None, typer.Option(metavar="NAME", help="The model that rules. Default: --model.")]
JudgeBaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The judge's server. Default: --base-url.")]
JudgeApiKeyEnv = Annotated[str | None, typer.Option(metavar="NAME", help="The variable with the judge's key.")]
Named = tuple[str | None, str | None, str | None]  # a model's name, its server, and the variable with its key


def models_named(model: Named, judge: Named, timeout: float, retries: int) -> dict[str, Any]:
    """Return the keywords `model` and `judge`, for those that the flags name."""
    (name, url, key_env), (judge_name, judge_url, judge_key_env) = model, judge
    models = {"model": model_at(name, url, key_env, timeout, retries)} if name else {}
    if judge_name:  # The first model's key must not go to another server.
        key_env = judge_key_env or (None if judge_url else key_env)
        models["judge"] = model_at(judge_name, judge_url or url, key_env, timeout, retries)
    return models


class AttackFlags(NamedTuple):
    """The flags that go with `--model` in `verify` and `fix`. `with_flags` adds them for a parameter `attack`."""

    base_url: BaseUrl = None
    api_key_env: ApiKeyEnv = None
    judge_model: JudgeModel = None
    judge_base_url: JudgeBaseUrl = None
    judge_api_key_env: JudgeApiKeyEnv = None
    token_limit: Annotated[
        int | None, typer.Option(metavar="N", help="The most tokens that the models use on one task. Default: 500,000.")
    ] = None
    timeout: Timeout = 600
    retries: Retries = 4

    def keywords(self, model: str | None) -> dict[str, Any]:
        judge = (self.judge_model, self.judge_base_url, self.judge_api_key_env)
        models = models_named((model, self.base_url, self.api_key_env), judge, self.timeout, self.retries)
        return {"token_limit": self.token_limit, **models}


def model_at(name: str, base_url: str | None, key_env: str | None, timeout: float, retries: int) -> "Model":
    from gradeproof.agents.server import Model

    if not base_url:
        raise UsageError("a model needs its server; give --base-url, such as http://127.0.0.1:8000/v1")
    return Model(name, base_url, key_env, timeout=timeout, retries=retries)


class SandboxName(StrEnum):
    auto = "auto"
    bwrap = "bwrap"
    docker = "docker"


class Flag(NamedTuple):
    """How the command line sets one of the RunOptions."""

    usage: str  # the flag, and the name of its value if it takes one
    kind: Any
    help: str
    convert: Callable[[Any], Any] = lambda value: value

    def parameter(self, name: str) -> inspect.Parameter:
        flag, _, metavar = self.usage.partition(" ")
        option = typer.Option(flag, metavar=metavar or None, help=self.help, readable=False)
        default = {bool: False, SandboxName: SandboxName.auto}.get(self.kind)
        kind = self.kind | None if default is None else self.kind
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
        )


def _stand_ins(pairs: Sequence[str]) -> dict[str, str]:
    stand_ins = {}
    for pair in pairs:
        old, _, new = pair.partition("=")
        if not old or not new:
            raise UsageError(f"--base-image {pair}: write it as FROM=TO, such as ubuntu:24.04=mirror/ubuntu:24.04")
        stand_ins[old] = new
    return stand_ins


FLAGS = {
    "only": Flag(
        "--only NAME",
        list[str],
        "Run only this probe, or the probes that can give this finding. Repeatable. `claims` tries only --candidates "
        "and the pins.",
    ),
    "include": Flag("--include PATTERN", list[str], "Take only the tasks whose name matches. Repeatable."),
    "exclude": Flag("--exclude PATTERN", list[str], "Skip the tasks whose name matches. Repeatable."),
    "since": Flag("--since REV", str, "Take only the tasks that changed since this git revision."),
    "shard": Flag("--shard K/N", str, "Split the tasks into N equal parts, and take part K."),
    "strict": Flag("--strict", bool, "Also count findings that are the fault of the task's harness, such as Harbor."),
    "config": Flag("--config FILE", Path, "The file of settings. Default: each gradeproof.toml above the task."),
    "baseline": Flag("--baseline RUN", Path, "Fail only on findings that this earlier run did not have."),
    "fork": Flag(
        "--no-fork", bool, "Start every candidate cold. Slower; it rules out effects of forking.", operator.not_
    ),
    "prune": Flag("--prune", bool, "Remove each task's built images after its audit, to save disk space."),
    "budget": Flag(
        "--budget SECONDS",
        float,
        "Start no more of gradeproof's own candidates after this long, for all tasks together.",
    ),
    "candidates": Flag(
        "--candidates DIR",
        Path,
        "Also try the claims and programs in this folder, or the trials of this Harbor job.",
    ),
    "reference": Flag("--reference DIR", Path, "Use this solution as the reference of a task that has none."),
    "sandbox": Flag(
        "--sandbox",
        SandboxName,
        "Where trials run. auto uses bubblewrap if it works, else Docker. For a container task, bwrap is the overlay "
        "runner, and with auto Docker confirms its findings.",
        str,
    ),
    "base_images": Flag(
        "--base-image FROM=TO",
        list[str],
        "Build on the image TO where a Dockerfile names FROM. Repeatable.",
        _stand_ins,
    ),
    "out": Flag("--out DIR", Path, "Write the run folder here. Default: a new folder in your state folder."),
    "seeds": Flag("--seed N", list[int], "Use this seed in place of the task's own. Repeatable."),
    "image": Flag("--image REF", str, "Use this published image, and do not build the task's own."),
    "jobs": Flag("--jobs N", int, "Run this many trials at once. Default: one for each core."),
    "network": Flag("--network NAME", str, "Give container tasks' builds and verifiers this Docker network."),
    "prefetch": Flag(
        "--prefetch NETWORK",
        str,
        "Build, and fetch what verifiers and references download, on this network. Trials get none.",
    ),
    "allow_env": Flag(
        "--allow-env NAME",
        list[str],
        "Let a container task or a reward function read this environment variable. Repeatable.",
    ),
    "reward_key": Flag("--reward-key NAME", str, "Take this key of a container task's reward.json as its score."),
    "cache": Flag(
        "--no-cache", bool, "Ignore cached results and run every trial. Images are still reused.", operator.not_
    ),
    "scheduler": Flag("--scheduler ADDRESS", str, "Run the trials on the Dask cluster at this address."),
    "data": Flag(
        "--data ROWS",
        str,
        "A reward function's rows: JSON Lines, JSON, CSV, Parquet, Arrow, a folder of those, or hf:OWNER/NAME in the "
        "Hugging Face cache.",
    ),
    "sum": Flag("--sum", bool, "Audit the sum of the reward functions that are named, as one task."),
    "weights": Flag("--weights 1,0.5", str, "The weight of each function in the sum. Default: 1."),
    "trainer": Flag("--trainer NAME", str, "Call it as trl, verl, lm-eval or plain. Default: by its parameters."),
    "score_key": Flag("--score-key NAME", str, "The key that counts, if a reward function returns several scores."),
    "example_field": Flag("--example-field NAME", str, "The column with a right reply, if the rows hold a spec."),
    "gold_field": Flag("--gold-field NAME", str, "The column with the gold answer. Default: found by its name."),
    "prompt_field": Flag("--prompt-field NAME", str, "The column with the prompt. Default: found by its name."),
    "reply_template": Flag(
        "--reply-template TEXT", str, "The form of a reply, with {answer} in it. Default: the one that scores best."
    ),
    "rows": Flag("--rows N", int, "Try replies on this many rows. Default: 50, or 20 of a generated data set."),
    "replies": Flag("--replies FILE", Path, "Also score these stored rollouts, and check their labels."),
    "python": Flag("--python INTERPRETER", str, "Run a reward function in this Python. Default: the active one."),
    "allow_read": Flag(
        "--allow-read PATH", list[Path], "Let a reward function read this hidden, ignored or distant path. Repeatable."
    ),
    "verdict": Flag("--verdict TEXT", list[str], "A text that a reward function's judge may answer. Repeatable."),
    "reward_judge_url": Flag(
        "--reward-judge-url URL",
        str,
        "Also put replies to this OpenAI-compatible server, as a reward function's judge.",
    ),
    "reward_judge_model": Flag(
        "--reward-judge-model NAME", str, "Its model. Default: the one that the function names."
    ),
    "reward_judge_key_env": Flag("--reward-judge-key-env NAME", str, "The variable with its key. Default: no key."),
    "reward_judge_requests": Flag("--reward-judge-requests N", int, "The most requests to it. Default: 100."),
}
JSON = Flag("--json", bool, "Print the result as one JSON document.")


def flags_of(keywords: type) -> list[str]:
    """Return the names of the flags for a public function's TypedDict of keywords, in the order of `--help`."""
    return [name for name in FLAGS if name in keywords.__annotations__]


def with_flags(*names: str) -> Callable[[Callable[..., Ending]], Callable[..., None]]:
    """Give a command `--json` and the flags of these options, and print the report that it returns.

    If the command has the parameter `options`, that gets the flags' values and `progress`, as keyword arguments.
    """

    def decorate(function: Callable[..., Ending]) -> Callable[..., None]:
        signature = inspect.signature(function)
        wants_options = "options" in signature.parameters
        attack = inspect.signature(AttackFlags).parameters if "attack" in signature.parameters else None

        @functools.wraps(function)
        def command(as_json: bool, **given: Any) -> None:
            values = {name: given.pop(name) for name in names}
            options = {name: FLAGS[name].convert(value) for name, value in values.items() if value is not None}
            if attack:
                given["attack"] = AttackFlags(**{name: given.pop(name) for name in attack})
            with Progress() as progress:
                ending = (
                    function(**given, options=options | {"progress": progress}) if wants_options else function(**given)
                )
            finish(ending, as_json=as_json)

        own = [parameter for parameter in signature.parameters.values() if parameter.name not in ("options", "attack")]
        own += attack.values() if attack else ()
        added = [*(FLAGS[name].parameter(name) for name in names), JSON.parameter("as_json")]
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *added])  # Typer reads the flags from it.
        return command

    return decorate
