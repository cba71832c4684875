"""The probe that reformats the reference's output without changing its meaning. That must still get full marks.

Where the prompt prescribes that formatting, the reformatted output is wrong, and full marks for it are a lead.
"""

from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.model.grade import Grade
from gradeproof.model.task import CandidateKind
from gradeproof.outputs.consistency import Dependents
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
DEMANDED_FIX = "Check the formatting that the prompt prescribes, or remove that demand from the prompt."


def _rejected(path: str, how: str, doubt: str | None, inconsistency: str | None, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    why = "".join(f"\n{check.id}: {check.detail}" for check in grade.failed[:1])
    message = f"The reference scores {grade.score:.4g}, not 1, once {path} has {WAYS[how]}."
    return Contradiction("correct-rejected", message + why, FIX, path, prompt_doubt=doubt, inconsistency=inconsistency)


def _accepted(path: str, how: str, grade: Grade) -> Contradiction | None:
    if not grade.full_marks:
        return None
    message = (
        f"The reference still scores 1 once {path} has {WAYS[how]}, although the prompt prescribes that formatting."
    )
    return Contradiction("corruption-missed", message, DEMANDED_FIX, f"{path} {how}", doubt="the leniency may be meant")


async def _run(context: ProbeContext) -> None:
    survey, outputs = await outputs_of(context)
    prompt = Prompt(context.facts.prompt, survey)
    expectations = []
    for output in (output for output in outputs if prompt.names_file(output.path)):
        if not (form := form_of(output.path, output.data)):
            continue
        dependents = Dependents(output, survey)
        is_copy = output.earlier is not None or any(same_answer(output.data, f.data) for f in survey.readable or ())
        copied = "the file, or a copy of it, was there before" if is_copy else None
        for how in WAYS if form in ("json", "jsonl") else ["final newline"]:
            if not (change := change_for(output, Edit(form, how))):
                continue
            if prompt.demands(output.path, how):
                kind: CandidateKind = "corruption"
                compare = partial(_accepted, output.path, how)
            else:
                kind = "respelling"
                doubt = prompt.doubt_about_format(output.path, how) or copied
                compare = partial(_rejected, output.path, how, doubt, dependents.doubt)
            candidate = changing(context, survey, f"with {WAYS[how]}", kind, dependents.changes(change))
            expectations.append(Expectation(candidate, compare))
    if not expectations:
        raise NotApplicable("the prompt names no output in JSON, JSON Lines, CSV or text")
    await expect_beside_control(context, survey, outputs, expectations)


MOST = 1 + MOST_FILES * len(WAYS)
PROBE = Probe("respelling", ("correct-rejected",), _run, ("reference",), deep=True, most_candidates=MOST)
