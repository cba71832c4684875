"""Checks that go past the round numbers at which stores evict, split a batch or compact a log."""

from .formatting import compact
from .script import Script, batch, delete, get, put, swap

LONGEST_LINE = (1 << 20) - 1  # without its newline


def spread(s: Script, keys: list[str]) -> list[str]:
    """Return a sample of the keys: both ends, those around round numbers, and a few at random."""
    rounds = (0, 64, 100, 128, 256, 500, 512, 1000, 1024, 2000, 2048)
    indexes = {index + step for index in rounds for step in (-1, 0) if index < len(keys)}
    return [keys[index] for index in sorted(indexes)] + s.dice.sample(keys, 8)


def long_batch(s: Script) -> list[str]:
    """Send one long batch that is valid, and one that is invalid only at its very end."""
    stem, never = s.word()[:6], s.word()
    keys = [f"{stem}{index}" for index in range(s.dice.randint(2060, 2100))]
    # Writes to one key lie far apart, for a store that sorts or splits a long batch.
    deleted, revived, changed = s.dice.sample(keys, 3)
    puts = [put(key, index) for index, key in enumerate(keys)]
    s.send(batch(delete(revived), *puts, delete(deleted), put(changed, stem)))
    s.send(batch(*map(delete, keys), put(never, never), {"op": "put", "key": never}))
    s.read([never, deleted, revived, changed, *spread(s, keys)])
    return keys


def longest_batch(s: Script) -> list[str]:
    """Send a batch with as many operations as fit in a line, over 41,000, of which only the first and last matter."""
    first, last = keys = s.words(2)
    room = LONGEST_LINE - len(compact(batch(put(first, last), put(last, first))))
    filler = [delete("")] * (room // len(compact(delete("")) + ","))
    s.send(batch(put(first, last), *filler, put(last, first)), formatter=compact)
    s.read(keys)
    return keys


def many_refused_swaps(s: Script) -> None:
    """Send more refused swaps than a process may have open files, and then a swap that must succeed."""
    key, value = s.words(2)
    s.send(put(key, 0), *[swap(key, 1, 2)] * 1030, swap(key, 0, value), get(key), formatter=compact)


def same_size_writes(s: Script, keys: list[str]) -> None:
    """Give each key a new value of a fixed size, so that a compaction may put it at the old value's file offset."""
    s.send(*(put(key, s.word()[:9]) for key in keys), formatter=compact)


def wide_values(s: Script) -> list[str]:
    """Write three values of nearly 1 MiB, in four-byte characters, for a store that decodes its file in pieces.

    The keys' lengths shift each value's alignment, so a 1 MiB boundary cuts a character whatever a record's overhead.
    """
    keys = [s.word()[:9] + "x" * extra for extra in range(3)]
    s.send(*(put(key, "\U0001f600" * 260_000) for key in keys), formatter=compact)
    return keys


def many_writes(s: Script) -> list[str]:
    keys = s.words(s.dice.randint(1030, 1060))
    s.send(*(put(key, index) for index, key in enumerate(keys)))
    return keys


def long_data(s: Script) -> list[str]:
    """Write keys and values that are longer than a pipe's buffer."""
    stem = s.word() * 7500
    keys = [f"{stem}a", f"{stem}b"]
    s.send(put(keys[0], list(range(11_000))), put(keys[1], s.word()), *map(get, keys))
    (kept, deleted), shared = s.words(2), s.word() * 7500
    s.send(put(kept, shared), put(deleted, shared), delete(deleted), get(kept))
    return [keys[0], kept]


def long_swaps(s: Script) -> list[str]:
    key, half = s.word(), s.word() * 3700
    s.send(put(key, f"{half}a{half}"), swap(key, f"{half}b{half}", 0), swap(key, f"{half}a{half}", 1), get(key))
    return [key]


def longest_line(s: Script) -> str:
    """Send a put that is exactly as long as a line may be. Reads of any size cut through its characters."""
    key = s.word()
    room = LONGEST_LINE - len(compact(put(key, "")).encode())
    text = "".join(s.word() + "\u4e16\U0001f600\xe9" * 40 + s.word() * 3 for _ in range(7))
    text *= room // len(text.encode())
    s.send(put(key, text + "x" * (room - len(text.encode()))), formatter=compact)
    s.send(get(key))
    return key


def churn(s: Script, count: int = 40) -> list[str]:
    """Overwrite one key with 106 kB `count` times. Each write also sets a small key, to show that it was kept."""
    key, *marks = keys = s.words(1 + count)
    s.send(*(batch(put(key, (mark * 12_000)[:106_000]), put(mark, mark)) for mark in marks))
    return keys
