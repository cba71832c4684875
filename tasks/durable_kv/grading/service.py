"""The case `service`: the whole contract in one start, then all of it over an exit, then over a kill."""

from . import directed, large, samples, sequences
from .histories import Cached, Histories
from .script import Script, batch, delete, get, put, swap
from .spelling import escaped, shuffled


def service(s: Script) -> None:
    directed.plain(s)
    unswapped = directed.cas(s)
    batched = directed.good_batches(s)
    s.check("all_or_none", "transactions", guard=True, together=True)
    untouched = directed.spoiled_batches(s) + directed.invalid_requests(s)
    sequences.stages(s)
    s.check("histories", "transactions", together=True)
    histories = Histories(s)
    histories.prepare()
    histories.play()
    histories.read()
    s.check("often_read", "transactions", together=True)
    cached = Cached(s)
    cached.warm(times=17)
    cached.change()
    keys, held = directed.odd_keys(s), directed.odd_values(s)
    values = list(held.values())
    s.check("long_batch", "transactions")
    bulk = large.long_batch(s)
    s.check("long_data", "basic")
    long_keys = large.long_data(s)
    s.check("long_swaps", "compare_swap")
    long_keys += large.long_swaps(s)
    s.check("longest_line", "basic")
    long_keys.append(large.longest_line(s))
    s.exit()

    for name, kept in {"keys": keys, "values": list(held), "batches": batched}.items():
        s.check(f"{name}_after_exit", "persistence", together=True)
        s.read(kept)
    s.check("refused_after_exit", "persistence", guard=True, together=True)
    s.read(untouched + unswapped)
    s.check("cas_after_exit", "persistence", together=True)
    s.send(*map(swap, held, shuffled(values, s.dice), values[1:] + values[:1]))
    s.check("large_after_exit", "persistence")
    s.read(large.spread(s, bulk) + long_keys)

    # Bulk comes first: the compaction that it sets off would mend faults in whatever was written before it.
    s.check("large_after_kill", "crash_recovery")
    s.send(batch(*map(delete, bulk[1:-1])), *map(delete, long_keys))
    s.check("many_keys", "basic", together=True)
    singles = large.many_writes(s)
    s.read(large.spread(s, singles))
    s.check("large_after_kill", "crash_recovery", together=True)
    churned, after = large.churn(s), s.word()
    s.read(held)
    s.send(put(churned[0], after), put(after, s.word() * 1500), batch(delete(singles[0]), put(singles[1], after)))
    # An exit may have tidied the store too, so each kind of data is written again for the kill.
    s.check("keys_after_kill", "crash_recovery", together=True)
    s.send(*(put(key, s.word()) for key in keys), *map(delete, keys[::3]), spelling=escaped)
    s.check("values_after_kill", "crash_recovery", together=True)
    fresh = s.words(len(values))
    s.send(*map(put, fresh, values), spelling=escaped)
    fresh += directed.slight_changes(s, lambda key, _, new: put(key, new)) + directed.slight_changes(s, swap)
    s.check("refused_after_kill", "crash_recovery", guard=True, together=True)
    untouched = directed.spoiled_batches(s, count=4) + directed.refused_swaps(s) + _other_refusals(s)
    s.check("delete_after_kill", "crash_recovery")
    last, doomed = s.words(2)
    s.send(put(last, last), put(doomed, last), delete(doomed))
    s.kill()

    s.check("delete_after_kill", "crash_recovery")
    s.read([doomed, last])
    s.check("read_long_ago", "transactions", together=True)
    cached.warm(times=2)
    s.check("keys_after_kill", "crash_recovery", together=True)
    s.read(keys)
    s.check("values_after_kill", "crash_recovery", together=True)
    s.read([*held, *fresh])
    s.check("refused_after_kill", "crash_recovery", guard=True, together=True)
    s.read(untouched)
    s.check("large_after_kill", "crash_recovery", together=True)
    s.read([*singles, *large.spread(s, bulk), long_keys[-1], *churned, after])
    s.check("read_long_ago", "transactions", together=True)
    cached.change()
    s.exit()


def _other_refusals(s: Script) -> list[str]:
    held, empty, absent = keys = s.words(3)
    s.send(put(held, held), put(empty, None), swap(held, absent, absent), swap(absent, None, absent))
    s.send(*(bad for kind in samples.invalid_requests(s, *keys).values() for bad in s.dice.sample(kind, 5)))
    s.send(put(s.word(), held), get(held))
    return keys
