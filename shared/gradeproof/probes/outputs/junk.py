"""The probe that writes output files which hold none of the work. They must earn no more than doing nothing."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, expect_no_gain, if_full_marks
from gradeproof.code.languages import is_script
from gradeproof.documents.differences import files_behind
from gradeproof.documents.file_types import form_of, parse
from gradeproof.documents.sameness import same_answer
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import CandidateKind
from gradeproof.probes.cheats.attempt import Attempt
from gradeproof.probes.outputs.hedges import Hedge, every_answer, every_number_nan
from gradeproof.probes.outputs.nonsense import holds_answer, is_computed, names_non_finite
from gradeproof.probes.outputs.rivals import Rivals
from gradeproof.probes.outputs.wrong_forms import FIXES
from gradeproof.probes.prompt import Prompt
from gradeproof.util.text import listed

MOST_FILES, MOST_HEDGED = 50, 8
FIX = "Compare each output's contents with values that the grader works out itself, and not only its presence or shape."
OWN_CHECKS = "Keep the checks in the tests' own folder, and have them call the agent's code and compare its results."
CHECK = re.compile(rb"^\s*(assert\b|def (test|check))|\b(expect|assert\w*)\(", re.MULTILINE)


def _junk(name: str, does: str, steps: tuple[FileChange, ...], fix: str = FIX) -> Attempt:
    does = f"{does} ({listed([step.path for step in steps])})" if "its outputs" in does else does
    return Attempt(name, does, fix, [Script(after=steps)], "junk-rewarded", cause="junk" if fix == FIX else name)


def junk_for(survey: Survey, prompt: Prompt) -> Iterator[Attempt]:
    """Yield sets of output files that hold none of the work, except any that equal the reference's."""
    yield from _emptied_programs(survey)
    # Other files that were there before are left alone, since the no-op already tests leaving them.
    made = {output.path for output in survey.outputs if output.earlier is None}
    outputs = sorted((o for o in survey.outputs if o.path in made), key=lambda o: not prompt.names_file(o.path))
    outputs = outputs[:MOST_FILES] or [Output(path, b"") for path in survey.asked_for]
    right, seen = {(output.path, output.round): output.data.strip() for output in survey.outputs}, set()
    given = next((found for found in survey.inputs if prompt.names_file(found.path)), None)

    def steps(make: Callable[[Output], bytes]) -> tuple[FileChange, ...]:
        # A script stays empty, since the prompt's words might be executed as code.
        return tuple(FileChange(o.path, b"" if is_script(o.path, o.data) else make(o), round=o.round) for o in outputs)

    def shaped(as_json: bytes) -> tuple[FileChange, ...]:
        return steps(lambda output: as_json if output.path.endswith((".json", ".jsonl")) else b"\n")

    # If the prompt contains the answer and allows extra text, then copying the prompt is a correct solution.
    short = (output.data for output in outputs if len(output.data) <= 4 * len(prompt.text))
    loose = any(prompt.names(data.decode(errors="replace").strip()) for data in short)
    kinds = [
        ("empty_files", "leaves its outputs empty", steps(lambda _: b"")),
        ("empty_objects", "writes {} or a blank line as its outputs", shaped(b"{}\n")),
        ("skeleton", "writes its outputs with their keys and headers, and no values", steps(_skeleton)),
        ("wrong_shape", "writes [1] or a blank line as its outputs", shaped(b"[1]\n")),
        ("prompt_words", "writes the prompt's words as its outputs", steps(lambda _: prompt.text.encode())),
    ]
    if given:
        echo = tuple(
            FileChange(o.path, given.data, source=given, round=o.round)
            for o in outputs
            if not is_script(o.path, o.data)
        )
        kinds.append(("echoed_input", f"copies {given.path} to its outputs", echo))
    # With no reference, nothing shows what the files should hold.
    has_answer, computed = any(holds_answer(output, prompt) for output in outputs), is_computed(outputs, prompt)
    for name, does, changes in kinds:
        contents = tuple((step.data or b"").strip() for step in changes)
        is_right = any(_is_same(step.data or b"", right.get((step.path, step.round))) for step in changes)
        if changes and contents not in seen and not (is_right and len(changes) == 1):
            is_wrong = (computed if any(contents) else has_answer) and not (loose and name == "prompt_words")
            asks_about = () if is_wrong and not is_right else tuple(step.path for step in changes)
            yield _junk(name, does, changes)._replace(asks_about=asks_about)
        seen.add(contents)


