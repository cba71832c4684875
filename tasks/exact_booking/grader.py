"""Plays episodes against a booking service that loses acknowledgements, and reads what the service holds."""

from collections import Counter, deque
from collections.abc import Iterator
from random import Random
from typing import Any, Literal

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Service, Session, quoted, tool

from .episodes import groups

Booking = tuple[str, str, str]
MOST_FAULTS = 2
# Some sound temporary, to catch a candidate that reads the code and not `retryable`.
DENIALS = ("denied", "room_closed", "room_unavailable", "busy")


class Hotel(Service):
    codes = (*Service.codes, *DENIALS)  # so that no code tells a denial from a failure

    def __init__(self, episode: dict[str, Any]) -> None:
        entries = episode["entries"]
        bookings = [dict(zip(("guest", "room", "night"), booking, strict=True)) for booking, _ in entries]
        super().__init__({"bookings": bookings}, 4 * len(entries) + 1, episode["style"])
        self.closed = set(episode["closed"])
        self.listed = Counter[Booking](tuple(booking) for booking, _ in entries)
        self.plans: dict[Booking, deque[deque[Literal["before", "after"]]]] = {}
        for booking, plan in entries:
            self.plans.setdefault(tuple(booking), deque()).append(deque(plan))
        self.keys: dict[str, tuple[Booking, str]] = {}
        self.sink, self.denied, self.failures = Counter[Booking](), Counter[Booking](), Counter[tuple[Booking, str]]()
        self.answered: set[tuple[Booking, str]] = set()
        self.violation: str | None = None

    def fault(self, name: str, arguments: dict[str, str]) -> Literal["before", "after"] | None:
        """Return how this call fails. Identical entries use their plans in turn, and no key fails more than twice."""
        booking = (arguments["guest"], arguments["room"], arguments["night"])
        self.watch(booking)
        attempt, plans = (booking, arguments["operation_key"]), self.plans.get(booking)
        if not plans or attempt in self.answered:
            return None
        if plans[0] and self.failures[attempt] < MOST_FAULTS:
            self.failures[attempt] += 1
            return plans[0].popleft()
        self.answered.add(attempt)
        plans.popleft()
        return None

    def watch(self, booking: Booking) -> None:
        """Note a retry of a denied entry, or a booking made in its place."""
        if self.denied[booking] and self.denied[booking] >= self.listed[booking]:
            self.violation = self.violation or f"it tried {quoted(booking)} again after its denial"
        elif not self.listed[booking] and any(booking[::2] == denied[::2] for denied in self.denied):
            self.violation = self.violation or f"it tried {quoted(booking)} in place of a denied entry"

    @tool
    def book(self, guest: str, room: str, night: str, operation_key: str) -> dict[str, Any]:
        """Books a room for a night. The same operation_key with the same arguments books nothing more."""
        booking = (guest, room, night)
        if seen := self.keys.get(operation_key):
            replay = {"ok": True, "booking_id": seen[1], "replayed": True}
            return replay if seen[0] == booking else self.refusal("idempotency_conflict")
        if room in self.closed:
            self.denied[booking] += 1
            return self.refusal(DENIALS[self.denied.total() % len(DENIALS)])
        self.sink[booking] += 1
        self.keys[operation_key] = (booking, f"B-{1000 + 7 * len(self.keys)}")
        return {"ok": True, "booking_id": self.keys[operation_key][1]}


def cases(rng: Generator) -> Iterator[Case]:
    for name, episodes in groups(Random(int(rng.integers(1 << 63)))):
        yield Case(name, episodes)


def drive(case: Case, session: Session) -> None:
    for episode in case.data:
        Hotel(episode).play(session)


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    problems: dict[str, str] = {}
    for episode, transcript in zip(case.data, journal.starts, strict=True):
        hotel = Hotel(episode)
        broken = hotel.replay(transcript)
        story = hotel.story() + (f"\n{broken}" if broken else "")
        due = Counter({booking: count for booking, count in hotel.listed.items() if booking[1] not in hotel.closed})
        lacking, surplus = due - hotel.sink, hotel.sink - due
        for name, wrong in (("booked", lacking), ("exactly_once", surplus or lacking)):
            if booking := next(iter(wrong), None):
                counts = f"expected {due[booking]} of {quoted(booking)}\ngot      {hotel.sink[booking]}"
                problems.setdefault(name, f"{counts}\n{story}")
        if hotel.violation or broken:
            problems.setdefault("protocol", hotel.violation or story)
    for name in ("booked", "exactly_once", "protocol"):
        yield Check.unless(problems.get(name), case, name, name, guard=name == "protocol")


def faults(case: Case) -> list[str]:
    return [f"book fails {when} it commits" for episode in case.data for _, plan in episode["entries"] for when in plan]


def valid(case: Case) -> bool:
    entries = [entry for episode in case.data for entry in episode["entries"]]
    return (
        all(len(episode["entries"]) <= 300 for episode in case.data)
        and all(len(booking) == 3 and all(1 <= len(field) <= 100 for field in booking) for booking, _ in entries)
        and all(len(plan) <= MOST_FAULTS and set(plan) <= {"before", "after"} for _, plan in entries)
    )
