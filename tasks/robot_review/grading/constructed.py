"""Constructs recordings with ties, extremes and other features that simulated flights lack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.random import Generator

from .flights import sensor
from .review import Asking, Question, Recording, Sensor


def _recording(rng: Generator, frames: Sequence[int], heights: Sequence[float] = ()) -> Recording:
    """Return a random recording whose time steps are of both signs, and in no order."""
    count = len(frames)
    positions, velocities = rng.uniform(-5, 5, (2, count, 3))
    positions[: len(heights), 2] = heights
    steps = rng.choice(np.arange(-40, 40), count, replace=False)
    return Recording(
        np.array(frames), steps, rng.uniform(0.01, 0.05), positions, velocities, rng.uniform(-9, 9, (3, 3))
    )


def _peaks(rng: Generator) -> Iterator[tuple[Recording, Sequence[int]]]:
    top = rng.uniform(5, 9)
    # The lowest of three tied frames: in each place of the request, and neither the earliest nor the first as text.
    for order in permutations(range(3)):
        tied = _recording(rng, [9, 10, 100, 3], [top, top, top, top - 1])
        yield replace(tied, steps=np.array([*rng.permutation(3), 5])), [*order, 3]
    yield replace(_recording(rng, [4, 7, 8], [top] * 3), steps=np.array([2, 1, 3])), [2, 0, 1]
    yield _recording(rng, [5, -2, -7, 0], [top] * 4), [0, 1, 2, 3]
    yield _recording(rng, [0, 3, 6], [top, top, top]), [0, 1, 2]
    for gap in (1e-4, 3e-7, 1e-10, 2e-13):
        near = _recording(rng, [2, 5, 8], [top, top + gap, top])
        yield from ((near, order) for order in ([0, 1, 2], [1, 0, 2]))
    yield _recording(rng, [1, 2, 3], [-30, -top, -20]), [0, 1, 2]
    yield _recording(rng, [1, 2, 3], [-3, 0, -2]), [0, 1, 2]
    yield _recording(rng, [0, 1, 2], [top, 1, 2]), [1, 2, 0]
    yield _recording(rng, [1, 2, 3, 4, 5], [3, 1, 2, top, 0]), range(5)
    yield _recording(rng, [1, 2, 3], [top, top, top - 1]), [2, 1]


def _errors(rng: Generator) -> Iterator[Recording]:
    """Yield recordings on the analytic path except for one observation, and one that is on it throughout."""
    for row, axis, distance in [(0, 0, 3), (1, 1, -3), (2, 2, -3), (3, 2, 3), (4, 0, 900), (2, 1, 2e-5), (0, 0, 0)]:
        yield _on_path(_recording(rng, range(5)), row, axis, distance)
    far, fast = _recording(rng, range(5)), _recording(rng, range(5))
    yield _on_path(replace(far, analytic=far.analytic * [[1e5], [1], [1]]), 2, 0, 1e-3)
    yield _on_path(replace(fast, analytic=fast.analytic * [[1], [1e4], [1]]), 2, 0, 1e-3)


def _on_path(recording: Recording, row: int, axis: int, distance: float) -> Recording:
    steps = np.array([-9, 0, 4, 4, 11])
    times, (p0, v0, g) = steps[:, None] * recording.step_seconds, recording.analytic
    positions = p0 + v0 * times + g * times * times / 2
    positions[row, axis] += distance
    return replace(recording, steps=steps, positions=positions)


def _sizes(rng: Generator) -> Iterator[Recording]:
    for scale in (0, 1e-5, 1e-9, 3e3, 1e6):
        plain = _recording(rng, range(4))
        yield replace(plain, positions=plain.positions * scale, velocities=plain.velocities * scale)
    hours = _recording(rng, range(4))
    yield replace(hours, steps=hours.steps * 10**6 + 1, analytic=hours.analytic * [[1], [1e-6], [1e-12]])
    yield replace(_recording(rng, range(4)), step_seconds=3e-7)
    yield _recording(rng, [2**53 - 1, 2**31, -(2**31) - 1, 2**32 + 1])


def edges(rng: Generator) -> Iterator[Question]:
    asked: list[tuple[Recording, int, Sequence[int]]] = []
    asked += [(recording, seen[-1], seen) for recording, seen in _peaks(rng)]
    asked += [(recording, query, rng.permutation(5).tolist()) for recording in _errors(rng) for query in (0, 2)]
    asked += [(recording, 1, [3, 1, 0]) for recording in _sizes(rng)]
    asked += [
        (_recording(rng, [7]), 0, [0]),
        (_recording(rng, [3, 0, 1]), 1, [0, 1, 2]),
        (_recording(rng, [100, 0, 9, 20, -3, -10, 1000, 50]), 7, [7]),
        (_recording(rng, [0, 1]), 1, [1]),
        (_recording(rng, [2**53 - 1, 2**31 + 5, -(2**31), 5, 2**32 + 1, 7]), 5, [5]),
    ]
    shift = int(rng.integers(1000))
    for number in rng.permutation(len(asked)).tolist():
        recording, query, seen = asked[number]
        # Once as it is, since a zero or a boundary does not survive a conversion.
        for through in (Sensor(), sensor(rng, shift + number)):
            yield Asking(recording, query, np.array(seen), through, int(rng.integers(128))).question()
    # Requests in a row that differ in one thing, for a program that remembers too much.
    plain, rows = _recording(rng, range(-2, 4)), np.arange(6)
    first = Asking(plain, 0, rows)
    for change in (first, replace(first, query=1), replace(first, seen=rows[:3]), first, first):
        yield change.question()
    for last in (20, 30):
        yield Asking(replace(plain, frames=np.array([*plain.frames[:5], last])), 0, rows[:5]).question()
    yield replace(first, recording=replace(plain, analytic=plain.analytic + 1)).question()
    yield replace(first, recording=replace(plain, step_seconds=0.5)).question()
    yield replace(first, recording=replace(plain, given_digest=plain.digest().upper())).question()
    named = replace(plain, given_digest=plain.digest())
    for other in (
        replace(named, positions=-plain.positions),
        replace(named, velocities=plain.velocities * 2),
        replace(named, steps=plain.steps + 3),
    ):
        yield from (first.question(), replace(first, recording=other).question())
    for lone in ((3.5, 0, 0), (0, -3.5, 0), (0, 0, 3.5), (2, -2, 0)):
        yield replace(first, sensor=Sensor(origin_m=lone)).question()
    yield replace(first, sensor=Sensor(signs=(1, 1, -1))).question()
    yield replace(first, sensor=Sensor(origin_tick=-0.5)).question()
