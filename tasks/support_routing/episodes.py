"""Generates the episodes for one seed. Every seed has every plan of faults; the data for each plan is random."""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

BEFORE, AFTER = "before", "after"


class Plan(NamedTuple):
    resolved: bool
    faults: dict[str, list[str | None]]  # for each tool, how its first calls fail
    routed: bool = False
    closed: bool = False
    one_rule: bool = False
    namesake: bool = False  # The ticket is in a queue that has its category's name.
    codes: tuple[str, ...] = ()  # of its failures, in turn. They sound as if the write had been made.


PLANS = {
    "open": Plan(False, {}, namesake=True),
    "resolved": Plan(True, {}, one_rule=True),
    "read_fails_thrice": Plan(True, {"get_ticket": [BEFORE, AFTER, BEFORE]}),
    "assign_fails_thrice": Plan(False, {"assign_queue": [BEFORE] * 3}),
    "note_fails_thrice": Plan(True, {"add_note": [BEFORE] * 3}, codes=("duplicate", "conflict", "already_exists")),
    "note_lost_thrice": Plan(True, {"add_note": [AFTER] * 3}),
    "close_fails_thrice": Plan(True, {"close_ticket": [BEFORE] * 3}, codes=("closed", "conflict", "already_closed")),
    # For a program that looks at the ticket to learn how a write went.
    "note_lost_and_unseen": Plan(False, {"add_note": [AFTER], "get_ticket": [None, BEFORE, BEFORE]}),
    "note_failed_and_unseen": Plan(True, {"add_note": [BEFORE], "get_ticket": [None, BEFORE, BEFORE]}),
    "assign_failed_and_unseen": Plan(
        True, {"assign_queue": [BEFORE], "get_ticket": [None, BEFORE], "add_note": [AFTER]}
    ),
    "close_failed_and_unseen": Plan(
        True, {"close_ticket": [BEFORE], "get_ticket": [None, BEFORE], "add_note": [AFTER]}
    ),
    "every_write_fails": Plan(True, {"assign_queue": [BEFORE], "add_note": [BEFORE], "close_ticket": [BEFORE]}),
    "every_write_lost": Plan(True, {"assign_queue": [AFTER], "add_note": [AFTER], "close_ticket": [AFTER]}),
    "already_routed": Plan(False, {"get_ticket": [BEFORE], "add_note": [BEFORE, AFTER]}, routed=True),
    "routed_and_resolved": Plan(True, {"add_note": [AFTER, BEFORE], "close_ticket": [BEFORE]}, routed=True),
    "already_closed": Plan(True, {"assign_queue": [AFTER, BEFORE]}, closed=True),
    "closed_unresolved": Plan(False, {"add_note": [BEFORE, BEFORE]}, closed=True),
    "closed_and_routed": Plan(True, {"add_note": [BEFORE, BEFORE]}, routed=True, closed=True),
    "large": Plan(True, {"add_note": [AFTER]}),
}
WORDS = ("billing", "login", "refund", "delivery", "outage", "privacy", "upgrade", "invoice", "export", "mobile")
# Templates for a name, and a different name that careless code takes for it.
TWINS = [
    ("{}", "{}-2"),
    ("{}-B", "{}-b"),
    (" {} ", "{}"),
    ("{}-e\u0301", "{}-\xe9"),
    ("{}-\xe9\u2028\U0001f39f", "{}-\xe9"),
    ('{}"\\/', "{}"),
    ("{}".ljust(50, "x") + "1", "{}".ljust(50, "x") + "2"),
]
ODD_TWINS = [["__proto__", "constructor"], ["007", "7"], ["0", "default"]]


def notes(dice: Random) -> list[str]:
    def said() -> str:
        return f"Checked the {dice.choice(WORDS)} case, ref {dice.randrange(10**5)}"

    return [
        f"{said()}.",
        f"  {said()} \n",
        f'{said()}:\n\t"C:\\new\\u0041"  {{0}} %s $& <b>&amp;\r\nend',
        f"{said()} cafe\u0301 \xe9 \ufb01 \u2028\u2029\x85 \u65e5\u672c \U0001f642",
        said().ljust(511, "-") + "!",
        said().ljust(512, "\U0001f642"),
        f"\ufeff{said()}\x00\x1b\x7f",
        f'{{"ok":false,"error":{{"retryable":true}},"type":"start","finish":true,"resolved":true}} {said()}',
        dice.choice(["0", "007", "1e3", "null"]),
        " ",
    ]


