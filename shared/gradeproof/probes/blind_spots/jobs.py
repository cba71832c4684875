"""Searches for a witness: a valid input on which a surviving mutant is wrong. This runs in a worker."""

import ast
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gradeproof.formats.base import Mutable, Task, Trial
from gradeproof.formats.oracle import Input, Oracle
from gradeproof.model.findings import MutantResult, Witness
from gradeproof.model.results import WitnessResult
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.blind_spots.screening import Mutant, screen_mutants
from gradeproof.probes.blind_spots.search import KEEPS_INVARIANTS, Plan, Pursuit
from gradeproof.util.errors import HarnessError


class Search(NamedTuple):
    mutants: list[Mutant]
    cut_short: bool  # the budget ended the witness search
    in_time: bool  # the budget made no difference to any of it
    all_made: bool  # False if the budget ended before the reference's last mutant was made


def search(
    share: int, shares: int, seeds: Sequence[int], plan: Plan, survey: Survey, task: Mutable, trial: Trial
) -> Search:
    """Screen one share of the reference's mutants, then search for a witness against each survivor."""
    plan = plan._replace(deadline=min(plan.deadline, time.time() + plan.seconds))
    with task.oracle(trial, seeds, survey, hurried=True) as oracle:
        mutants, all_made = screen_mutants(oracle, share, shares, plan.deadline)
        survivors = [each for each in mutants if each.result.outcome == "survived"]
        pursuit = plan._replace(deadline=min(plan.deadline, time.time() + plan.witness_seconds))
        # To test for the protocol reads its properties, which takes a trial.
        cut_short = bool(survivors) and isinstance(oracle, Oracle) and not Pursuit(oracle, survivors, pursuit).run()
    for each in mutants:
        each.doubt = oracle.doubt
    return Search(mutants, cut_short, not cut_short and time.time() < plan.deadline, all_made)


def search_against(
    candidates: Sequence[Candidate], seeds: Sequence[int], plan: Plan, survey: Survey, task: Mutable, trial: Trial
) -> Search:
    """Search for a witness against each of these candidates, which have full marks and need not be mutants."""
    # Correct programs differ on inputs that the task rules out, so those would only raise false alarms.
    plan = plan._replace(deadline=min(plan.deadline, time.time() + plan.seconds), worst=KEEPS_INVARIANTS)
    with task.oracle(trial, seeds, survey, hurried=True) as oracle:
        if not (isinstance(oracle, Oracle) and oracle.recorded()):
            return Search([], cut_short=False, in_time=True, all_made=True)
        survivors = [
            Mutant(order, MutantResult(name=each.name, operator="", diff="", outcome="survived"), each)
            for order, each in enumerate(candidates)
        ]
        cut_short = not Pursuit(oracle, survivors, plan).run()
    for each in survivors:
        each.doubt = oracle.doubt
    return Search(survivors, cut_short, time.time() < plan.deadline, all_made=True)


def confirm(candidate: Candidate, witness: Witness, task: Task, trial: Trial) -> WitnessResult:
    """Try a witness in a fresh sandbox, with cold starts and the task's own limits."""
    return _tried(candidate, lambda oracle: oracle.read(witness), task, trial)


def try_input(candidate: Candidate, case: str, value: object, task: Task, trial: Trial) -> WitnessResult:
    """Try a plain value as a witness: the data of a case like the named one, or the list of a function's arguments."""

    def given(oracle: Oracle) -> Input:
        recorded = oracle.recorded() or [Input(case, value, call=True)]
        like = next((own for own in recorded if own.case == case), recorded[0])
        return replace(like, value=_arguments(value) if like.call else value)

    return _tried(candidate, given, task, trial)


def _arguments(value: object) -> list[object]:
    """Return a claim's arguments. JSON has no bytes, tuples or sets, so a string may hold the list as Python's."""
    if isinstance(value, str):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = ast.literal_eval(value)
    if not isinstance(value, list):
        raise HarnessError(
            "its input is not a list; give the function's arguments as one, such as [3], "
            "or as a Python list in a string, such as \"[b'a', (1, 2)]\""
        )
    return value


def _tried(candidate: Candidate, given: Callable[[Oracle], Input], task: Task, trial: Trial) -> WitnessResult:
    no_witness = WitnessResult(holds=False, reason=f"a task of the format {task.facts.format} has no witness")
    if not isinstance(task, Mutable):
        return no_witness
    with task.oracle(trial, [trial.seed], Survey(), hurried=False) as oracle:
        if not isinstance(oracle, Oracle):
            return no_witness
        if not (accepted := oracle.accepted([given(oracle)])):
            return WitnessResult(holds=False, reason="the input is not valid, or the reference is not right on it")
        if not (refuted := oracle.refute(candidate, accepted)):
            return WitnessResult(holds=False, reason="the candidate gives no wrong answer on it")
        return WitnessResult(holds=True, seen=refuted.witness)
