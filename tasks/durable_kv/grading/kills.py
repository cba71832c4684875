"""The case `kills`: a small store, killed after every kind of write, with exits and idle starts in between."""

from collections.abc import Callable
from typing import Any

from .histories import Histories
from .script import Script, batch, delete, get, put, swap
from .sequences import Walk

# Each acts on two keys, of which the first holds 1. A store may take 1 to true for no change at all.
LAST_WRITES: dict[str, Callable[[str, str], Any]] = {
    "overwrite": lambda a, b: put(a, True),
    "cas": lambda a, b: swap(a, 1, True),
    "batch_of_puts": lambda a, b: batch(put(a, True), put(b, None)),
    "batch_of_deletes": lambda a, b: batch(delete(a), delete(b)),
}
# Each is the first request after a start, when a store that loads lazily has read nothing yet.
OPENINGS: list[Callable[[str, str], Any]] = [
    lambda old, new: put(new, old),
    lambda old, new: delete(old),
    lambda old, new: swap(old, old, new),
    lambda old, new: batch(put(new, old), delete(old)),
]


class _Openings:
    def __init__(self, s: Script) -> None:
        self._s, self.keys = s, s.words(2 * len(OPENINGS))
        self._left = list(zip(s.mixed(OPENINGS), self.keys[::2], self.keys[1::2], strict=True))

    def prepare(self) -> None:
        self._s.check("first_request", "crash_recovery")
        self._s.send(*(put(old, old) for _, old, _ in self._left))

    def next(self) -> None:
        if self._left:
            opening, old, new = self._left.pop()
            self._s.check("first_request", "crash_recovery")
            self._s.send(opening(old, new))
            self._s.read([old, new, *(key for _, key, _ in self._left)])


def kills(s: Script) -> None:
    first, histories, walk, openings = s.word(), Histories(s), Walk(s), _Openings(s)
    s.check("first_write", "crash_recovery")
    s.send(put(first, s.word() * 7500))
    s.kill()
    s.check("first_write", "crash_recovery")
    s.send(get(first))

    s.check("histories", "crash_recovery", together=True)
    histories.prepare()
    openings.prepare()
    kept = _only_a_swap(s, openings) + openings.keys
    s.check("histories", "crash_recovery", together=True)
    histories.play()

    kept += _each_kind_of_write(s, walk, openings)
    kept += _only_refusals(s, kept[-1])
    s.exit("persistence")  # No input at all, and just after a kill.

    s.check("histories", "crash_recovery", together=True)
    histories.read()
    s.check("random", "crash_recovery", together=True)
    walk.read()
    s.check("many_restarts", "crash_recovery", together=True)
    s.read([first, *kept])
    _emptying(s, [first, *kept, *histories.keys, *walk.keys, walk.anchor])


def _only_a_swap(s: Script, openings: _Openings) -> list[str]:
    """Run a start, between two exits, that adds no key and removes none."""
    key, value = s.words(2)
    s.check("only_a_swap", "persistence")
    s.send(put(key, key))
    s.exit("persistence")
    s.check("only_a_swap", "persistence")
    s.send(swap(key, key, value))
    s.exit("persistence")
    openings.next()
    s.check("only_a_swap", "persistence")
    s.send(get(key))
    return [key]


def _each_kind_of_write(s: Script, walk: Walk, openings: _Openings) -> list[str]:
    """Make each kind of write in turn the last before a kill, since any later write could flush it."""
    written = []
    for count, name in enumerate(s.mixed(LAST_WRITES)):
        s.check("random", "crash_recovery", together=True)
        walk.read()
        walk.go(12)
        s.check(name, "crash_recovery")
        a, b, *others = keys = s.words(3 + count)
        s.send(*s.mixed([put(a, 1), *(put(key, key) for key in (b, *others))]), LAST_WRITES[name](a, b))
        s.kill()
        openings.next()
        s.check(name, "crash_recovery")
        s.read(keys)
        written += keys
    return written


def _only_refusals(s: Script, held: str) -> list[str]:
    """End a start that changes nothing."""
    absent = s.word()
    s.check("many_restarts", "crash_recovery")
    s.send(swap(absent, None, 1), batch(put(absent, 1), delete(held), get(held)))
    s.kill()
    return [absent]


def _emptying(s: Script, keys: list[str]) -> None:
    """The store loses its last key before an exit, and again before a kill."""
    last = s.word()
    s.check("emptied_by_exit", "persistence", guard=True, together=True)
    s.send(put(keys[0], last), batch(*map(delete, keys[1:])), get(keys[0]), delete(keys[0]))
    s.exit("persistence")
    s.check("emptied_by_exit", "persistence", guard=True, together=True)
    s.read(keys[:30])
    s.check("emptied_by_kill", "crash_recovery", guard=True)
    s.send(put(last, last), get(last), delete(last))
    s.kill()
    s.check("emptied_by_kill", "crash_recovery", guard=True)
    s.send(get(last))
    s.kill()
