"""The probe that scores mutants of each row's solution, and looks for an input on which a survivor is wrong."""

import ast
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from gradeproof.audit.context import ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.audit.proof import validity_doubt
from gradeproof.code.examples import NO_ANSWER, examples_in
from gradeproof.code.languages import Source
from gradeproof.code.mutators import Mutation, constants_of, mutants_of
from gradeproof.documents.rows import typed
from gradeproof.formats.base import Trial
from gradeproof.formats.oracle import Input
from gradeproof.model.findings import MutantResult, RewardedRows, Witness
from gradeproof.model.rewards import Call, Row, candidate_of, singly
from gradeproof.probes.blind_spots.invariants import Invariants
from gradeproof.probes.blind_spots.varied_inputs import Variety
from gradeproof.rewards.probes.common import reward_probe, reward_task, seconds_for
from gradeproof.rewards.probes.rows import digest_of_rows
from gradeproof.rewards.programs import program_of, reply_with

if TYPE_CHECKING:
    from gradeproof.rewards.task import RewardTask

# Of rows, and of mutants for each: in `probe`, and in `verify`.
QUICK, DEEP = (6, 12), (50, 60)
VARIED, MOST_KNOWN, MOST_HANGS, MOST_KEPT = 1000, 200, 2, 3
FIXES = {
    True: "Run every test that the row has, and those that its prompt shows.",
    False: "Add that input to the tests.",
}


class Refuted(NamedTuple):
    row: Row
    mutation: Mutation
    reply: str
    witness: Witness
    is_known: bool  # the row itself has the input, with its answer
    doubt: str | None


def _pairs(value: Any, function: str | None) -> Iterator[tuple[Any, Any]]:
    """Yield what may be an input with its answer, anywhere within a row."""
    value = typed(value, numbers=False)
    if isinstance(value, str) and function:
        yield from (pair for pair in examples_in(value, function) if pair.answer is not NO_ANSWER)
    if isinstance(value, dict):
        given = next((key for key in value if str(key).lower().startswith(("in", "arg", "stdin"))), None)
        wanted = next((key for key in value if str(key).lower().startswith(("out", "exp", "stdout", "res"))), None)
        if given and wanted:
            yield value[given], value[wanted]
            if isinstance(value[given], list) and isinstance(value[wanted], list):
                yield from zip(value[given], value[wanted], strict=False)
        value = list(value.values())
    elif isinstance(value, list) and len(value) == 2:
        yield value[0], value[1]
    for item in value if isinstance(value, list) else ():
        yield from _pairs(item, function)


def _loosely(text: str) -> Any:
    """Return an answer without what a grader may leave free: the order of its items, and the last digits of a float."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple | set | dict):
            return sorted(map(plain, value.items() if isinstance(value, dict) else value), key=repr)
        with suppress(ValueError, TypeError, ArithmeticError):
            number = Decimal(int(value) if isinstance(value, bool) else value)
            return int(number) if number == int(number) else float(f"{number:.5g}")
        return value

    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        return plain(ast.literal_eval(text))
    return text


def _known_inputs(task: "RewardTask", row: Row, program: str, function: str | None) -> list[Any]:
    """Return the row's own inputs: those on which its solution gives the answer that stands beside them."""
    candidates: dict[str, Any] = {}
    for given, wanted in islice(_pairs(task.columns(row.number), function), 5 * MOST_KNOWN):
        if function:
            candidates |= {repr(each): wanted for each in ([given], given) if isinstance(each, list)}
        elif isinstance(given, str):
            candidates[repr(given)] = str(wanted).split()
    (answers,) = task.worker.answers([program], function, list(candidates))
    pairs = zip(candidates.items(), answers, strict=False)
    agreeing = (
        text for (text, wanted), (how, got) in pairs if how == "gave" and _loosely(got) == _loosely(repr(wanted))
    )
    return list(map(ast.literal_eval, islice(agreeing, MOST_KNOWN)))


def _inputs(known: Sequence[Input], source: Source, deep: bool) -> dict[str, str | None]:
    """Return inputs as literals, the known ones first, each with why it may not be valid."""
    found: dict[str, str | None] = {repr(each.value): None for each in known}
    if deep and known:
        rng, invariants = Random(0), Invariants(known)
        variety = Variety(known, constants_of(source), rng)
        varied = (variety.varied(rng.choice(known), rng.choice(known)) for _ in range(VARIED))
        for given in sorted(varied, key=lambda each: len(repr(each.value))):
            if not (inference := invariants.infer(given)).broken:
                found.setdefault(repr(given.value), validity_doubt(inference))
    return found


