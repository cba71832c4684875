"""The command line. Each command imports what it needs only when it runs, so that `--help` stays quick."""

import copy
import gc
import io
import os
import sys
import traceback
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from gradeproof.cli import attack, audit, evidence, review, upkeep
from gradeproof.cli.exits import COULD_NOT_TELL, WRONG_USE, fail
from gradeproof.cli.help import GroupedHelp
from gradeproof.util.errors import GradeproofError, UsageError, reason_for
from gradeproof.util.signals import stoppable

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for command in (
    *(audit.probe, audit.verify, review.review, upkeep.pin, audit.grade, audit.run, evidence.observe),
    *(evidence.recheck, upkeep.compare, upkeep.new, upkeep.init, upkeep.affected, upkeep.build, upkeep.publish),
    *(upkeep.prune, upkeep.schema, upkeep.doctor),
    *(attack.shell, attack.fix, attack.mcp),
):
    app.command(cls=GroupedHelp)(command)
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
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # Or it reads every package's metadata again.
    _harden_streams()
    try:
        with stoppable():
            _run(sys.argv[1] if sys.argv[1:] else None)
    except (GradeproofError, OSError) as error:
        fail(reason_for(error), WRONG_USE if isinstance(error, UsageError) else COULD_NOT_TELL)
    except Exception as error:
        # Python's own exit status, 1, would read as a proven finding.
        traceback.print_exc()
        fail(f"gradeproof itself failed; please report this: {error!r}", COULD_NOT_TELL)
    finally:
        gc.freeze()  # This spares the collection at exit.


def _run(name: str | None) -> None:
    """Run the command line, whose first word is `name`. To build the flags of every command would slow each."""
    chosen = copy.copy(app)
    if named := [each for each in app.registered_commands if each.callback and each.callback.__name__ == name]:
        chosen.registered_commands, chosen.registered_groups = named, []
    with ExitStack() as stack:
        if name in ("probe", "verify") and "--help" not in sys.argv:
            from gradeproof.audit.head_start import head_start

            stack.enter_context(head_start())
        chosen(prog_name="gradeproof")


class _Output(io.FileIO):
    """Standard output or error. A reader that stops early, as `head` does, changes neither the run nor its status."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if self.fileno() == 2 or isinstance(error, BrokenPipeError):
                return len(data)
            raise OSError(error.errno, error.strerror, "the standard output") from None


def _harden_streams() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # It was closed, so the next file to be opened would take its number.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
        raw = _Output(number, "w", closefd=False) if number else io.FileIO(number, closefd=False)
        buffer: Any = io.BufferedWriter(raw) if number else io.BufferedReader(raw)
        encoding = getattr(getattr(sys, name), "encoding", None)
        # A candidate's output may not fit the encoding.
        setattr(
            sys,
            name,
            io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=number == 2 or raw.isatty()),
        )
