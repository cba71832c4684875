"""The contract sentence by sentence, within one start. Each check has keys of its own, so failures stay apart."""

from collections.abc import Callable
from typing import Any

from . import samples
from .formatting import compact, escaped, shuffled, unusual
from .script import Script, batch, delete, get, put, swap


def _extras(s: Script, request: dict[str, Any]) -> dict[str, Any]:
    """Return the request with extra fields: those of other requests, and names that other stores give a meaning."""
    borrowed = {"key": 7, "value": s.word(), "expected": s.word(), "operations": [get(7)]}
    return {**borrowed, "ttl": 0, "id": s.word(), "ok": False, "default": 1, s.word(): None, **request}


def _refuse_then_swap(s: Script, key: str, held: Any, other: Any) -> None:
    s.send(swap(key, other, s.word()), swap(key, held, other))


def spelled(s: Script) -> list[str]:
    """Send each kind of write with unusual spacing and escapes, which a store that logs lines has to read twice."""
    a, b, c, d = keys = s.words(4)
    s.send(put(b, b), put(c, c), formatter=compact)
    s.send(put(a, a), delete(b), swap(c, c, a), batch(put(d, a)), formatter=unusual)
    return keys


def plain(s: Script) -> None:
    s.check("put_get", "basic")
    keys, number = s.words(4), s.dice.randrange(1000)
    s.send(*map(put, keys, [s.word(), number, [s.word(), number], {s.word(): s.word()}]))
    s.read(keys * 2)

    s.check("overwrite", "basic")
    key, short = s.word(), s.word()
    s.send(get(key))
    for value in (short, short * 9, short, {"a": 1, "b": {"c": 2}}, {"b": {"d": 3}}, [1, 2], [3], 1, True, 0, False):
        s.send(put(key, value), get(key))
    for value in ("ee", "\xe9\xe9", "ee", "\u4e16", "abc", "\u4e16"):  # as many characters, then as many bytes
        s.send(put(key, value), get(key))
    s.read(slight_changes(s, lambda key, _, new: put(key, new)))

    s.check("delete", "basic")
    key, other = s.words(2)
    s.send(put(key, short), put(other, short), get(key), delete(key), get(key), get(other), delete(key), get(key))
    s.send(put(key, other), put(key, key), get(key), delete(key), get(key))
    nothings: list[Any] = [None, False, 0, "", [], {}]
    for nothing in nothings:
        s.send(put(key, nothing), delete(key), get(key))

    s.check("absent", "basic", guard=True)
    key = s.word()
    s.send(get(key), get(key), delete(key), get(key))

    s.check("extra_fields", "basic")
    key = s.word()
    s.send(*(_extras(s, request) for request in (get(key), put(key, short), get(key), delete(key), get(key))))
    s.send({**put(key, short), "operations": [delete(key)]}, get(key))

    s.check("spelling", "basic")
    for writer, reader in ((compact, escaped), (escaped, unusual), (unusual, compact)):
        key = s.word() + "\xe9/\U0001f600"
        s.send(put(key, [samples.AWKWARD, s.dice.random(), {key: 1e22}]), formatter=writer)
        s.send(get(key), formatter=reader)

    s.check("pipelined", "basic", together=True)
    key = s.word()
    for word in s.words(20):
        s.send(put(key, word), get(key), delete(key), get(key))


def slight_changes(s: Script, write: Callable[[str, Any, Any], Any]) -> list[str]:
    """Send writes that a store may mistake for no change. `write` takes the key, the old value and the new."""
    held = {s.word(): pair for pair in samples.lookalikes(s)}
    for key, (old, new) in held.items():
        s.send(put(key, old), write(key, old, new))
    return list(held)


def odd_keys(s: Script) -> list[str]:
    s.check("keys", "basic", together=True)
    twins = samples.twin_keys(s)
    keys = [key for pair in twins for key in pair]
    s.read(["__proto__", "constructor", "toString", "length", "version", "__meta__"])
    s.send(*(put(key, s.word()) for key in keys), formatter=compact)
    for one, other in twins:
        s.send(get(one), delete(one), get(other), get(one), put(one, s.word()), delete(other), get(one))
        s.send(put(other, s.word()))
    long = samples.keys_by_length(s)
    s.send(*(put(key, s.word()) for key in long))
    s.read(long)
    return keys + long


def odd_values(s: Script) -> dict[str, Any]:
    s.check("values", "basic", together=True)
    held = {s.word(): value for value in samples.odd_values(s)}
    s.send(*map(put, held, held.values()), formatter=compact)
    s.read(held)
    return held


def refused_swaps(s: Script) -> list[str]:
    held = {s.word(): pair for pair in samples.lookalikes(s)}
    for key, (one, other) in held.items():
        s.send(put(key, one), swap(key, other, s.word()))
    return list(held)


