"""Screens a share of the mutants, then searches for a witness against each survivor. This runs in a worker."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Any

from gradeproof.model.findings import MutantResult, Witness
from gradeproof.model.oracle import Input, Oracle, Refuted, Screened
from gradeproof.model.results import WitnessResult
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Task, Trial
from gradeproof.search.sampling import pieces
from gradeproof.search.shrink import shrunk
from gradeproof.search.vary import Variety

GENERATIONS = 6
# Most of the varied inputs may be invalid, so this many are made for each that is wanted.
ATTEMPTS = 3


@dataclass
class Quarry:
    order: int
    result: MutantResult
    candidate: Candidate | None = None  # of a survivor, or of one on which the grader failed
    witness: Witness | None = None
    raised: bool = False
    known: int = 0  # how many of the witnesses against others it has met
    doubt: str | None = None  # why the witness, or the lack of one, proves nothing

    def update(self, **fields: Any) -> None:
        self.result = self.result.model_copy(update=fields)


@dataclass
class Hunt:
    quarry: list[Quarry] = field(default_factory=list)
    cut_short: bool = False  # the search, by the budget
    in_time: bool = True  # the budget made no difference to any of it


def hunt(
    share: int, shares: int, seeds: Sequence[int], deadline: float, survey: Survey | None, task: Task[Any], trial: Trial
) -> Hunt:
    from gradeproof.search.mutators.python import constants_of, mutants_of  # libcst is slow to import

    with task.oracle(trial, seeds, survey, hurried=True) as oracle:
        mutants, found = [mutant for source in oracle.sources for mutant in mutants_of(source)], Hunt()
        # If there are too many, those that are tried are spread over the whole reference.
        chosen = set(Random(0).sample(range(len(mutants)), min(len(mutants), oracle.most_mutants)))
        for order, mutant in list(enumerate(mutants))[share::shares]:
            candidate = oracle.mutant(mutant.name, mutant.path, mutant.text)
            outcome, check = (
                oracle.screen(candidate) if order in chosen and time.time() < deadline else Screened("untried")
            )
            named = {"name": mutant.name, "operator": mutant.operator, "diff": mutant.diff}
            result = MutantResult(**named, outcome=outcome, caught_by=check)
            found.quarry.append(Quarry(order, result, candidate if outcome in ("survived", "no score") else None))
        constants = [constant for source in oracle.sources for constant in constants_of(source)]
        found.cut_short = not _search(
            oracle, [each for each in found.quarry if each.result.outcome == "survived"], constants, deadline
        )
    found.in_time = time.time() < deadline
    return found


def _search(oracle: Oracle, survivors: list[Quarry], constants: list[Any], deadline: float) -> bool:
    """False if the deadline came first."""
    batches, known = _batches(oracle, constants), list[tuple[Refuted, str | None]]()
    while open_ := [each for each in survivors if not each.witness]:
        if time.time() > deadline:
            return False
        if (batch := next(batches, None)) is None:
            break
        inputs, doubt = batch
        for each in open_:
            assert each.candidate is not None
            if time.time() > deadline:
                return False
            each.update(inputs_tried=each.result.inputs_tried + len(inputs))
            # One input that shows several mutants wrong is one blind spot, and one case mends it.
            refuted = oracle.refute(each.candidate, [earlier.given for earlier, _ in known[each.known :]])
            each.known = len(known)
            if refuted:
                each.doubt = next(why for earlier, why in known if earlier.given is refuted.given)
            elif refuted := oracle.refute(each.candidate, inputs):
                if doubt or not oracle.doubt:  # A drawn input is known to be valid only as it is.
                    refuted = shrunk(oracle, each.candidate, refuted, deadline)
                known.append((refuted, doubt))
                each.doubt = doubt
            if refuted:
                each.witness, each.raised = refuted.witness, refuted.raised
                each.update(has_witness=True)
    for each in survivors:
        each.doubt = each.doubt if each.witness else oracle.doubt
    return True


def _batches(oracle: Oracle, constants: list[Any]) -> Iterator[tuple[list[Input], str | None]]:
    """Accepted inputs, and why they could prove nothing: those of other seeds, then generations of varied ones."""
    for number in count():
        if not (drawn := oracle.drawn(number)):
            break
        yield oracle.accepted(drawn), None
    dice = Random(0)
    if not (recorded := [piece for given in oracle.recorded() for piece in pieces(given, dice)]):
        return
    parents, seen, wanted = list(recorded), set[int](), oracle.effort // GENERATIONS
    variety = Variety(recorded, constants, dice)
    for _ in range(GENERATIONS):
        accepted: list[Input] = []
        for _ in range(ATTEMPTS):
            picks = (dice.choice(recorded if dice.random() < 0.3 else parents) for _ in range(wanted))
            made = {hash(repr(new.value)): new for new in (variety.varied(p, dice.choice(parents)) for p in picks)}
            accepted += oracle.accepted([new for key, new in made.items() if key not in seen])
            seen.update(made)
            if len(accepted) >= wanted * 2 // 3:
                break
        parents += accepted
        yield accepted, oracle.doubt


def confirm(candidate: Candidate, witness: Witness, task: Task[Any], trial: Trial) -> WitnessResult:
    """Tries a witness in a fresh sandbox, with real starts and the task's own limits."""
    with task.oracle(trial, [trial.seed], None, hurried=False) as oracle:
        if not (accepted := oracle.accepted([oracle.read(witness)])):
            return WitnessResult(holds=False, reason="the input is not valid, or the reference is not right on it")
        if not (refuted := oracle.refute(candidate, accepted)):
            return WitnessResult(holds=False, reason="the candidate gives no wrong answer on it")
        return WitnessResult(holds=True, seen=refuted.witness)
