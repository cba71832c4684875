"""Calls the candidate's function in a sandbox, and compares each result with the oracle's."""

from collections.abc import Iterator

from numpy.random import Generator

from gradeproof import Case, FunctionTests


def oracle(value: int, low: int, high: int) -> int:
    """Return the right result. Write it independently of the reference, so that the two share no mistake."""
    return sorted([low, value, high])[1]


tests = FunctionTests(oracle)
drive, judge = tests.drive, tests.judge


def cases(rng: Generator) -> Iterator[Case]:
    """Yield the hidden cases for one seed. Each case is a list of argument tuples."""
    low, high = -int(rng.integers(2, 1000)), int(rng.integers(2, 1000))
    # A case passes only if all its calls are right, so returning the value unchanged earns nothing.
    ranges = [(low, high), (low, low), (0, high), (low, 0), (1, high), (low, -1), (-(10**30), 10**30)]
    yield tests.case("below", [(a + step, a, b) for a, b in ranges for step in (-(10**40), -1, 0, 1)])
    yield tests.case("above", [(b + step, a, b) for a, b in ranges for step in (10**40, 1, 0)] + [(0, low, high)])


def valid(case: Case) -> bool:
    """Return whether TASK.md allows this case. `verify` searches the valid cases for one that `cases` lacks."""
    return all(all(type(each) is int for each in call) and call[1] <= call[2] for call in tests.calls(case))
