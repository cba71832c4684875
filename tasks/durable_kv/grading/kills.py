"""The case `kills`: a small store, killed after every kind of write."""

from typing import Any

from .script import Script, batch, delete, get, put, swap
from .sequences import Walk


def kills(s: Script) -> None:
    """Each kind of write is in turn the last before a kill, since any later write could save it.

    A random sequence runs on through all the restarts.
    """
    only = s.word()
    s.check("first_write", "crash_recovery")
    s.send(put(only, s.word() * 7500))
    s.kill()
    s.check("first_write", "crash_recovery")
    s.send(get(only))
    s.check("last_key", "crash_recovery")
    s.send(get(only), delete(only))
    s.kill()
    s.check("last_key", "crash_recovery")
    s.send(get(only))

    # Each acts on keys a and b, which hold 1 and "b". A store may take 1 to true for no change at all.
    last_writes: dict[str, Any] = {
        "overwrite": lambda a, b: put(a, True),
        "cas": lambda a, b: swap(a, 1, s.dice.choice([True, None])),
        "batch_of_puts": lambda a, b: batch(put(a, True), put(b, None)),
        "batch_of_deletes": lambda a, b: batch(delete(a), delete(b)),
        "refused_batch": lambda a, b: batch(put(a, True), delete(b), get(a)),
    }
    # Each is the first request after a start, when a store that loads lazily has read nothing yet.
    openings = s.mixed(
        [
            lambda key: put(only, key),
            delete,
            lambda key: swap(key, key, s.word()),
            lambda key: batch(put(only, key), delete(key)),
            lambda key: batch(delete(key), get(key)),
        ]
    )
    everything, walk = [only], Walk(s)
    for count, name in enumerate(s.mixed(last_writes), 1):
        s.check("random", "crash_recovery")
        walk.read()
        walk.go(12)
        s.check(name, "crash_recovery")
        a, b, *others = keys = s.words(2 + count)
        s.send(*s.mixed([put(a, 1), put(b, "b"), *(put(key, key) for key in others)]), last_writes[name](a, b))
        s.kill()
        s.check(name, "crash_recovery")
        s.send(openings.pop()(others[0]))
        s.read(keys)
        everything += keys
    s.check("many_restarts", "persistence")
    s.read(everything)
    s.send(put(only, s.word()), put(everything[-1], s.word()), delete(everything[-2]))
    s.exit("persistence")
    s.exit("persistence")  # A start with no input at all.
    s.check("many_restarts", "persistence")
    s.read(everything)
    s.check("random", "crash_recovery")
    walk.read()

    s.check("emptied", "persistence")
    everything += [walk.anchor, *walk.keys]
    s.send(get(only), *map(delete, everything))
    s.exit("persistence")
    s.check("emptied", "persistence")
    s.read(everything)
    s.kill()
