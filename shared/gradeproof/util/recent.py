"""A memo that is bounded by the size of what it holds, which `functools.lru_cache` is not."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Holds the values that were used last, up to `most` bytes in all."""

    def __init__(self, most: int) -> None:
        self._room = most
        self._held: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        if (found := self._held.pop(key, None)) is None:
            return None
        self._held[key] = found
        return found[0]

    def put(self, key: Hashable, value: Value, size: int) -> Value:
        """Hold a value of `size` bytes, and return it."""
        self._room += self._held.pop(key, (None, 0))[1] - size
        self._held[key] = value, size
        while self._room < 0 and self._held:
            self._room += self._held.popitem(last=False)[1][1]
        return value