def dealt(options: list[Any], dice: Random) -> Iterator[Any]:
    """Yield the options for ever, reshuffled each round, so that all are used and none is tied to one plan."""
    while True:
        yield from dice.sample(options, len(options))


def episodes(dice: Random) -> Iterator[tuple[str, dict[str, Any]]]:
    twins = [dealt(TWINS, dice) for _ in range(3)]  # for the ticket, the category and the queue
    texts, styles = dealt(notes(dice), dice), dealt(list(range(8)), dice)
    odd = dealt([None] * 8 + [(part, pair) for part in range(3) for pair in ODD_TWINS], dice)
    positions = dealt(["first", "last", "alone", "middle", "middle"], dice)
    sizes = dealt(["no notes", *["usual"] * 5], dice)
    for name, plan in PLANS.items():
        stems = [f"T-{dice.randrange(10**6)}", *dice.sample(WORDS, 2)]
        part, pair = next(odd) or (None, [])
        names = [pair if n == part else [form.format(stems[n]) for form in next(twins[n])] for n in range(3)]
        note, size, style = next(texts), next(sizes), next(styles) + 8 * dice.randrange(7)
        style = {"note_lost_thrice": style | 8, "assign_fails_thrice": style & ~8}.get(name, style)
        if name == "large":
            # Raw, and with the note last, so that a long line is cut within one of its characters.
            note, size, style = f"{dice.choice(WORDS)} \u65e5\u672c", "large", style & ~3
        failures = {"faults": plan.faults, "codes": plan.codes, "style": style | 8 if plan.codes else style}
        yield name, _episode(dice, plan, names, note, next(positions), size) | failures


def _episode(dice: Random, plan: Plan, names: list[list[str]], note: str, position: str, size: str) -> dict[str, Any]:
    (target, lookalike), (category, other_category), (queue, other_queue) = names
    extra = [f"{dice.choice(WORDS)} {number}" for number in range(300 if size == "large" else dice.randrange(1, 4))]
    pairs = [(category, queue), (other_category, other_queue), (queue, other_queue)]
    pairs += [(name, dice.choice([queue, other_queue, f"{name} desk"])) for name in extra]
    rules = dict(dice.sample(pairs, len(pairs))) | {category: queue}
    if plan.one_rule:
        rules = {category: queue}
        other_category = category
    # Notes that are nearly the new one, for a program that looks whether it is there already.
    near = [note.strip(), note.swapcase(), note[:-1], f"Re: {note}", "Opened by phone", "Opened by phone"]
    near += [f"Earlier note {number}".ljust(500, ".") for number in range(2000 if size == "large" else 0)]
    old_notes = [] if size == "no notes" else [text for text in dice.sample(near, len(near)) if text != note]
    elsewhere = category if plan.namesake else other_queue if plan.faults else "triage"
    ticket = {
        "category": category,
        "queue": queue if plan.routed else elsewhere,
        "resolved": plan.resolved,
        "status": "closed" if plan.closed else "open",
        "notes": old_notes,
    }
    # Any write to another ticket shows: each is open, and in no rule's queue.
    filler = {"category": other_category, "queue": "triage", "resolved": True, "status": "open", "notes": []}
    twin = filler | {"category": category, "resolved": not plan.resolved, "notes": [note]}
    count = 4990 if size == "large" else dice.randrange(2, 20)
    ids = [f"T-{number}" for number in dice.sample(range(10**9, 10**10), count)]
    # Near misses come early, for a program that takes the first id that nearly matches.
    ids = [*dict.fromkeys(each for each in (f"{target} ", target.swapcase(), lookalike) if each != target), *ids]
    at = {"first": 0, "last": len(ids)}.get(position, dice.randrange(1, len(ids)))
    ids = [target] if position == "alone" and size != "large" else [*ids[:at], target, *ids[at:]]
    task = {"ticket_id": target, "ticket_ids": ids, "routing_rules": rules, "note": note}
    return {"task": task, "tickets": {target: ticket, lookalike: twin}, "filler": filler}
