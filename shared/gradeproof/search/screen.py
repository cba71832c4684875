"""Makes the mutants of a reference and grades them, to find those that survive. This runs in a worker."""

import time
from dataclasses import dataclass
from random import Random
from typing import Any

from gradeproof.formats.oracle import Screen, Screened
from gradeproof.model.findings import MutantResult, Witness
from gradeproof.model.task import Candidate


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


def screen_mutants(screen: Screen, share: int, shares: int, deadline: float) -> list[Mutant]:
    """Grade every `shares`-th mutant, starting at `share`. Those that the deadline cuts off are marked untried."""
    from gradeproof.search.mutators.python import mutants_of  # libcst is slow to import.

    mutations = [mutation for source in screen.sources for mutation in mutants_of(source)]
    # If there are too many, those that are tried are spread over the whole reference.
    chosen = set(Random(0).sample(range(len(mutations)), min(len(mutations), screen.most_mutants)))
    mutants = []
    for order, mutation in list(enumerate(mutations))[share::shares]:
        candidate = screen.mutant(mutation.name, mutation.path, mutation.text)
        wanted = order in chosen and time.time() < deadline
        outcome, failed = screen.screen(candidate) if wanted else Screened("untried")
        result = MutantResult(
            name=mutation.name, operator=mutation.operator, diff=mutation.diff, outcome=outcome, caught_by=failed
        )
        mutants.append(Mutant(order, result, candidate if outcome in ("survived", "no score") else None))
    return mutants
