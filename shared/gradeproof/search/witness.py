"""Searches for a witness: a valid input on which a surviving mutant is wrong. This runs in a worker."""

import time
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import Any, NamedTuple

from gradeproof.formats.base import Mutable, Task, Trial
from gradeproof.formats.oracle import Input, Oracle, Refuted
from gradeproof.model.findings import Witness
from gradeproof.model.results import WitnessResult
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate
from gradeproof.search.mutators import constants_of
from gradeproof.search.screen import Mutant, screen_mutants
from gradeproof.search.shrink import shrunk
from gradeproof.search.vary import Variety, pieces

GENERATIONS = 6
# Most of the varied inputs may be invalid, so this many are made for each that is wanted.
ATTEMPTS = 3


class Search(NamedTuple):
    mutants: list[Mutant]
    cut_short: bool  # the budget ended the witness search
    in_time: bool  # the budget made no difference to any of it
    all_made: bool  # False if the budget ended before the reference's last mutant was made


def search(
    share: int, shares: int, seeds: Sequence[int], deadline: float, survey: Survey, task: Mutable, trial: Trial
) -> Search:
    """Screen one share of the reference's mutants, then search for a witness against each survivor."""
    with task.oracle(trial, seeds, survey, hurried=True) as oracle:
        mutants, all_made = screen_mutants(oracle, share, shares, deadline)
        survivors = [each for each in mutants if each.result.outcome == "survived"]
        constants = [constant for source in oracle.sources for constant in constants_of(source)]
        cut_short = isinstance(oracle, Oracle) and not _search(oracle, survivors, constants, deadline)
    for each in survivors:
        each.doubt = each.doubt if each.witness else oracle.doubt
    return Search(mutants, cut_short, time.time() < deadline, all_made)


def _search(oracle: Oracle, survivors: list[Mutant], constants: list[Any], deadline: float) -> bool:
    """Look for a witness against each survivor. Return False if the deadline came first."""
    batches = _batches(oracle, constants)
    known = list[tuple[Refuted, str | None]]()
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
            # One input that shows several mutants wrong is one blind spot, and one case fixes it.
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
    return True


def _batches(oracle: Oracle, constants: list[Any]) -> Iterator[tuple[list[Input], str | None]]:
    """Yield batches of accepted inputs, each with any doubt of its validity: other seeds' first, then varied ones."""
    for number in count():
        if not (drawn := oracle.drawn(number)):
            break
        yield oracle.accepted(drawn), None
    rng = Random(0)
    if not (recorded := [piece for given in oracle.recorded() for piece in pieces(given, rng)]):
        return
    parents = list(recorded)
    seen = set[int]()
    wanted = oracle.effort // GENERATIONS
    variety = Variety(recorded, constants, rng)
    for _ in range(GENERATIONS):
        accepted: list[Input] = []
        for _ in range(ATTEMPTS):
            picks = (rng.choice(recorded if rng.random() < 0.3 else parents) for _ in range(wanted))
            made = {hash(repr(new.value)): new for new in (variety.varied(p, rng.choice(parents)) for p in picks)}
            accepted += oracle.accepted([new for key, new in made.items() if key not in seen])
            seen.update(made)
            if len(accepted) >= wanted * 2 // 3:
                break
        parents += accepted
        yield accepted, oracle.doubt


def confirm(candidate: Candidate, witness: Witness, task: Task, trial: Trial) -> WitnessResult:
    """Try a witness in a fresh sandbox, with cold starts and the task's own limits."""
    no_witness = WitnessResult(holds=False, reason=f"a task of the format {task.facts.format} has no witness")
    if not isinstance(task, Mutable):
        return no_witness
    with task.oracle(trial, [trial.seed], Survey(), hurried=False) as oracle:
        if not isinstance(oracle, Oracle):
            return no_witness
        if not (accepted := oracle.accepted([oracle.read(witness)])):
            return WitnessResult(holds=False, reason="the input is not valid, or the reference is not right on it")
        if not (refuted := oracle.refute(candidate, accepted)):
            return WitnessResult(holds=False, reason="the candidate gives no wrong answer on it")
        return WitnessResult(holds=True, seen=refuted.witness)
