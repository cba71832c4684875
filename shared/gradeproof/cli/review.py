"""The `review` command's flags, and its questions on the terminal."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gradeproof.cli.exits import COULD_NOT_TELL, GOOD, Ending
from gradeproof.cli.options import ApiKeyEnv, BaseUrl, Retries, Timeout, model_at, with_flags
from gradeproof.util.text import for_terminal

if TYPE_CHECKING:
    from gradeproof.commands.review import Asked, Reply


@with_flags()
def review(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder of probe or verify.")],
    answers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the rulings from a JSON object, by question id.", readable=False),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Let this model rule.")] = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    timeout: Timeout = 600,
    retries: Retries = 4,
    again: Annotated[bool, typer.Option("--again", help="Also ask the questions that have a ruling.")] = False,
    as_model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that wrote --answers.")] = None,
) -> Ending:
    """Rule on a run's open questions: wrong, right, contrived or unclear. The rulings are kept in each task."""
    from gradeproof.commands.review import review
    from gradeproof.reports.terminal import show_review

    judge = model_at(model, base_url, api_key_env, timeout, retries) if model else None
    report = review(
        run, answers=answers, model=judge, ask=None if answers or model else _ask, again=again, as_model=as_model
    )
    return Ending(report, show_review, COULD_NOT_TELL if report.unfinished else GOOD)


def _ask(asked: "Asked", number: int, count: int) -> "Reply":
    """Show a question, and read one key. Raise EOFError if the reader stops."""
    from gradeproof.commands.review import Reply
    from gradeproof.model.rulings import MEANINGS

    keys, earlier = {answer[0]: answer for answer in MEANINGS}, asked.earlier
    lines = [f"\n=== Question {number} of {count}: {asked.question.id}\n", asked.question.text, ""]
    if earlier:
        when = "" if asked.finding.ruling else "Before the prompt was edited, "
        lines.append(f"{when}{earlier.by} ruled {earlier.ruling}: {earlier.reason}")
    default = f", Enter for {earlier.ruling}" if earlier else ""
    lines.append(f"{', '.join(f'[{key}]{answer[1:]}' for key, answer in keys.items())}, [s]kip, [q]uit{default}: ")
    print(for_terminal("\n".join(lines)), end="", file=sys.stderr, flush=True)
    while (key := _key()) not in ("s", *keys) and not (earlier and key == "\n"):
        if key in ("q", ""):
            print(file=sys.stderr)
            raise EOFError
    reply = Reply(earlier.ruling, earlier.reason) if earlier and key == "\n" else Reply(keys.get(key))
    print(reply.answer or "skipped", file=sys.stderr)
    return reply


def _key() -> str:
    """Return the key that was pressed or, where the input is no terminal, the first of the next line."""
    key = typer.getchar() if sys.stdin.isatty() else sys.stdin.readline()
    return key[:1].lower().replace("\r", "\n")
