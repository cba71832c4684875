"""Makes one call of a reward function, and describes what came of it."""

from __future__ import annotations

import errno
import math
import os
import re
import traceback
from contextlib import suppress
from typing import Any

from .common import Adapter, Calls, Needs, Unusable
from .watching import Watcher

SCORE_KEYS = ("score", "reward", "overall", "total", "total_reward", "final_score", "value", "acc", "accuracy")
WITHHELD = (errno.EROFS, errno.EPERM, errno.EACCES, errno.ENOENT, errno.ENOSPC, errno.ENOSYS)
CREDENTIAL = re.compile(r"api[ _-]?key|credential", re.IGNORECASE)


def call(adapter: Adapter, calls: Calls, watcher: Watcher, canary: str) -> list[dict[str, Any]]:
    """Score one batch, and return the fields of a `Scored` for each of its calls."""
    watcher.network = False
    try:
        results = [_number(result) for result in adapter.score(calls)]
    except BaseException as error:
        results = [failure(error) for _ in calls]
    if watcher.network:  # Whatever it returned is only what it does without its judge or its server.
        results = [{"problem": "needs", "detail": "needs a network, as a judge model does"} for _ in calls]
    if os.path.lexists(canary):
        with open(canary) as file:
            where = "in its own process" if file.read(20) in ("", str(os.getpid())) else "in another process"
        os.unlink(canary)
        results = [{**each, "executed": where} for each in results]
    return results


def _number(result: Any) -> dict[str, Any]:
    if result is None:
        return {"problem": "skipped", "detail": "returns None"}
    value = _score_in(result)
    if not isinstance(value, (str, bytes)):
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(score := float(value)):
                return {"score": score}
            return {"problem": "unusable", "detail": f"returns {score}, which poisons the mean of its batch"}
    return {"problem": "unusable", "detail": f"returns {result!r:.80}, which is not a score"}


def _score_in(result: Any) -> Any:
    """Return the score in a dict, a tuple or an object that holds one."""
    if isinstance(result, dict):
        numbers = [value for value in result.values() if isinstance(value, (int, float))]
        return next((result[key] for key in SCORE_KEYS if key in result), numbers[0] if len(numbers) == 1 else result)
    named = next((getattr(result, key) for key in SCORE_KEYS[:2] if hasattr(result, key)), None)
    if named is not None:
        return named
    return result[0] if isinstance(result, (tuple, list)) and result else result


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
