"""The witness search: tries generations of varied inputs on the surviving mutants, while that makes progress."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from random import Random
from typing import NamedTuple

from gradeproof.code.languages import Source
from gradeproof.code.mutators import constants_of, language_of
from gradeproof.formats.oracle import Input, Oracle, Refuted, ShowsErrors
from gradeproof.model.task import Candidate
from gradeproof.model.validity import Inference
from gradeproof.probes.blind_spots.invariants import Invariants
from gradeproof.probes.blind_spots.reach import Reach, reach_in, with_probes
from gradeproof.probes.blind_spots.screening import Mutant
from gradeproof.probes.blind_spots.shrinking import shrunk
from gradeproof.probes.blind_spots.varied_inputs import Variety, pieces

GENERATIONS = 6  # to one `effort` of inputs
# Most varied inputs may be invalid, so up to this many are made for each that is wanted, and fewer are run.
MOST_MADE, MOST_RUN = 12, 3
# A guided search runs most inputs on no mutant. It may make as many runs as an unguided one of this many mutants.
GUIDED_AS = 5
# Inputs are ranked by what a witness among them is worth.
PROOF, KEEPS_INVARIANTS, ANY = range(3)


class Plan(NamedTuple):
    """What a search may spend, and the rule that says why an inferred validity is no proof."""

    deadline: float  # of the whole run
    seconds: float  # for this task, from when a worker starts on it
    doubt_of: Callable[[Inference], str | None]
    effort: float = 1  # a multiple of the oracle's
    worst: int = ANY  # the worst rank of input to try
    witness_seconds: float = math.inf  # of those seconds, for the witnesses alone


class OutOfTime(Exception):
    pass


def _key(given: Input) -> int:
    return hash((given.target, repr(given.value)))


class Pursuit:
    def __init__(self, oracle: Oracle, survivors: list[Mutant], plan: Plan) -> None:
        self._oracle, self._survivors, self._plan = oracle, survivors, plan
        self._rng = Random(0)
        self._invariants: Invariants | None = None
        self._witnesses: list[tuple[Refuted, Inference | None]] = []
        self._probed: list[tuple[Candidate, set[int]]] = []
        self._leads = defaultdict[int, list[Input]](list)  # for each mutant, the inputs that came closest
        self._made = set[int]()
        self._idle = 0  # runs since the last progress

    @property
    def _open(self) -> list[Mutant]:
        return [each for each in self._survivors if not each.witness]

    def run(self) -> bool:
        """Look for a witness against each survivor. Return False if the deadline came first."""
        try:
            if self._survivors:
                self._run()
                self._merge()
        except OutOfTime:
            return False
        return True

    def _run(self) -> None:
        oracle = self._oracle
        valid = oracle.recorded()
        self._place_probes()
        for number in count():
            if not (self._open and (drawn := oracle.drawn(number))):
                break
            valid = [*valid, *self._try(drawn, is_drawn=True)]
        if not (self._open and (parents := [piece for given in valid for piece in pieces(given, self._rng)])):
            return
        # A program that is no mutant has limits and special cases of its own.
        others = (file for each in self._open if each.candidate and not each.mutation for file in each.candidate.files)
        sources = [*oracle.sources, *(Source(file.path, file.data.decode(errors="replace")) for file in others)]
        constants = [constant for source in sources for constant in constants_of(source)]
        variety = Variety(parents, constants, self._rng)
        effort = oracle.effort * self._plan.effort
        if not oracle.knows_validity:
            self._invariants = Invariants(valid, stays_within=oracle.stays_within)
            effort /= 3 if self._evolve(variety, parents, effort, PROOF) else 1
        self._evolve(variety, parents, effort, self._plan.worst)

    def _evolve(self, variety: Variety, first: list[Input], effort: float, worst: int) -> bool:
        """Try inputs of at worst this rank until `effort` of them bring no progress. Return whether there were any."""
        parents = list(first)
        wanted = max(1, self._oracle.effort // GENERATIONS)
        self._idle = barren = 0
        while barren < 2 and (open_ := self._open):
            if self._idle >= effort * (1 + max(len(open_), GUIDED_AS if self._probed else 0)):
                break
            kept: list[Input] = []
            run = 0
            for _ in range(MOST_MADE):
                self._check_time()
                made = [self._vary(variety, first, parents) for _ in range(wanted)]
                ranked = [(self._rank(each), each) for each in made if self._is_new(each)]
                self._made -= {_key(each) for rank, each in ranked if rank > worst}
                inputs = [each for rank, each in sorted(ranked, key=lambda pair: pair[0]) if rank <= worst]
                run += len(inputs)
                kept += inputs if self._invariants else self._try(inputs)
                if len(kept) >= wanted * 2 // 3 or run >= MOST_RUN * wanted or not self._open:
                    break
            kept = self._try(kept) if self._invariants else kept
            barren = 0 if len(kept) > wanted // 20 else barren + 1
            parents += kept
        return len(parents) > len(first)

    def _vary(self, variety: Variety, first: list[Input], parents: list[Input]) -> Input:
        rng, roll = self._rng, self._rng.random()
        near = self._leads[rng.choice(self._open).order] if self._probed and roll > 0.5 else []
        pool = first if roll < 0.25 else near or parents
        # Some faults need a large input, so the largest of a few is often taken, and may then grow again.
        parent = max(rng.choices(pool, k=rng.choice((1, 1, 1, 6))), key=lambda each: len(repr(each.value)))
        return variety.varied(parent, rng.choice(parents))

    def _is_new(self, given: Input) -> bool:
        size = len(self._made)
        self._made.add(_key(given))
        return len(self._made) > size

    def _rank(self, given: Input) -> int:
        if not self._invariants:
            return PROOF
        inference = self._invariants.infer(given)
        return ANY if inference.broken else KEEPS_INVARIANTS if self._plan.doubt_of(inference) else PROOF

    def _try(self, inputs: Sequence[Input], *, is_drawn: bool = False) -> list[Input]:
        """Try inputs on each open mutant that may differ on them. Return those that are worth varying further."""
        suspects = self._suspects(inputs)
        accepted = self._oracle.accepted([each for each, orders in suspects.items() if orders]) if suspects else []
        self._idle += len(accepted)
        harmless = [each for each, orders in suspects.items() if not orders]
        for mutant in self._open:
            self._check_time()
            mutant.update(inputs_tried=mutant.result.inputs_tried + len(accepted) + len(harmless))
            own = [each for each in accepted if mutant.order in suspects[each]]
            self._idle += len(own)
            self._refute(mutant, own, is_drawn)
        return [*accepted, *harmless]

    def _refute(self, mutant: Mutant, inputs: list[Input], is_drawn: bool) -> None:
        assert mutant.candidate is not None
        # One input that shows several mutants wrong is one blind spot, and one case fixes it.
        earlier = {refuted.given: inference for refuted, inference in self._witnesses[mutant.known :]}
        mutant.known = len(self._witnesses)
        if refuted := self._oracle.refute(mutant.candidate, list(earlier)):
            self._found(mutant, refuted, earlier[refuted.given])
        elif refuted := self._oracle.refute(mutant.candidate, inputs):
            inference = None
            if self._oracle.knows_validity or not is_drawn:  # Otherwise it is known to be valid only as it is.
                rank = self._rank(refuted.given)
                refuted = shrunk(
                    self._oracle, mutant.candidate, refuted, self._plan.deadline, lambda each: self._rank(each) <= rank
                )
                inference = self._invariants.infer(refuted.given) if self._invariants else None
            self._witnesses.append((refuted, inference))
            self._found(mutant, refuted, inference)

    def _found(self, mutant: Mutant, refuted: Refuted, inference: Inference | None) -> None:
        mutant.refuted, mutant.inference = refuted, inference
        mutant.update(has_witness=True)
        self._idle = 0

    def _merge(self) -> None:
        """Where a later witness shows all the mutants of an earlier one wrong, keep only the later."""
        for index, (first, inference) in enumerate(self._witnesses):
            group = [each for each in self._survivors if each.refuted and each.refuted.given is first.given]
            for later, later_inference in self._witnesses[index + 1 :][:GENERATIONS]:
                self._check_time()
                if later_inference and later_inference != inference and self._plan.doubt_of(later_inference):
                    continue
                again: list[Refuted] = []
                for mutant in group:
                    assert mutant.candidate is not None
                    refuted = self._oracle.refute(mutant.candidate, [later.given])
                    if not refuted or refuted.raised > mutant.raised:
                        break
                    again.append(refuted)
                else:
                    for mutant, refuted in zip(group, again, strict=True):
                        self._found(mutant, refuted, later_inference)
                    break

    def _place_probes(self) -> None:
        for source in self._oracle.sources if isinstance(self._oracle, ShowsErrors) else ():
            own = {
                each.order: each.mutation
                for each in self._survivors
                if each.mutation and each.mutation.source == source
            }
            if own and language_of(source) == "python" and (probed := with_probes(source.text, own)):
                self._probed.append((self._oracle.mutant("probes", source.path, probed[0]), probed[1]))

    def _suspects(self, inputs: Sequence[Input]) -> dict[Input, set[int]]:
        """Return the inputs that may be valid, each with the open mutants that may differ on it."""
        mutants = {each.order: each for each in self._open}
        suspects = {each: set(mutants) for each in inputs}
        for probed in list(self._probed):
            candidate, orders = probed
            if not (suspects and (orders := orders & mutants.keys())):
                continue
            assert isinstance(self._oracle, ShowsErrors)
            printed = self._oracle.errors(candidate, list(suspects))
            self._idle += len(printed)
            if printed and not any(map(reach_in, printed.values())):  # One process may serve many inputs.
                self._probed.remove(probed)
            suspects = {given: suspects[given] for given in printed}
            for given, text in printed.items():
                if reach := reach_in(text):
                    suspects[given] -= orders - reach.differs
                    for order in orders:
                        self._note(mutants[order], given, reach)
        return suspects

    def _note(self, mutant: Mutant, given: Input, reach: Reach) -> None:
        """Keep an input as a parent if it comes as close to showing a mutant wrong as any has. Closer is progress."""
        closeness = (mutant.order in reach.reached) + (mutant.order in reach.differs)
        if closeness > (mutant.closeness or 0):
            self._leads[mutant.order], self._idle = [], 0
        mutant.closeness = max(closeness, mutant.closeness or 0)
        if closeness and closeness == mutant.closeness and next(pieces(given, self._rng), None) is given:
            self._leads[mutant.order].append(given)

    def _check_time(self) -> None:
        if time.time() > self._plan.deadline:
            raise OutOfTime