def cas(s: Script) -> list[str]:
    """Test compare-and-swap, and return the keys whose swaps were refused."""
    s.check("cas", "compare_swap")
    key, (first, second, third) = s.word(), s.words(3)
    s.send(put(key, first), get(key), swap(key, first, second), get(key), swap(key, second, second), get(key))
    s.send(_extras(s, swap(key, second, third)), get(key))

    s.check("cas_mismatch", "compare_swap")
    key = s.word()
    s.send(put(key, first), put(key, second), swap(key, first, third), get(key), swap(key, third, second), get(key))
    s.send(*[swap(key, second, third)] * 2, swap(key, second, first), get(key), formatter=compact)

    s.check("cas_absent", "compare_swap", guard=True)
    never, gone = s.words(2)
    s.send(put(gone, first), delete(gone), get(never))
    nothings: list[Any] = [None, first, False, 0, "", [], {}]
    s.send(*(swap(key, nothing, second) for key in (never, gone) for nothing in nothings), get(never), get(gone))

    s.check("cas_matches", "compare_swap", together=True)
    key, values = s.word(), samples.odd_values(s)
    for value in values:
        s.send(put(key, value), formatter=escaped)
        s.send(swap(key, shuffled(value, s.dice), first), formatter=s.dice.choice([compact, unusual]))
    for value in (1.5e-7, 0.1, samples.AWKWARD):
        s.send(put(key, [value]), formatter=compact)
        s.send(swap(key, [value], first), formatter=unusual)
    s.send(get(key))

    for name, pairs in samples.near_misses(s).items():
        s.check(f"cas_{name}", "compare_swap", together=True)
        key = s.word()
        for index, pair in enumerate(s.mixed(pairs)):
            for one, other in (pair, samples.buried(pair, ("aaooa", "ooaao")[index % 2])):
                s.send(put(key, one))
                _refuse_then_swap(s, key, one, other)
                s.send(swap(key, one, first))
            s.send(get(key))

    s.check("cas_lookalikes", "compare_swap", together=True)
    refused = refused_swaps(s)
    s.read(refused)

    s.check("cas_keys", "compare_swap", together=True)
    for one, other in samples.twin_keys(s):
        s.send(put(one, first), delete(other), swap(other, first, third), put(other, first))
        s.send(swap(one, first, second), swap(other, first, third), get(one))
    return refused


def good_batches(s: Script) -> list[str]:
    """Test valid batches, and return the keys that they wrote."""
    s.check("batch", "transactions")
    old, gone, new, never = plain = s.words(4)
    s.send(put(old, s.word()), put(gone, s.word()))
    s.read(plain)
    s.send(batch(put(new, s.word()), delete(never), delete(gone), put(old, s.word())))
    s.read(plain)
    s.send(batch(), get(old), batch(delete(old)), get(old), batch(put(old, s.word())), get(old))

    s.check("batch_order", "transactions")
    a, b, c, d, e = ordered = s.words(5)
    first, second = sorted(s.words(2))
    s.send(put(b, first), put(e, first))
    s.send(batch(put(a, first), delete(a), delete(b), put(b, second), put(c, first), put(c, second), put(c, first)))
    s.send(batch(put(d, first), put(d, second), delete(e), put(e, second), delete(e)))
    s.read(ordered)
    s.read(slight_changes(s, lambda key, _, new: batch(put(key, new))))

    s.check("batch_extra_fields", "transactions")
    key, other = s.words(2)
    s.send(_extras(s, batch(*(_extras(s, each) for each in (put(key, first), put(other, first), delete(other))))))
    s.send({**batch(), "key": key, "value": second}, get(key), get(other))

    s.check("batch_data", "transactions", together=True)
    twins, values = samples.twin_keys(s), samples.odd_values(s)
    holders = s.words(len(values))
    s.send(batch(*map(put, holders, values), *(put(key, s.word()) for pair in twins for key in pair)))
    s.read(holders)
    ones, others = zip(*twins, strict=True)
    s.send(batch(*map(delete, ones)))
    s.read(ones + others)
    s.send(batch(*(put(key, s.word()) for key in ones), *map(delete, others)))
    s.read(ones + others)
    return [*plain, *ordered, *s.dice.sample(holders, 10)]


def spoiled_batches(s: Script, count: int | None = None) -> list[str]:
    """Test batches with one invalid operation, and return the keys that they must have left alone."""
    held, doomed, absent, later = keys = s.words(4)
    s.send(put(held, held), put(doomed, doomed))
    for index, spoiler in enumerate(samples.spoilers(s, held)[:count]):
        good = s.mixed([put(held, s.word()), put(held, s.word()), delete(doomed), put(absent, s.word())])
        position = (4, 2, 4, 0)[index % 4]
        s.send(batch(*good, spoiler), batch(*good[:position], spoiler, *good[position + 1 :]))
        # A write that succeeds may carry along what a refused batch left pending.
        s.send(s.dice.choice([put(later, index), batch(put(later, index))]), get(held), get(doomed), get(absent))
    return keys


def invalid_requests(s: Script) -> list[str]:
    """Test invalid requests, and return the keys that they must have left alone."""
    s.check("goes_on", "validation")
    key, untouched = s.word(), []
    s.send(put(key, key), {"op": s.word()}, get(key), put(key, s.word()), get(key))

    for name in samples.invalid_requests(s, "", "", ""):
        s.check(name, "validation", guard=True, together=True)
        held, empty, _ = keys = s.words(3)
        s.send(put(held, held), put(empty, None), *s.mixed(samples.invalid_requests(s, *keys)[name]))
        s.read([*keys, "7", "1.5", "true", "True"])
        untouched += keys
    return untouched
