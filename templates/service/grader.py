"""Sends lines to the candidate in a sandbox, restarts it, and then checks the recorded replies."""

from collections.abc import Iterator
from itertools import accumulate

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Session, quoted

LARGEST = 10**18 - 1


def cases(rng: Generator) -> Iterator[Case]:
    """Yield the hidden cases for one seed. A case lists the numbers to send in each start of the candidate."""

    def numbers() -> list[int]:
        return [int(rng.integers(1, 10**17)), -int(rng.integers(1, 1000)), 0]

    yield Case("one_start", [[-5, *numbers(), *range(1000)]])
    yield Case("killed", [[*numbers(), 7], [-LARGEST], numbers()])
    yield Case("past_64_bits_and_back", [[LARGEST] * 200, [1], [], [-1, *[-LARGEST] * 200], [3]])


def drive(case: Case, session: Session) -> None:
    """Run the candidate through one case, killing it between starts. The harness records a journal."""
    for count, numbers in enumerate(case.data, 1):
        process = session.start()
        process.ask(map(str, numbers), kill=bool(numbers) and count < len(case.data))
        process.close()


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    """Yield the checks for one case, from its journal alone."""
    dimension = "recovery" if len(case.data) > 1 else "totals"
    ending = journal.starts[-1].ending
    expected = [b"%d" % total for total in accumulate(number for numbers in case.data for number in numbers)]
    got = [line.strip() for start in journal.starts for line in start.received]
    problem = None if got == expected else f"expected {quoted(expected)}\ngot      {quoted(got)}"
    yield Check.unless(problem, case, "replies", dimension)
    # An empty program exits cleanly too, so this is a guard: a check that earns nothing by itself.
    yield Check.unless(None if ending.clean else f"it {ending.summary}", case, "exits", dimension, guard=True)


def valid(case: Case) -> bool:
    """Return whether TASK.md allows this case. `verify` searches the valid cases for one that `cases` lacks."""
    numbers = [number for start in case.data for number in start]
    return bool(numbers) and all(type(n) is int and abs(n) <= LARGEST for n in numbers)
