"""The probe that mutates the reference's scripts, and asks about one that writes other outputs and keeps full marks.

Such outputs are wrong in the way that a real slip makes them wrong, whatever their file type. It is no proof, since a
task can have several right answers.
"""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from random import Random

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.code.languages import Source, is_code
from gradeproof.documents.differences import files_behind, line_difference
from gradeproof.formats.base import LeavesFiles, Trial
from gradeproof.model.mutant_names import places_of
from gradeproof.model.survey import Output
from gradeproof.model.task import Candidate
from gradeproof.probes.prompt import Prompt
from gradeproof.util.errors import MachineBusyError
from gradeproof.util.text import printable

MOST_MUTANTS, MOST_MADE, SECONDS = 16, 2000, 8
MOST_FILES = 8
FIX = "Check the values that differ here."
Left = dict[str, bytes | None]


def _values(data: bytes | None) -> list[str]:
    """Return a file's words and numbers, without their order and their formatting."""
    values = []
    for word in re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|[^\W\d]+", (data or b"").decode("latin-1")):
        with suppress(ValueError):
            word = f"{float(word):.3g}" if "." in word else str(int(word))
        values.append(word)
    return sorted(values)


def _left(candidates: Sequence[Candidate], paths: Sequence[str], task: LeavesFiles, trial: Trial) -> list[Left]:
    """Run candidates until the time is used up. The first, which is the reference, sets the limit for the others."""
    began = time.monotonic()
    found = [task.left_by(candidates[0], paths, trial, None)]
    seconds = max(1, 3 * (time.monotonic() - began))
    with suppress(MachineBusyError):
        for candidate in candidates[1:]:
            if time.monotonic() > began + SECONDS:
                break
            found.append(task.left_by(candidate, paths, trial, seconds))
    return found


def _contradiction(name: str, diff: str, output: Output, new: bytes, prompt: Prompt) -> Contradiction:
    path = output.path
    lines = "" if b"\0" in output.data else f"\nIn that file:\n{printable(line_difference(output.data, new))}"
    difference = f"A candidate is the reference solution with this change, and so writes another {path}:\n{diff}{lines}"
    return Contradiction(
        "corruption-missed",
        f"The mutant {name} writes another {path}, and gets full marks.\n{diff}{lines}",
        FIX,
        path,  # the cause of the corruption probe's unchecked values, so that one question covers both
        doubt=None if prompt.names_file(path) else "the prompt does not name this file",
        ask=Ask(difference, (path,), files_behind(prompt.survey, output)),
        likelihood="high" if prompt.names_file(path) else "low",
        diff=diff,
    )


async def _run(context: ProbeContext) -> None:
    from gradeproof.code.mutators import mutants_of

    reference, survey = context.facts.reference, await context.survey()
    data = [output for output in survey.outputs if not is_code(output.path, output.data)]
    expected = {each.path: each.data for each in data[:MOST_FILES]}
    if not (reference and expected):
        raise NotApplicable("its reference is not a script that writes data")
    sources = [Source(file.path, file.data.decode(errors="replace")) for file in survey.solution]
    made = list(islice((each for source in sources for each in mutants_of(source)), MOST_MADE))
    context.places |= places_of(made)
    chosen = Random(0).sample(made, min(len(made), MOST_MUTANTS))
    candidates = [reference]
    for each in chosen:
        files = (f._replace(data=each.text.encode()) if f.path == each.source.path else f for f in reference.files)
        candidates.append(Candidate(each.name, "mutant", tuple(files)))
    again, *results = await context.call(partial(_left, candidates, list(expected)))
    # A file that the reference itself writes differently each time shows nothing.
    stable = {path: own for path, data in expected.items() if (own := _values(data)) == _values(again.get(path))}
    prompt, seen, expectations = Prompt(context.facts.prompt, survey), set(), []
    for mutation, candidate, left in zip(chosen, candidates[1:], results, strict=False):
        values = {path: _values(left.get(path)) for path in stable}
        changed = [path for path in stable if left.get(path) and values[path] != stable[path]]
        if changed and (key := repr(values)) not in seen:
            seen.add(key)
            path = min(changed, key=lambda each: not prompt.names_file(each))
            found = _contradiction(
                mutation.name, mutation.diff, Output(path, expected[path]), left[path] or b"", prompt
            )
            expectations.append(Expectation(candidate, if_full_marks(found), hostile=True))
    if not expectations:
        raise NotApplicable("no mutant of its scripts that was tried writes other values")
    await context.expect(expectations)


PROBE = Probe(
    "solve_mutants",
    ("corruption-missed",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=MOST_MUTANTS,
    takes=lambda task: isinstance(task, LeavesFiles),
)