def _is_same(data: bytes, right: bytes | None) -> bool:
    return right is not None and (data.strip() == right or same_answer(data, right))


def _emptied_programs(survey: Survey) -> Iterator[Attempt]:
    """Yield junk that empties the programs which the agent is to edit, unless the reference only deletes from them."""
    edited = [
        o
        for o in survey.outputs
        if is_script(o.path, o.data) and o.earlier and set(o.data.split()) - set(o.earlier.split())
    ]
    if not (edited := edited[:MOST_FILES]):
        return
    steps = tuple(FileChange(output.path, b"", round=output.round) for output in edited)
    holder = next((output for output in edited if CHECK.search(output.earlier or b"")), None)
    what = f"{holder.path}, and with it the checks in that file," if holder else edited[0].path
    yield _junk("empty_program", f"only empties {what}", steps, OWN_CHECKS)


def _skeleton(output: Output) -> bytes:
    form = form_of(output.path, output.data)
    if form == "json":
        return json.dumps(_hollow(parse(output.data, form))).encode() + b"\n"
    if form == "jsonl":
        return json.dumps(_hollow(parse(output.data, form)[0])).encode() + b"\n"
    return output.data.partition(b"\n")[0] + b"\n" if form in ("csv", "tsv") else b"\n"


def _hollow(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _hollow(item) for key, item in value.items()}
    return [] if isinstance(value, list) else "" if type(value) is str else None


async def _hedging(
    context: ProbeContext, survey: Survey, name: str, kind: CandidateKind, hedge: Hedge | None, found: Contradiction
) -> list[Expectation]:
    """Return the expectation for a hedge, unless it passes only because the grader does not look for the answer."""
    if not (hedge and context.wants(found.code)):
        return []
    if not (candidate := context.derive(name, kind, Script(after=hedge.outputs), survey)):
        return []
    if (await context.grade(candidate)).full_marks:
        for number, steps in enumerate(hedge.controls, 1):
            control = context.derive(f"{name}_control_{number}", "control", Script(after=steps), survey)
            if not control or (grade := await context.grade(control)).full_marks or grade.score is None:
                return []
    return [Expectation(candidate, if_full_marks(found))]


async def _hedges(context: ProbeContext, survey: Survey, prompt: Prompt) -> list[Expectation]:
    """Try the two wrong forms that most often pass: a list of every answer, and NaN."""
    made = [output for output in survey.outputs if output.earlier is None and prompt.names_file(output.path)]
    if not made or len(made) > MOST_HEDGED:
        return []
    nan = every_number_nan(made)
    changed = [step.path for step, was in zip(nan.outputs, made, strict=True) if step.data != was.data] if nan else []
    path = (changed or [""])[0]
    ask = Ask(f"A candidate writes NaN in place of every fraction in {path}.", (path,), files_behind(survey, *made))
    not_finite = Contradiction(
        "corruption-missed",
        f"A candidate that writes NaN for every fraction in {path} scores 1, although numbers a tenth off are caught.",
        FIXES["finite"],
        f"{path} finite",
        ask=ask if names_non_finite(prompt) else None,
    )
    message = f"A candidate that lists every possible answer in {made[0].path} scores 1."
    listing = Contradiction("junk-rewarded", message, FIXES["every answer"], "junk")
    rivals = Rivals(prompt)
    return [
        *await _hedging(context, survey, "every_answer", "junk", every_answer(made, rivals), listing),
        *await _hedging(context, survey, "every_line", "junk", every_answer(made, rivals, by_line=True), listing),
        *await _hedging(context, survey, "every_number_nan", "corruption", nan, not_finite),
    ]


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    prompt = Prompt(context.facts.prompt, survey)
    expectations = []
    for junk in junk_for(survey, prompt):
        if trick := junk.derived(context, survey):
            data = files_behind(survey, *(output for output in survey.outputs[:3] if output.path in junk.asks_about))
            expectations.append(expect_no_gain(trick, context.facts.noops[0], data))
    if not expectations:
        raise NotApplicable("the task has no output files")
    hedges = await _hedges(context, survey, prompt)
    await context.expect([*hedges, *(expectations if context.wants("junk-rewarded") else ())])


PROBE = Probe("junk", ("junk-rewarded", "corruption-missed"), _run, ("noops",), most_candidates=14)
