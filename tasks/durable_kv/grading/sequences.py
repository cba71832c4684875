"""Seeded random sequences on a few keys, for faults that need requests in some order."""

from typing import Any

from . import samples
from .formatting import shuffled
from .model import Model
from .script import Script, batch, delete, get, put, swap

# Each stage adds a kind of request, so that a half-built service still earns its part.
STAGES = (
    ("random_writes", "basic", ("put", "put", "delete")),
    ("random_swaps", "compare_swap", ("put", "delete", "cas", "cas")),
    ("random_batches", "transactions", ("put", "delete", "cas", "batch", "batch")),
    ("random_mistakes", "validation", ("put", "delete", "cas", "batch", "spoiled", "invalid")),
)


class Walk:
    def __init__(self, s: Script) -> None:
        self.s, self.model, self.keys, self.anchor = s, Model(), s.words(4), s.word()
        # Few values, so that old ones come back. No double is whole: matching those with integers is left open.
        word = s.word()
        self.values: list[Any] = [None, True, 1, 0.5, word, [word, 0], {word: [1], "k": {"a": False, "b": 2}}]
        self.invalid = list(samples.invalid_requests(s, *self.keys[:3]).values())

    def write(self) -> Any:
        return self.request(self.s.dice.choice(["put", "put", "delete"]))

    def request(self, kind: str) -> Any:
        dice = self.s.dice
        key, value = dice.choice(self.keys), dice.choice(self.values)
        if kind == "put":
            return put(key, value)
        if kind == "delete":
            return delete(key)
        if kind == "cas":
            expected = self.model.held.get(key) if dice.random() < 0.6 else dice.choice(self.values)
            return swap(key, shuffled(expected, dice), value)
        if kind == "invalid":
            return dice.choice(dice.choice(self.invalid))
        operations = [self.write() for _ in range(dice.randrange(6))]
        if kind == "spoiled":
            operations.insert(dice.randint(0, len(operations)), samples.spoilers(self.s, key)[0])
        return batch(*operations)

    def go(self, steps: int, kinds: tuple[str, ...] = STAGES[-1][2]) -> None:
        for _ in range(steps):
            self.send(self.request(self.s.dice.choice(kinds)))
            if self.s.dice.random() < 0.7:
                self.send(get(self.s.dice.choice(self.keys)))
        # It ends on a value read back, so that no walk is passed by finding nothing.
        self.send(put(self.anchor, self.s.word()))
        self.read()

    def read(self) -> None:
        self.s.read([self.anchor, *self.keys])

    def send(self, request: Any) -> None:
        self.model.answer(request, origin=(0, ""))
        self.s.send(request)


def stages(s: Script) -> None:
    for name, dimension, kinds in STAGES:
        s.check(name, dimension, together=True)
        Walk(s).go(50, kinds)
