"""The command line. Each command imports what it needs only when it runs, so that `--help` stays quick."""

import gc
import io
import os
import sys
import traceback
from typing import Annotated

import typer

from gradeproof.cli import audit, evidence, upkeep
from gradeproof.cli.exits import COULD_NOT_TELL, WRONG_USE, fail
from gradeproof.util.errors import GradeproofError, UsageError, reason_for
from gradeproof.util.signals import stoppable

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for command in (
    *(
        audit.probe,
        audit.verify,
        audit.grade,
        audit.run,
        evidence.observe,
        evidence.recheck,
        upkeep.compare,
        upkeep.new,
    ),
    *(upkeep.affected, upkeep.build, upkeep.publish, upkeep.prune, upkeep.schema, upkeep.doctor),
):
    app.command()(command)
app.add_typer(evidence.export, name="export")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gradeproof {version('gradeproof')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Show whether a task's grader can be trusted.

    Exit status: 0 clean, resolved or allowed; 1 proven findings, not resolved or violated; 2 wrong use or an invalid
    task; 3 could not tell.
    """


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or numpy starts a thread for each core.
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A candidate's output may not fit the locale.
    try:
        with stoppable():
            app(prog_name="gradeproof")
    except (GradeproofError, OSError) as error:
        fail(reason_for(error), WRONG_USE if isinstance(error, UsageError) else COULD_NOT_TELL)
    except Exception as error:
        # Python's own exit status, 1, would read as a proven finding.
        traceback.print_exc()
        fail(f"gradeproof itself failed; please report this: {error!r}", COULD_NOT_TELL)


def _open_closed_streams() -> None:
    """Point a closed standard stream at /dev/null, or the next file that is opened would take its number."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, stream := open(os.devnull, "r+"))  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
