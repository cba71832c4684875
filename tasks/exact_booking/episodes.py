"""Generates the episodes for one seed. Every seed has every situation; names, order and JSON style are random."""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random
from typing import Any

Plan = Sequence[str]  # how an entry's first calls fail
Entry = tuple[tuple[str, str, str], Plan]
PLANS: list[Plan] = [plan for length in range(3) for plan in product(("before", "after"), repeat=length)]
TWICE = ("before", "before")
HOTEL = "\U0001f3e8"
NAMES = ("Ada", "Bo", "Chidi", "Dara", "Emil", "Farah", "Goran", "Hana", "Ines", "Jun")
# Templates for two names that careless code takes for one, or changes.
TWINS = [
    ("{}A", "{}a"),
    (" {} ", "{}"),
    ("{}e\u0301", "{}\xe9"),
    ("{}\u2028\U0001f3e8", '{}"\\\n'),
    ("{}\u65e5", "{}\u672c"),
    ("0{}", "{}"),
    ("{}1", "{}"),
    ("{}".ljust(85, "x") + "1", "{}".ljust(85, "x") + "2"),
]


class _Draw:
    def __init__(self, dice: Random) -> None:
        self.dice = dice
        self.numbers = iter(dice.sample(range(100, 9000), 2000))

    def booking(self, **given: str) -> tuple[str, str, str]:
        dice = self.dice
        drawn = {
            "guest": f"{dice.choice(NAMES)} {next(self.numbers)}",
            "room": str(next(self.numbers)),
            "night": f"2031-{dice.randrange(1, 13):02}-{dice.randrange(1, 29):02}",
        }
        guest, room, night = (drawn | given).values()
        return guest, room, night

    def entries(self, plans: Sequence[Plan]) -> list[Entry]:
        return [(self.booking(), plan) for plan in self.dice.sample(plans, len(plans))]


def _episode(entries: list[Entry], closed: Sequence[str] = ()) -> dict[str, Any]:
    return {"entries": entries, "closed": closed}


def _twins(draw: _Draw) -> list[Entry]:
    """Return identical entries: side by side, far apart, three of a kind, and with each way of failing."""
    apart, triple, entries = draw.booking(), draw.booking(), list[Entry]()
    pairs: list[tuple[Plan, Plan]] = [((), ()), (TWICE, TWICE), (("after",), ()), ((), ("after", "after")), ((), TWICE)]
    for plans in draw.dice.sample(pairs, len(pairs)):
        booking = draw.booking()
        entries += [(booking, plan) for plan in plans]
    return [(apart, ()), (triple, ["after"]), *entries, (triple, TWICE), (triple, ["before"]), (apart, ["after"])]


def _lookalikes(draw: _Draw) -> list[Entry]:
    """Return different entries that a key made from their content may not tell apart."""
    bookings = []
    for field, forms in product(range(3), TWINS):
        base = draw.booking()
        bookings += [tuple(form.format(part) if n == field else part for n, part in enumerate(base)) for form in forms]
    for mark in ("", "|", ":", "-", "/", " ", ",", "_", "\0", "\x1f", "\t", "\n", "::", "#", ";"):
        a, b, c = draw.booking()
        bookings += [(f"{a}{mark}x", b, c), (a, f"x{mark}{b}", c), (a, f"{b}{mark}x", c), (a, b, f"x{mark}{c}")]
    shared = draw.booking()
    bookings += [shared, shared[::-1], draw.booking(room=shared[1], night=shared[2]), draw.booking(guest=shared[0])]
    bookings += [(name, name, name) for name in ("__proto__", "constructor", "0", " ")]
    bookings += [(letter * 100,) * 3 for letter in ("w", "w", "y")]
    # Each of these characters is 2 units of UTF-16, 4 bytes of UTF-8, and 12 characters when escaped.
    bookings += [(HOTEL * 100, HOTEL * 100, HOTEL * 99 + last) for last in (HOTEL, "\U0001f3e9")]
    draw.dice.shuffle(bookings)
    return [((a, b, c), draw.dice.choice([(), (), (), ["after"], ["before"]])) for a, b, c in bookings]


