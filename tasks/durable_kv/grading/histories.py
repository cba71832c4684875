"""Every short history of a key, each on a key of its own. Where random sequences may find a fault, these must."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from .formatting import compact
from .script import Script, batch, delete, put, swap

Write = Callable[[str], dict[str, Any]]
# On a key that held 1, or nothing. Some go back to that, which a store may take for no change.
PLAIN: tuple[Write, ...] = (lambda key: put(key, 1), lambda key: put(key, 2), delete)
SWAPS: tuple[Write, ...] = (
    lambda key: swap(key, 1, 2),
    lambda key: swap(key, 2, 1),
    lambda key: swap(key, None, 3),
)
# A store that logs requests whole has to ignore their extra fields twice.
LOADED: tuple[Write, ...] = (
    lambda key: {**delete(key), "value": 4},
    lambda key: {**put(key, 5), "expected": 6, "operations": []},
)


def _histories(key: Callable[[], str]) -> Iterator[tuple[str, list[Any]]]:
    for writes in [*product(PLAIN + SWAPS, repeat=2), *product(SWAPS + LOADED)]:
        name = key()
        yield name, [write(name) for write in writes]
    for writes in [*product(PLAIN, repeat=2), *product(LOADED)]:
        name = key()
        yield name, [batch(*(write(name) for write in writes))]


class Histories:
    """Sends every two-step history of a key. A restart may come between `prepare` and `play`."""

    def __init__(self, s: Script) -> None:
        self._s = s
        self._held, self._deleted = dict(_histories(s.word)), dict(_histories(s.word))
        self.keys = [*self._held, *self._deleted]

    def prepare(self) -> None:
        self._s.send(batch(*(put(key, 1) for key in self.keys)), *map(delete, self._deleted))

    def play(self) -> None:
        self._s.send(batch(), formatter=compact)  # An empty entry must not hide those after it in a log.
        for requests in self._s.mixed([*self._held.values(), *self._deleted.values()]):
            self._s.send(*requests)

    def read(self) -> None:
        self._s.read(self.keys)


class Cached:
    """Keys that are read often, for a store that keeps what it has read. Each kind of write gets one."""

    def __init__(self, s: Script) -> None:
        self._s, self._keys = s, s.words(5)

    def warm(self, times: int) -> None:
        self._s.send(*(put(key, 1) for key in self._keys))
        self._s.read(self._keys * times)

    def change(self) -> None:
        a, b, c, d, e = self._keys
        self._s.send(put(a, 2), delete(b), swap(c, 1, 2), batch(put(d, 2), delete(e)))
        self._s.read(self._keys)