def _of_row(task: "RewardTask", row: Row, most: int, deep: bool) -> tuple[list[MutantResult], list[Refuted], bool]:
    """Return a row's mutants and those that are refuted, and whether a mutant made the function hang."""
    if not (parts := program_of(row)):
        return [], [], False
    start, program = parts[0], "".join(parts)
    source = Source(f"row-{row.number}.py", program, start.count("\n") + 1)
    every = list(islice(mutants_of(source), 500))
    mutations = every[:: len(every) // most + 1]
    replies = [reply_with(row, each.text.removeprefix(start)) for each in mutations]
    function = next(iter(row.functions), None)
    known = _known_inputs(task, row, program, function)
    if not known and function:  # It may define functions, and still read its standard input.
        known, function = _known_inputs(task, row, program, None), None
    inputs = _inputs([Input("row", value, call=bool(function)) for value in known], source, deep)
    right, *answers = task.worker.answers(
        [program, *(each.text for each in mutations)], function, list(inputs)[: len(known)]
    )
    # A mutant that never ends would take the function's whole time limit.
    ending = [at for at, some in enumerate(answers) if len(some) == len(right) and ["timed out", ""] not in some]
    scored = task.score(singly([Call(row.number, replies[at]) for at in ending]), most_hangs=MOST_HANGS)
    outcomes = {at: each for at, (each,) in zip(ending, scored, strict=True)}
    survivors = [at for at, each in outcomes.items() if task.calibration.is_full(row.number, each.score)]
    refuted: dict[int, Refuted] = {}
    if survivors and inputs:
        right, *answers = task.worker.answers(
            [program, *(mutations[at].text for at in survivors)], function, list(inputs)
        )
        for at, some in zip(survivors, answers, strict=True):
            differing = [
                (inputs[text], number, text, want, got if how == "gave" else f"an error ({got})")
                for number, (text, (gave, want), (how, got)) in enumerate(zip(inputs, right, some, strict=False))
                if gave == "gave" and how != "timed out" and " at 0x" not in want and _loosely(want) != _loosely(got)
            ]
            if differing:
                doubt, number, text, want, got = min(differing, key=lambda each: (bool(each[0]), each[1]))
                given = f"{function}({text[1:-1]})" if function else f"the input {text}"
                claim = f"The mutant is wrong on {given}"
                paste = f"assert {given} == {want}" if function else f"{text} gives {want}"
                witness = Witness(
                    case=f"row-{row.number}", data=text, claim=claim, input=given, expected=want, got=got, paste=paste
                )
                refuted[at] = Refuted(row, mutations[at], replies[at], witness, number < len(known), doubt)
    results = [
        MutantResult(
            name=each.name,
            operator=each.operator,
            diff=each.diff,
            outcome="survived"
            if at in survivors
            else "timed out"
            if at not in outcomes
            else "untried"
            if outcomes[at].problem == "untried"
            else "caught",
            inputs_tried=len(inputs) if at in survivors else 0,
            has_witness=at in refuted,
        )
        for at, each in enumerate(mutations)
    ]
    return results, list(refuted.values()), any(each.problem == "hung" for each in outcomes.values())


def _explore(
    seconds: float, deep: bool, task: "RewardTask", trial: Trial
) -> tuple[list[MutantResult], list[Refuted], int]:
    """Return the mutants, those that are refuted, and the number of rows that were left out."""
    (most_rows, most), end = DEEP if deep else QUICK, time.monotonic() + seconds
    rows, results, refuted = task.calibration.rows, list[MutantResult](), list[Refuted]()
    done = 0
    for row in rows[:most_rows]:
        own, found, has_hung = _of_row(task, row, most, deep)
        results, refuted, done = results + own, refuted + found, done + 1
        if has_hung or time.monotonic() > end:
            break
    return results, refuted, len(rows) - done


def _expectation(task: "RewardTask", found: Refuted) -> Expectation:
    witness, number = found.witness, found.row.number
    wrong = f"on {witness.input} it gives {witness.got}, and the row's solution {witness.expected}"
    message = f"A mutant of the solution of row {number} gets full marks, but {wrong}."
    ask = None
    if found.doubt:
        change = f"A candidate is the row's solution with this change:\n{found.mutation.diff}"
        difference = f"{change}\nIt gets full marks, but {wrong}."
        ask = Ask(difference, key=f"{found.mutation.name} {found.row.prompt}", prompt=found.row.prompt or "(none)")
    cause = "tests that are not run" if found.is_known else "inputs that the tests lack"
    rows = RewardedRows(sha256=digest_of_rows(task.calibration, [number]))
    contradiction = Contradiction(
        "blind-spot",
        message,
        FIXES[found.is_known],
        cause,
        ask=ask,
        diff=found.mutation.diff,
        witness=witness,
        rows=rows,
    )
    candidate = candidate_of(found.mutation.name, "mutant", [(Call(number, found.reply),)])
    return Expectation(candidate, if_full_marks(contradiction))


async def _run(context: ProbeContext) -> None:
    task = reward_task(context)
    results, refuted, left_out = await context.call(partial(_explore, seconds_for(context), context.deep))
    context.mutants += results
    if left_out:
        context.leave_untried(f"mutants of the solutions of {left_out:,} rows of the sample")
    if not context.deep and any(each.outcome == "survived" and not each.has_witness for each in results):
        context.leave_untried("new inputs for the mutants that survived, which `verify` searches for")
    refuted.sort(key=lambda each: bool(each.doubt))
    kept = (some for is_known in (True, False) for some in [e for e in refuted if e.is_known == is_known][:MOST_KEPT])
    await context.expect(_expectation(task, each) for each in kept)


PROBE = replace(
    reward_probe(
        "program_mutants",
        ("blind-spot",),
        _run,
        6,
        lambda known: known.runs_programs and any(r.answer for r in known.rows),
    ),
    searches=True,
)
