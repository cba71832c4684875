"""The commands. Each imports what it needs when it runs, so that `--help` stays quick."""

from typing import Annotated

import typer

from gradeproof.cli.audit import probe, verify
from gradeproof.cli.evidence import export, observe, recheck
from gradeproof.cli.grade import grade
from gradeproof.cli.images import build, prune, publish
from gradeproof.cli.run import run
from gradeproof.cli.upkeep import affected, compare, doctor, new, schema

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gradeproof {version('gradeproof')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Shows whether a task's grader can be trusted.

    Exit status: 0 clean, resolved or allowed; 1 proven findings, not resolved or violated; 2 wrong use or an invalid
    task; 3 could not tell.
    """


for command in (
    probe,
    verify,
    grade,
    run,
    observe,
    recheck,
    compare,
    new,
    affected,
    build,
    publish,
    prune,
    schema,
    doctor,
):
    app.command()(command)
app.add_typer(export, name="export")
