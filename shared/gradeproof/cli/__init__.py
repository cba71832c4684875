"""The command line."""

import gc
import io
import json
import sys
import traceback

from gradeproof.cli.commands import app
from gradeproof.cli.exits import COULD_NOT_TELL, WRONG_USE, complain
from gradeproof.util.errors import GradeproofError, UsageError
from gradeproof.util.signals import stoppable


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A candidate's words may not fit the locale.
    try:
        with stoppable():
            app(prog_name="gradeproof")
    except (GradeproofError, OSError) as error:
        _fail(str(error), WRONG_USE if isinstance(error, UsageError) else COULD_NOT_TELL)
    except Exception as error:
        # Python's own status, 1, would read as a proven finding.
        traceback.print_exc()
        _fail(f"gradeproof itself failed; please report this: {error!r}", COULD_NOT_TELL)


def _fail(message: str, status: int) -> None:
    complain(message)
    if "--json" in sys.argv:
        print(json.dumps({"version": 1, "error": message}))
    sys.exit(status)
