"""Builds a case's data: the request lines of each start, the check that each counts for, and how the start ends."""

from collections.abc import Iterable
from random import Random
from typing import Any

from .formatting import Formatter, compact, escaped, shuffled

LETTERS = "abcdefghijklmnopqrstuvwxyz"


def put(key: Any, value: Any) -> dict[str, Any]:
    return {"op": "put", "key": key, "value": value}


def get(key: Any) -> dict[str, Any]:
    return {"op": "get", "key": key}


def delete(key: Any) -> dict[str, Any]:
    return {"op": "delete", "key": key}


def swap(key: Any, expected: Any, value: Any) -> dict[str, Any]:
    return {"op": "cas", "key": key, "expected": expected, "value": value}


def batch(*operations: Any) -> dict[str, Any]:
    return {"op": "batch", "operations": list(operations)}


class Script:
    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self._checks: dict[str, dict[str, Any]] = {}
        self._starts: list[dict[str, Any]] = []
        self._steps: list[dict[str, Any]] = []

    def word(self) -> str:
        """Return a plain random word, long enough never to repeat."""
        return "".join(self.dice.choices(LETTERS, k=self.dice.randint(9, 12)))

    def words(self, count: int) -> list[str]:
        return [self.word() for _ in range(count)]

    def mixed(self, items: Iterable[Any]) -> list[Any]:
        listed = list(items)
        self.dice.shuffle(listed)
        return listed

    def check(self, name: str, dimension: str, *, guard: bool = False, together: bool = False) -> None:
        """Count the following requests towards this check. With `together` they go in one write, which is faster."""
        self._checks[name] = {"dimension": dimension, "guard": guard}
        self._steps.append({"check": name, "together": together, "lines": []})

    def send(self, *requests: Any, formatter: Formatter | None = None) -> None:
        for request in requests:
            if formatter is None and self.dice.random() < 0.25:
                request = shuffled(request, self.dice)
            self._steps[-1]["lines"].append((formatter or self.dice.choice([compact, escaped]))(request))

    def read(self, keys: Iterable[str], formatter: Formatter | None = None) -> None:
        self.send(*map(get, self.mixed(keys)), formatter=formatter)

    def exit(self, dimension: str = "basic") -> None:
        self._checks["exit"] = {"dimension": dimension, "guard": True}
        self._end("exit")

    def kill(self) -> None:
        """End this start with a SIGKILL at the instant of the last reply."""
        self._end("kill")

    def data(self) -> dict[str, Any]:
        return {"checks": self._checks, "starts": self._starts}

    def _end(self, how: str) -> None:
        self._starts.append({"steps": self._steps, "end": how})
        self._steps = []
