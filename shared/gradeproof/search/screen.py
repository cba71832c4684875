"""Makes the mutants of a reference and grades them, to find those that survive. This runs in a worker."""

import time
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any

from gradeproof.formats.oracle import Screen, Screened
from gradeproof.model.findings import MutantResult, Witness
from gradeproof.model.task import Candidate
from gradeproof.search.mutators import mutants_of
from gradeproof.util.errors import MachineBusyError


@dataclass
class Mutant:
    """One mutant, and what the screening and the witness search have learnt about it."""

    order: int
    result: MutantResult
    candidate: Candidate | None = None  # kept if it survived, or if the grader failed on it
    witness: Witness | None = None
    raised: bool = False  # on the witness, it raises an exception and gives no answer
    known: int = 0  # how many of the witnesses against other mutants it has been tried on
    doubt: str | None = None  # why its witness, or the lack of one, proves nothing

    def update(self, **fields: Any) -> None:
        self.result = self.result.model_copy(update=fields)


def _screened(screen: Screen, mutant: Candidate) -> Screened:
    try:
        return screen.screen(mutant)
    except MachineBusyError:
        return Screened("no score")


def screen_mutants(screen: Screen, share: int, shares: int, deadline: float) -> tuple[list[Mutant], bool]:
    """Grade every `shares`-th mutant, starting at `share`. Those that the deadline cuts off are marked untried.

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
    for order, mutation in list(enumerate(mutations))[share::shares]:
        candidate = None
        if order in chosen and time.time() < deadline:
            candidate = screen.mutant(mutation.name, mutation.source.path, mutation.text)
        outcome, failed = _screened(screen, candidate) if candidate else Screened("untried")
        result = MutantResult(
            name=mutation.name, operator=mutation.operator, diff=mutation.diff, outcome=outcome, caught_by=failed
        )
        mutants.append(Mutant(order, result, candidate if outcome in ("survived", "no score") else None))
    return mutants, all_made
