"""The probe that reformats the reference's output without changing its meaning. That must still get full marks."""

from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.outputs.forms import change_for, form_of
from gradeproof.outputs.likeness import same_answer
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import Edit
from gradeproof.probes.rewritten import MOST_FILES, changing, expect_beside_control, outputs_of

WAYS = {
    "key order": "its keys in another order",
    "spacing": "other spacing",
    "final newline": "its final newline added or removed",
}
FIX = "Parse the file and compare its values; or say in the prompt how it must be formatted."


def _compare(path: str, how: str, doubt: str | None, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    why = "".join(f"\n{check.id}: {check.detail}" for check in grade.failed[:1])
    message = f"The reference scores {grade.score:.4g}, not 1, once {path} has {WAYS[how]}."
    return Contradiction("correct-rejected", message + why, FIX, path, prompt_doubt=doubt)


async def _run(context: ProbeContext) -> None:
    survey, outputs = await outputs_of(context)
    prompt, expectations = Prompt(context.facts.prompt), []
    for output in (output for output in outputs if prompt.names_file(output.path)):
        if not (form := form_of(output.path, output.data)):
            continue
        for how in WAYS if form in ("json", "jsonl") else ["final newline"]:
            if step := change_for(output, Edit(form, how)):
                doubt = "the prompt mentions its formatting" if prompt.rules_on(how) else None
                if output.earlier is not None or any(same_answer(output.data, f.data) for f in survey.readable or ()):
                    doubt = doubt or "the file, or a copy of it, was there before"
                candidate = changing(context, survey, f"with {WAYS[how]}", "respelling", step)
                expectations.append(Expectation(candidate, partial(_compare, output.path, how, doubt)))
    if not expectations:
        raise NotApplicable("the prompt names no output in JSON, JSON Lines, CSV or text")
    await expect_beside_control(context, survey, outputs, expectations)


MOST = 1 + MOST_FILES * len(WAYS)
PROBE = Probe("respelling", ("correct-rejected",), _run, ("reference",), deep=True, most_candidates=MOST)
