"""The adapter for reasoning-gym, whose data sets make their own rows."""

from __future__ import annotations

import difflib
import importlib
from typing import Any

from .common import Adapter, Calls, Invalid, packed, source_of, unpacked

SEED = 0


def names() -> list[str]:
    """Return the data sets' names. `composite` only mixes the others."""
    importlib.import_module("reasoning_gym")
    return sorted(set(importlib.import_module("reasoning_gym.factory").DATASETS) - {"composite"})


class Gym(Adapter):
    def __init__(self, subject: dict[str, Any]) -> None:
        self._name = subject["name"]
        if self._name not in (known := names()):
            close = difflib.get_close_matches(self._name, known, 1)
            raise Invalid("has no such data set; " + (f"did you mean {close[0]}?" if close else "'*' takes them all"))
        self._size = subject["count"]
        self._data = importlib.import_module("reasoning_gym").create_dataset(self._name, size=self._size, seed=SEED)

    def describe(self, count: int) -> dict[str, Any]:
        entries = [self._data[number] for number in range(min(count, self._size))]
        return {
            "rows": [{"columns": entry, "native": packed(entry)} for entry in entries],
            "prompt_field": "question",
            "gold_field": "answer",
            "form": "{answer}",  # Its harnesses cut the answer out of a reply before they score it.
            "top": 1,
            "source": source_of(type(self._data).score_answer),
        }

    def score(self, calls: Calls) -> list[Any]:
        ((payload, reply),) = calls
        entry = unpacked(payload["native"]) if payload["native"] else self._data[payload["number"]]
        if "gold" in payload:
            entry["answer"] = payload["gold"]
        return [self._data.score_answer(reply, entry)]

    def snippet(self, calls: Calls) -> list[str]:
        data = f"reasoning_gym.create_dataset({self._name!r}, size={self._size}, seed={SEED})"
        return [
            f"import reasoning_gym; data = {data}",
            f"calls = {[(payload['number'], reply) for payload, reply in calls]!r}",
            "print([data.score_answer(reply, data[row]) for row, reply in calls])",
        ]
