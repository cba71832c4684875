"""Starts a Python script as a fork of the supervisor's own interpreter, which costs a fifth of a new one.

It is confined as any candidate is. But its starts share one hash seed and find some modules loaded, so the harness
asks for this only for mutants of a reference, and only once the reference itself has passed with forked starts.
"""

from __future__ import annotations

import atexit
import gc
import os
import site
import sys

from . import confine

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from types import CodeType
    from typing import Any
else:
    import _signal as signal  # without the enums, which are slow to import and to call

# Importing these leaves nothing that two processes must not share: no seed, thread or descriptor.
HARMLESS = {"json", "re", "typing", "math", "csv", "collections", "itertools", "functools", "dataclasses", "pathlib"}
HARMLESS |= {"socket", "http.client", "urllib.request", "urllib.parse", "subprocess", "encodings.idna"}
SCRIPT = 3  # its index in `python3 -I -B SCRIPT ...`


def prepare(path: str) -> CodeType | None:
    """Compile a script and import its harmless modules. Return None on an error, which an ordinary start reports."""
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if site.ENABLE_USER_SITE is None:  # Once is enough for all the trials of a sandbox.
        site.main()
    for name in HARMLESS & set(code.co_names):
        try:  # noqa: SIM105 (importing contextlib would slow every trial)
            __import__(name)
        except ImportError:
            pass
    gc.collect()  # What is frozen is never freed.
    gc.freeze()  # Or each child's collections would copy every page.
    return code


def run(code: CodeType, launch: dict[str, Any]) -> None:
    """Run a script in the forked child. Call this at the bottom of the stack, so that an error exits as usual."""
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.closerange(3, 1 << 16)
    confine.prctl(confine.PR_SET_DUMPABLE, 1)
    os.environ.clear()
    os.environ.update(launch["environment"])
    sys.argv[:] = launch["command"][SCRIPT:]
    sys.modules["__main__"] = script = type(sys)("__main__")
    script.__file__ = code.co_filename
    exec(code, vars(script))
    if "threading" not in sys.modules or sys.modules["threading"].active_count() == 1:
        # Do the parts of an ordinary exit that a script can notice. Finalizing every module costs as much as its run.
        atexit._run_exitfuncs()
        vars(script).clear()
        gc.collect()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
