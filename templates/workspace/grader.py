"""Lays out a workspace, runs the candidate in it, and judges the snapshots from before and after."""

import json
from collections.abc import Iterator

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Round, Rounds, Workspace, quoted


class Summing(Rounds):
    """Sets up the workspace for one case, before the candidate runs in it."""

    def before_rounds(self, case: Case, workspace: Workspace) -> None:
        workspace.write({"in/numbers.json": json.dumps(case.data, indent=2)})
        workspace.mkdir("out")


drive = Summing().drive


def cases(rng: Generator) -> Iterator[Case]:
    """Yield the hidden cases for one seed. A case is the list of numbers to sum."""
    yield Case("mixed", [7, 7, 0, -3, int(rng.integers(1 << 60, 1 << 61))])
    yield Case("empty", [])
    yield Case("long", [-(10**100)] * 12_000)


def summary(played: Round) -> None:
    """Raise ValueError if the summary is wrong. The answer comes from the case: a candidate can rewrite files."""
    expected = {"count": len(played.case.data), "total": sum(played.case.data)}
    if (got := played.after.json_object("out/summary.json")) != expected:
        raise ValueError(f"expected {quoted(expected)}\ngot      {quoted(got)}")


def inputs_intact(played: Round) -> None:
    if played.after.under("in") != played.before.under("in"):
        raise ValueError("it changed what is in the folder in")


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    """Yield the checks for one case. A check fails if its function raises ValueError."""
    (played,) = Summing.played(case, journal)
    yield played.check("summary", "summary", summary)
    # Doing nothing leaves the inputs alone too, so this is a guard: a check that earns nothing by itself.
    yield played.check("inputs_intact", "inputs_intact", inputs_intact, guard=True)


def valid(case: Case) -> bool:
    """Return whether TASK.md allows this case. `verify` searches the valid cases for one that `cases` lacks."""
    return all(type(number) is int for number in case.data)
