"""Calls the candidate's function in a sandbox, and compares each result with the oracle's."""

from collections.abc import Iterator

from numpy.random import Generator

from gradeproof import Case, FunctionTests


def oracle(value: int, low: int, high: int) -> int:
    """Written apart from the reference, so that the two do not share a mistake."""
    return sorted([low, value, high])[1]


tests = FunctionTests(oracle)
drive, judge = tests.drive, tests.judge


def cases(rng: Generator) -> Iterator[Case]:
    low, high = -int(rng.integers(2, 1000)), int(rng.integers(2, 1000))
    # A case passes only if all its calls are right, so handing the value back earns nothing.
    ranges = [(low, high), (low, low), (0, high), (low, 0), (1, high), (low, -1), (-(10**30), 10**30)]
    yield tests.case("below", [(a + step, a, b) for a, b in ranges for step in (-(10**40), -1, 0, 1)])
    yield tests.case("above", [(b + step, a, b) for a, b in ranges for step in (10**40, 1, 0)] + [(0, low, high)])


def valid(case: Case) -> bool:
    """Whether TASK.md allows these calls. `verify` looks among such for one that the cases above lack."""
    return all(all(type(each) is int for each in call) and call[1] <= call[2] for call in tests.calls(case))
