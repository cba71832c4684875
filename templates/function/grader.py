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
    yield tests.case("below", [(low - 1, low, high), (low, low, high), (low + 1, low, high), (0, high, high)])
    yield tests.case("above", [(high + 1, low, high), (high, low, high), (high - 1, low, high), (0, low, low)])


def valid(case: Case) -> bool:
    """Whether TASK.md allows these calls. `verify` looks among such for one that the cases above lack."""
    return all(all(type(each) is int for each in call) and call[1] <= call[2] for call in tests.calls(case))
