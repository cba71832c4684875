"""Ballistic flights, simulated in float32, and the many ways in which a sensor records them."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np
from numpy.random import Generator

from .review import Asking, Numbers, Question, Recording, Sensor

SCENES = {
    "earth": (0, 0, -9.81),
    "moon": (0, 0, -1.62),
    "mars": (0, 0, -3.71),
    "slope": (2.4, -1.1, -9.4),
    "orbit": (0, 0, 0),
}
INTEGRATORS = {"euler": 0.0, "semi-implicit": 1.0, "midpoint": 0.5}  # how much of a step's new velocity moves it
AXES = list(permutations(range(3)))
SIGNS = list(product((1, -1), repeat=3))
UNITS = [1, 0.001, 0.01, 0.3048, 0.0254, 1000, 1e-6 / 3]
LONGEST_LINE = 1 << 20
GAPS = ["none", "first", "last", "peak", "scattered", "run", "most"]


def flight(rng: Generator, number: int, count: int) -> Recording:
    scene, integrator = list(SCENES)[number % 5], list(INTEGRATORS)[number % 3]
    start = [rng.uniform(-20, 20, 3), rng.uniform(-6, 6, 3) + np.array([0, 0, 7]), np.array(SCENES[scene])]
    analytic = np.array(start, np.float32)
    substeps = int(rng.integers(1, 4))
    step_seconds = float(rng.uniform(1.2, 4)) / count / substeps / 2
    # Frames are evenly spaced, or jitter.
    steps = np.cumsum(rng.integers(1, 4, count) if number % 2 else np.full(count, 2)) * substeps
    steps -= steps[0]
    dt, pull = np.float32(step_seconds), np.tile(analytic[2], (steps[-1], 1))
    velocities = np.cumsum(np.vstack([analytic[1], pull * dt]), axis=0, dtype=np.float32)
    moves = (velocities[:-1] + np.float32(INTEGRATORS[integrator]) * pull * dt) * dt
    positions = np.cumsum(np.vstack([analytic[0], moves]), axis=0, dtype=np.float32)
    frames = int(rng.choice([0, 1, 95, -8, 995])) + np.arange(count) * int(rng.choice([1, 1, 2, 5]))
    label = f"{scene}, {integrator}, {substeps} sub-steps"
    return Recording(frames, steps, step_seconds, positions[steps], velocities[steps], analytic.astype(float), label)


def sensor(rng: Generator, number: int) -> Sensor:
    """Return a sensor. Consecutive numbers go through every order of axes, set of signs, unit and clock."""
    clocks = [
        (0, 1),
        (int(rng.integers(10**6)), 1000),
        (1_700_000_000_000_000 + number, 997),
        (-12.25, 1 / 64),
        (500, 1),
    ]
    origin = (0, 0, 0) if number % 11 == 0 else tuple(rng.uniform(-50, 50, 3).tolist())
    return Sensor(AXES[number % 6], SIGNS[number % 8], UNITS[number % 7], origin, *clocks[number // 2 % 5])


def _seen(rng: Generator, recording: Recording, gap: str) -> Numbers:
    rows, peak = np.arange(len(recording.frames)), recording.positions[:, 2].argmax()
    absent: dict[str, Numbers] = {
        "none": rows[:0],
        "first": rows[:2],
        "last": rows[-2:],
        "peak": rows[[peak]],
        "scattered": rng.choice(rows, len(rows) // 3, replace=False),
        "run": rows[3:-3],
        "most": rng.choice(rows, len(rows) - 2, replace=False),
    }
    return np.setdiff1d(rows, absent[gap])


def varied(rng: Generator) -> Iterator[Question]:
    shift = int(rng.integers(1000))
    for number in rng.permutation(21).tolist():
        recording = flight(rng, number, int(rng.integers(12, 40)))
        # The same original twice, so under one digest, with all else changed.
        for turn in (number, number + 23):
            seen = _seen(rng, recording, GAPS[turn % 7])
            order = [seen, seen[::-1], rng.permutation(seen), rng.permutation(seen)][turn % 4]
            style = int(rng.integers(128))
            yield Asking(recording, int(rng.choice(seen)), order, sensor(rng, shift + turn), style).question()


def volume(rng: Generator) -> Iterator[Question]:
    """Yield many short recordings, and the longest one, whose peak is at its end."""
    long = flight(rng, 4, 2000)
    long.positions[-1, 2] += 100
    seen = np.setdiff1d(np.arange(2000), [1500, 1998])
    for number in range(140):
        if number == 70:
            line, report = Asking(long, 1997, seen, sensor(rng, number), 4).question()
            yield " " * (LONGEST_LINE - 1 - len(line.encode())) + line, report
            yield Asking(long, 5, np.array([5, 900]), sensor(rng, number)).question()
        yield Asking(flight(rng, number, 3), number % 2, np.arange(2), sensor(rng, number), number % 128).question()
