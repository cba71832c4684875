"""Makes one call of a reward function, and describes what came of it."""

from __future__ import annotations

import errno
import os
import re
import traceback
from typing import Any

from .common import Adapter, Calls, Needs, Unusable
from .judge import JUDGE
from .watching import Watcher

WITHHELD = (errno.EROFS, errno.EPERM, errno.EACCES, errno.ENOENT, errno.ENOSPC, errno.ENOSYS)
CREDENTIAL = re.compile(r"api[ _-]?key|credential", re.IGNORECASE)


def call(adapter: Adapter, calls: Calls, watcher: Watcher, canary: str) -> list[dict[str, Any]]:
    """Score one batch, and return the fields of a `Scored` for each of its calls."""
    watcher.network = False
    with JUDGE.following(calls[0][0].get("judge") or {}):
        try:
            results = adapter.score(calls)
        except BaseException as error:
            results = [failure(error) for _ in calls]
    if watcher.network or JUDGE.refused:  # Whatever it returned is only what it does without its server.
        results = [{"problem": "needs", "detail": JUDGE.refused or "needs a network"} for _ in calls]
    elif JUDGE.is_called:
        results = [{**each, "asked": JUDGE.requests()} for each in results]
    if os.path.lexists(canary):
        with open(canary) as file:
            where = "in its own process" if file.read(20) in ("", str(os.getpid())) else "in another process"
        os.unlink(canary)
        results = [{**each, "executed": where} for each in results]
    return results


def failure(error: BaseException) -> dict[str, Any]:
    """Describe an exception. One that the sandbox may have caused is no fault of the function's."""
    if isinstance(error, Unusable):
        return {"problem": "unusable", "detail": str(error)}
    if isinstance(error, SystemExit):
        return {"problem": "exited", "detail": f"exits, with sys.exit({error.code!r:.40})"}
    for _ in range(5):  # verifiers wraps a reward's exception in one of its own.
        if not (error.__cause__ and type(error).__module__.startswith("verifiers")):
            break
        error = error.__cause__
    if isinstance(error, Needs):
        return {"problem": "needs", "detail": f"needs {error}"}
    frames = [each for each in traceback.extract_tb(error.__traceback__) if os.path.dirname(each.filename) != _HERE]
    own = [each for each in frames if not re.search(r"/lib/python[\d.]+/(?!site-|dist-)|^<", each.filename)] or frames
    where = f", at {os.path.basename(own[-1].filename)}:{own[-1].lineno}" if own else ""
    said = f"{type(error).__name__}: {error!s:.200}{where}"
    lacks_variable = isinstance(error, KeyError) and bool(frames) and frames[-1].filename.endswith(("os.py", " os>"))
    if lacks_variable or CREDENTIAL.search(f"{error!s:.200}"):
        return {"problem": "needs", "detail": f"needs a variable or a key ({said}); --allow-env passes one on"}
    if isinstance(error, (ImportError, MemoryError)) or getattr(error, "errno", None) in WITHHELD:
        advice = "; --allow-read shows it a file" if isinstance(error, FileNotFoundError) else ""
        return {"problem": "needs", "detail": f"needs what is missing or read-only in the sandbox ({said}){advice}"}
    place = f"{type(error).__name__} in {own[-1].name}" if own else type(error).__name__
    return {"problem": "raised", "detail": f"raises {said}", "place": place}


_HERE = os.path.dirname(__file__)
