"""Makes the mutants of a reference and grades them, to find those that survive. This runs in a worker.

A mutant is graded only as far as its first failure, and the task's own time limit is never waited for.
"""

import time
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from gradeproof.code.mutators import Mutation, mutants_of
from gradeproof.formats.oracle import Refuted, Screen, Screened
from gradeproof.model.findings import MutantResult, Witness
from gradeproof.model.mutant_names import line_of
from gradeproof.model.task import Candidate
from gradeproof.model.validity import Inference
from gradeproof.util.errors import MachineBusyError


@dataclass
class Mutant:
    """One mutant, and what the screening and the witness search have learnt about it."""

    order: int
    result: MutantResult
    candidate: Candidate | None = None  # kept if it survived, or if the grader failed on it
    mutation: Mutation | None = None  # kept with the candidate
    refuted: Refuted | None = None
    inference: Inference | None = None  # of the witness, if the task does not say whether it is valid
    known: int = 0  # how many of the witnesses against other mutants it has been tried on
    # In a guided search: 0 if no input reached the change, 1 if its value never differed, 2 if it may have.
    closeness: int | None = None
    doubt: str | None = None  # why no witness can prove anything for this task

    @property
    def witness(self) -> Witness | None:
        return self.refuted.witness if self.refuted else None

    @property
    def raised(self) -> bool:
        """Whether, on the witness, it raises an exception and gives no answer."""
        return bool(self.refuted and self.refuted.raised)

    def update(self, **fields: Any) -> None:
        self.result = self.result.model_copy(update=fields)


def _screened(screen: Screen, mutant: Candidate) -> Screened:
    try:
        return screen.screen(mutant)
    except MachineBusyError:
        return Screened("no score")


def screen_mutants(screen: Screen, share: int, shares: int, deadline: float) -> tuple[list[Mutant], bool]:
    """Grade one of `shares` shares of the mutants. Those that the deadline cuts off are marked untried.

    Also return whether all were made: past the deadline, no more are made than could have been tried.
    """
    unmade = (mutation for source in screen.sources for mutation in mutants_of(source))
    mutations = list(islice(unmade, screen.most_mutants + 1))
    all_made = len(mutations) <= screen.most_mutants
    while not all_made and time.time() < deadline:
        mutations += (more := list(islice(unmade, 100)))
        all_made = not more
    # If there are too many, those that are tried are spread over the whole reference.
    chosen = set(Random(0).sample(range(len(mutations)), min(len(mutations), screen.most_mutants)))
    mutants = []
    # The mutants of one line are often wrong on one input, which only a search of them together can find.
    lines = {line: number for number, line in enumerate(dict.fromkeys(line_of(made.diff) for made in mutations))}
    for order, mutation in enumerate(mutations):
        if lines[line_of(mutation.diff)] % shares != share:
            continue
        candidate = None
        if order in chosen and time.time() < deadline:
            candidate = screen.mutant(mutation.name, mutation.source.path, mutation.text)
        outcome, failed = _screened(screen, candidate) if candidate else Screened("untried")
        result = MutantResult(
            name=mutation.name, operator=mutation.operator, diff=mutation.diff, outcome=outcome, caught_by=failed
        )
        is_kept = outcome in ("survived", "no score")
        mutants.append(Mutant(order, result, candidate, mutation) if is_kept else Mutant(order, result))
    return mutants, all_made
