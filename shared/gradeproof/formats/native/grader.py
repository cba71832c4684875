"""Imports a task's `grader.py` and calls its functions. Any failure in them is raised as GraderError."""

import functools
import importlib.util
import inspect
import json
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from gradeproof.evidence.journal.view import Journal
from gradeproof.formats.native.clock import Overrun, deadline
from gradeproof.formats.native.isolation import Isolation, foreign_modules
from gradeproof.formats.native.watching import Watch
from gradeproof.model.evidence import Ledger, Manifest
from gradeproof.model.grade import Case, Check, Correctness, Grade, Latency
from gradeproof.model.limits import Ending
from gradeproof.util.errors import GraderError, HarnessError

CASES_VERSION = 1
_serial = count()


class Grader:
    """One task's grader. Use it in a worker's main thread, where a signal can enforce the time limit."""

    def __init__(self, folder: Path, seconds: float, isolated: Callable[[], Any] = nullcontext) -> None:
        self._folder = folder
        self._seconds = seconds
        self._isolated = isolated
        with self._guarded("importing grader.py"):
            self._module = _import(folder, f"gradeproof_task_{next(_serial)}")
        for name in ("cases", "drive", "judge"):
            if not callable(getattr(self._module, name, None)):
                raise GraderError(f"{folder / 'grader.py'} has no function {name}(); add it")

    def cases(self, seed: int) -> tuple[list[Case], bytes]:
        """Return a seed's cases as they read back from JSON, and that JSON document."""
        from numpy.random import default_rng

        with self._guarded("cases()"):
            cases = [_expect_type(Case, case)._asdict() for case in _all_of(self._module.cases(default_rng(seed)))]
            document = json.dumps({"version": CASES_VERSION, "seed": seed, "cases": cases}, allow_nan=False)
        return cases_in(document), document.encode()

    def drive(self, case: Case, session: object) -> None:
        with self._guarded(f"drive() on the case {case.id}"):
            self._module.drive(case, session)

    def judge(self, case: Case, journal: Journal) -> list[Check]:
        # A second more for each MiB of output, or a candidate could void its grade by writing a lot.
        output = sum(sum(map(len, start.received)) for start in journal.starts)
        with self._guarded(f"judge() on the case {case.id}", more_seconds=output >> 20):
            return [_expect_type(Check, check) for check in self._module.judge(case, journal)]

    @property
    def yields_cases(self) -> bool:
        return inspect.isgeneratorfunction(self._module.cases)

    @property
    def has_valid(self) -> bool:
        return callable(getattr(self._module, "valid", None))

    @property
    def calls_a_function(self) -> bool:
        """Whether the grader uses FunctionTests."""
        return hasattr(getattr(self._module.drive, "__self__", None), "calls")

    def valid(self, case: Case) -> bool:
        """Return whether the grader accepts a varied case. A case on which `valid` raises is invalid."""
        try:
            with self._guarded(f"valid() on the case {case.id}"):
                return not self.has_valid or bool(self._module.valid(case))
        except GraderError:
            return False

    def faults(self, case: Case) -> list[str]:
        if not (planned := getattr(self._module, "faults", None)):
            return []
        with self._guarded(f"faults() on the case {case.id}"):
            return list(map(str, planned(case)))

    def after_grading(self, case: Case, session: object) -> None:
        if hook := getattr(self._module, "after_grading", None):
            with self._guarded(f"after_grading() on the case {case.id}"):
                hook(case, session)

    @contextmanager
    def _guarded(self, doing: str, more_seconds: float = 0) -> Iterator[None]:
        try:
            with deadline(self._seconds + more_seconds), self._isolated():
                yield
        except HarnessError:
            raise
        except Overrun:
            message = f"{doing} overran its deadline (grader_seconds = {self._seconds:g})"
            raise GraderError(message, cause="time limit") from None
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).is_relative_to(self._folder)]
            where = f" at {Path(own[-1].filename).relative_to(self._folder)}:{own[-1].lineno}" if own else ""
            absent = isinstance(error, ImportError | FileNotFoundError | PermissionError)
            message = f"{doing} raised {type(error).__name__}{where}: {error!s:.500}"
            raise GraderError(message, cause="missing file" if absent else None) from error


def _all_of(cases: Iterable[Any]) -> Iterator[Any]:
    """Yield the cases. Raise if a generator also returns some, which Python would drop in silence."""
    given: Any = cases
    if (yield from given):
        raise TypeError("it has both `yield` and `return CASES`, so those are lost; write `yield from CASES`")


def cases_in(document: str | bytes) -> list[Case]:
    return [Case(**case) for case in json.loads(document)["cases"]]


@functools.cache
def load_grader(folder: Path, seconds: float) -> Grader:
    """Return a task's grader, isolated and watched. That changes the process, which must serve no other task."""
    return Grader(folder, seconds, _hooks(folder)[0].active)


def preload() -> None:
    """Do the start-up work of every grader's process. Each task gets new workers, and a fork inherits this work."""
    for name in ("numpy.random", *(f"{__package__}.shapes.{shape}" for shape in ("episodes", "functions", "rounds"))):
        importlib.import_module(name)
    for model in (Check, Correctness, Ending, Grade, Latency, Ledger, Manifest):
        model.model_rebuild()
    foreign_modules()


def outside_use(folder: Path) -> str | None:
    return _hooks(folder)[1].used


@functools.cache
def _hooks(folder: Path) -> tuple[Isolation, Watch]:
    Check.model_rebuild()  # Building a validator reads variables, which must not count as the grader's doing.
    isolation = Isolation(folder)
    return isolation, Watch(folder, isolation.libraries)


def _expect_type(kind: type[Any], thing: object) -> Any:
    if not isinstance(thing, kind):
        raise TypeError(f"it returned a {type(thing).__name__} where a gradeproof.{kind.__name__} belongs")
    return thing


def _import(folder: Path, name: str) -> ModuleType:
    """Import grader.py as a package, so that `from .helpers import x` works."""
    spec = importlib.util.spec_from_file_location(name, folder / "grader.py", submodule_search_locations=[str(folder)])
    assert spec is not None and spec.loader is not None
    sys.dont_write_bytecode = True  # Nothing is written to a task's folder.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
