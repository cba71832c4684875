"""The adapter for reasoning-gym, whose data sets make their own rows."""

from __future__ import annotations

import difflib
import importlib.util
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .common import Adapter, Calls, Invalid, packed, source_of, unpacked
from .scores import number

PACKAGE = "reasoning_gym"
SEED = 0
_unfinished: dict[str, Any] = {}  # the spec of each package whose __init__.py has not been run


def names() -> list[str]:
    """Return the data sets' names. `composite` only mixes the others."""
    importlib.import_module(PACKAGE)
    for name in sorted(_unfinished, reverse=True):
        spec = _unfinished.pop(name)
        spec.loader.exec_module(sys.modules[name])
    return sorted(set(importlib.import_module(f"{PACKAGE}.factory").DATASETS) - {"composite"})


def _import_only(name: str) -> None:
    """Import the one module that defines a data set. The packages above it import all 105, which takes seconds."""
    top = _unfinished.get(PACKAGE) or importlib.util.find_spec(PACKAGE)
    if top is None or top.origin is None:
        return
    declaration = f'DATASET_NAME = "{name}"'.encode()
    for path in Path(top.origin).parent.glob("*/*.py"):
        if declaration in path.read_bytes():
            for package in (PACKAGE, f"{PACKAGE}.{path.parent.name}"):
                if package not in sys.modules and (spec := importlib.util.find_spec(package)):
                    sys.modules[package] = importlib.util.module_from_spec(spec)
                    _unfinished[package] = spec
            with suppress(ImportError):  # It needs its package after all, which `names` then imports.
                importlib.import_module(f"{PACKAGE}.{path.parent.name}.{path.stem}")
            return


class Gym(Adapter):
    def __init__(self, subject: dict[str, Any]) -> None:
        self._name = subject["name"]
        self._size = subject["count"]
        _import_only(self._name)
        factory = importlib.import_module(f"{PACKAGE}.factory")
        if self._name not in factory.DATASETS and self._name not in (known := names()):
            close = difflib.get_close_matches(self._name, known, 1)
            raise Invalid("has no such data set; " + (f"did you mean {close[0]}?" if close else "'*' takes them all"))
        self._data = factory.create_dataset(self._name, size=self._size, seed=SEED)

    def describe(self, count: int) -> dict[str, Any]:
        entries = [self._data[at] for at in range(min(count, self._size))]
        return {
            "rows": [{"columns": entry, "native": packed(entry)} for entry in entries],
            "prompt_field": "question",
            "gold_field": "answer",
            "form": "{answer}",  # Its harnesses cut the answer out of a reply before they score it.
            "top": 1,
            "sources": [source_of(type(self._data).score_answer)],
        }

    def score(self, calls: Calls) -> list[dict[str, Any]]:
        ((payload, reply),) = calls
        entry = unpacked(payload["native"]) if payload["native"] else self._data[payload["number"]]
        if "gold" in payload:
            entry["answer"] = payload["gold"]
        return [number(self._data.score_answer(reply, entry), skips=True)]

    def snippet(self, calls: Calls) -> list[str]:
        data = f"reasoning_gym.create_dataset({self._name!r}, size={self._size}, seed={SEED})"
        return [
            f"import reasoning_gym; data = {data}",
            f"calls = {[(payload['number'], reply) for payload, reply in calls]!r}",
            "print([data.score_answer(reply, data[row]) for row, reply in calls])",
        ]
