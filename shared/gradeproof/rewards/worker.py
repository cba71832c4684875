"""The harness's end of a reward function's sandbox, which stays warm from one request to the next."""

import atexit
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gradeproof.documents.hf_cache import CACHE_VARIABLES
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import CANARY, Batch, Scored
from gradeproof.rewards.site import Site, site_of
from gradeproof.rewards.subject import Subject
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.clock import Limit
from gradeproof.sandbox.images.leftovers import guarded_scratch
from gradeproof.sandbox.interpreter import CACHES, WRITABLE, confined, has_landlock
from gradeproof.util.errors import HarnessError, MachineBusyError, NotRunError, UsageError
from gradeproof.util.paths import bundled
from gradeproof.util.text import last_lines, printable

SECONDS, IMPORT_SECONDS = 10, 120
MEMORY_BYTES = 4 << 30
MOST_WARM = 2  # sandboxes of one process
HOME = "/run/gradeproof"
START = f"import sys; sys.path.insert(0, {HOME!r}); from gradeproof_driver.server import main; main()"
VARIABLES = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "HF_HUB_OFFLINE"), "1"),
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONDONTWRITEBYTECODE": "1",
    "HF_DATASETS_OFFLINE": "1",
    # A model's client refuses to start without a key. Here it can reach only the scripted judge.
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "scripted-judge"),
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class _Sandbox(ExitStack):
    def __init__(self, site: Site) -> None:
        super().__init__()
        python, given = site.interpreter, {name: os.environ[name] for name in site.variables}
        variables = {
            **VARIABLES,
            "PATH": f"{os.path.dirname(python.executable)}:/usr/local/bin:/usr/bin:/bin",
            "PYTHONUSERBASE": python.user_base,
            "PYTHONHASHSEED": str(site.hash_seed),
            **({"XDG_CACHE_HOME": CACHES} if site.caches else {}),
            **{name: value for name, value in given.items() if not (site.caches and name in CACHE_VARIABLES)},
        }
        mounts: dict[Path, Path | None] = {
            **dict.fromkeys(python.hidden),
            **site.view.stage(self.enter_context(guarded_scratch())),
            **{path: path for path in python.folders},
            **{cache: cache for cache, _ in site.caches},
            Path(HOME, "gradeproof_driver"): bundled("observer") / "rewards",
            Path(HOME, "supervisor/clock.py"): bundled("observer") / "supervisor/clock.py",
        }
        self._channel = self.enter_context(confined([python.executable, "-c", START], mounts, variables, site.folder))
        # The user's modules come after the standard library, which the driver needs, and before installed packages.
        at = next((n for n, path in enumerate(python.path) if path.endswith("-packages")), len(python.path))
        # The folder of a module within a package comes last, so that it hides no installed package.
        inner = [str(folder) for folder in site.imports if (folder / "__init__.py").exists()]
        outer = [str(folder) for folder in site.imports if str(folder) not in inner]
        settings = {
            "path": [*python.path[:at], *outer, *python.path[at:], *inner],
            "caches": {str(cache): f"{CACHES}/{copy}" for cache, copy in site.caches},
            "writable": WRITABLE,
            "landlock": has_landlock(),
            "canary": CANARY,
            "seconds": SECONDS,
            "import_seconds": IMPORT_SECONDS,
            "memory": MEMORY_BYTES,
        }
        self._unsent = json.dumps(settings).encode() + b"\n"
        self.loaded: set[str] = set()

    def ask(self, request: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        received = bytearray()
        try:
            self._channel.send(self._unsent + json.dumps(request).encode() + b"\n")
            self._unsent = b""
            while not received.endswith(b"\n"):
                if not (chunk := self._channel.receive(seconds)):
                    raise EOFError
                received += chunk
        except TimeoutError:
            raise NotRunError(
                f"loading it did not end within {seconds:g} s; it hangs, or the machine is busy"
            ) from None
        except (OSError, EOFError):
            said = last_lines(self._channel.stderr()[-2000:], 4) or "it gave no reason"
            raise NotRunError(f"its process ended while it was being loaded: {said}") from None
        answer: dict[str, Any] = json.loads(received)
        return answer


_warm: dict[Site, _Sandbox] = {}
_inherited: list[_Sandbox] = []


def _forget() -> None:
    """In a fork, leave the parent's sandboxes alone. Collecting one would kill it."""
    _inherited.extend(_warm.values())
    _warm.clear()


def close_all() -> None:
    while _warm:
        _warm.popitem()[1].close()


os.register_at_fork(after_in_child=_forget)
atexit.register(close_all)


@dataclass(frozen=True)
class Worker:
    """Sends one function's requests to its sandbox, which is started when it is first needed."""

    site: Site
    subject: Subject
    count: int = 0  # of the rows that the function's library makes
    forks: bool = True  # False: import the function again for each request

    def describe(self) -> dict[str, Any]:
        answer = self._ask({"op": "describe"}, IMPORT_SECONDS + self.count)
        if not (self.forks and answer["forks"]):
            _warm.pop(self.site).close()
        return answer

    def score(
        self, rows: Mapping[int, Any], batches: Sequence[Batch], most_hangs: int = 1, *, warm: bool = False
    ) -> tuple[list[list[Scored]], bool]:
        """Score the batches in a new process, and also return whether the function printed. `rows` has the payloads.

        With `warm`, a process that was slow to start is used again.
        """
        if not batches:
            return [], False
        key = self.subject.address
        if self.forks and key not in self._sandbox().loaded:
            self._ask({"op": "load"}, IMPORT_SECONDS + self.count)
            self._sandbox().loaded.add(key)
        longest = Limit(IMPORT_SECONDS + SECONDS * sum(map(len, batches))).longest
        answer = self._ask({"op": "score", **_calls(rows, batches), "most_hangs": most_hangs, "warm": warm}, longest)
        results = [[Scored(**fields) for fields in batch] for batch in answer["results"]]
        return results, answer["printed"]

    def answers(self, programs: Sequence[str], function: str | None, inputs: Sequence[str]) -> list[list[list[str]]]:
        """Run Python programs on inputs, as observer/rewards/programs.py describes. A program that dies has none."""
        runs = [({"function": function, "inputs": inputs}, program) for program in programs]
        results = self._ask({"op": "run", "runs": runs}, Limit(IMPORT_SECONDS + SECONDS * len(runs)).longest)["results"]
        return [json.loads(result["detail"]) if "score" in result else [] for (result,) in results]

    def snippets(self, rows: Mapping[int, Any], batches: Sequence[Batch]) -> list[list[str]]:
        try:
            return list(self._ask({"op": "snippet", **_calls(rows, batches)}, IMPORT_SECONDS + self.count)["snippets"])
        finally:
            if not self.forks and self.site in _warm:
                _warm.pop(self.site).close()

    def _sandbox(self) -> _Sandbox:
        sandbox = _warm.pop(self.site, None)
        if sandbox is None and len(_warm) >= MOST_WARM:
            _warm.pop(next(iter(_warm))).close()
        return _warm.setdefault(self.site, sandbox or _Sandbox(self.site))

    def _ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        subject = _as_json(self.subject) | {"count": self.count}
        try:
            answer = self._sandbox().ask(request | {"subject": subject}, seconds)
        except BaseException:
            if self.site in _warm:
                _warm.pop(self.site).close()
            raise
        if "error" in answer:
            raise self._error(answer["error"], printable(answer["message"]), answer["network"])
        return answer

    def _error(self, kind: str, message: str, used_network: bool) -> Exception:
        address, python = self.subject.address, self.site.interpreter.executable
        if kind == "busy":
            return MachineBusyError("a reward function could not get the CPU time that its time limit allows")
        if kind == "needs":
            return NotRunError(f"the reward {message}, so a reply alone cannot be scored")
        if kind == "invalid":
            return UsageError(f"{self.subject.file or self.subject.module or address}: {message}")
        if used_network or "Offline" in message or "OFFLINE" in message:
            advice = "; load its data set once outside gradeproof, so that it is cached" if self.count else ""
            return NotRunError(f"loading it needs a network, which the sandbox lacks: {message}{advice}")
        advice = (
            "install what it lacks there, or give --python the right interpreter" if kind == "module" else "fix that"
        )
        if message.startswith(("FileNotFoundError", "ModuleNotFoundError")):
            advice += ". A hidden or git-ignored file, or one outside its project, needs --allow-read"
        return UsageError(f"{address}: cannot be imported by {python}: {message}; {advice}")


def _as_json(subject: Subject) -> dict[str, Any]:
    return subject._asdict() | {"file": subject.file and str(subject.file), "parts": list(map(_as_json, subject.parts))}


def _calls(rows: Mapping[int, Any], batches: Sequence[Batch]) -> dict[str, Any]:
    listed = [[(call.row, call.reply, call.judge) for call in batch] for batch in batches]
    return {"rows": {call.row: rows[call.row] for batch in batches for call in batch}, "batches": listed}


def gym_names(options: RewardOptions) -> list[str]:
    """Return the names of reasoning-gym's data sets in the user's interpreter."""
    if problem := bwrap.unavailable():
        raise HarnessError(f"a reward function runs only in bubblewrap, and {problem}")
    subject = Subject("reasoning-gym", "*")
    try:
        return list(Worker(site_of(subject, options), subject)._ask({"op": "names"}, IMPORT_SECONDS)["names"])
    finally:
        close_all()