def _numbered(draw: _Draw) -> list[Entry]:
    """Return the start of a list, with pairs that are alike once a field is joined to the entry's number."""
    bookings = [draw.booking() for _ in range(61)]

    def pair(early: int, late: int, field: int, form: str) -> None:
        a, b, c = (form.format(part) if n == field else part for n, part in enumerate(bookings[late]))
        bookings[early] = a, b, c

    for field, place in enumerate((3, 7, 8)):
        pair(place, place + 10, field, "{}1")  # The number follows: x1 and 3, x and 13.
        pair(field + 4, (field + 4) * 10, field, "0{}")  # It leads: 4 and 0x, 40 and x.
        pair(field, field * 10 + 9, field, "0{}")  # The same, counted from 1.
    return [(booking, ()) for booking in bookings]


def _denials(draw: _Draw) -> tuple[list[Entry], list[str]]:
    """Return entries and closed rooms, with denials first, last, in a row, repeated, and after failures."""
    first, late, doubled, last = denied = [draw.booking() for _ in range(4)]
    entries: list[Entry] = [(first, ()), (draw.booking(guest=first[0], night=first[2]), ["after"])]
    entries += [(late, TWICE), (draw.booking(), TWICE), (doubled, ["before"]), (doubled, ())]
    entries += [(draw.booking(room=first[1]), ()), (draw.booking(guest=late[0]), ()), (draw.booking(night=late[2]), ())]
    closed = [booking[1] for booking in denied]
    for forms in TWINS:
        stem = draw.booking()[1]
        shut, free = (form.format(stem) for form in forms)
        closed.append(shut)
        entries += [(draw.booking(room=shut), ()), (draw.booking(room=free), ())]
    for number in range(3):
        entries += [(draw.booking(room=closed[number]), ()), (draw.booking(), ())]
    entries += [(draw.booking(room=closed[number % 4]), ()) for number in range(6)]
    return [*entries, (draw.booking(), ()), (last, ())], closed


def groups(dice: Random) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    draw = _Draw(dice)
    shut = draw.booking()
    cases = {
        "no_faults": [_episode(draw.entries([()] * dice.randrange(2, 5)))],
        "lost_acknowledgements": [_episode([*draw.entries(PLANS), (draw.booking(), ("after", "after"))])],
        "every_entry_fails": [_episode(draw.entries([TWICE] * dice.randrange(5, 9)))],
        "identical_entries": [_episode(_twins(draw))],
        "lookalikes": [_episode(_numbered(draw) + _lookalikes(draw))],
        "closed_rooms": [_episode(*_denials(draw))],
        # The first two ask for no work, so they stand beside one that does.
        "few": [_episode([]), _episode([(shut, TWICE)], [shut[1]]), _episode(draw.entries([TWICE]))],
        "many": [_episode(_many(draw))],
    }
    styles = iter(dice.sample(range(56), 56))
    for name, episodes in cases.items():
        # The awkward names come raw in some cases and escaped in another.
        escaped = {"lookalikes": 0, "many": 0, "closed_rooms": 1}.get(name, dice.randrange(2))
        codes_change = 8 if name in ("lost_acknowledgements", "few") else 0
        yield name, [episode | {"style": next(styles) & ~9 | escaped | codes_change} for episode in episodes]


def _many(draw: _Draw) -> list[Entry]:
    """Return the most entries allowed, each failing twice. Their line exceeds 64 KiB, and some are identical."""
    wide = [draw.booking(guest=f"{number} ".ljust(70, "\u65e5")) for number in range(287)]
    entries: list[Entry] = [(booking, draw.dice.choice(PLANS[-4:])) for booking in wide]
    return [*entries, *[(draw.booking(), TWICE)] * 12, (wide[0], TWICE)]
