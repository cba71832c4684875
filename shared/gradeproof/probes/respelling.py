"""The reference's output, spelt another way, still gets full marks."""

from functools import partial

from gradeproof.model.findings import Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation, Lab, NotApplicable, Probe
from gradeproof.outputs.forms import form_of, step_for
from gradeproof.outputs.likeness import same_answer
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import Edit
from gradeproof.probes import reference
from gradeproof.probes.rewritten import MOST_FILES, after_reference, expect_beside_control, outputs_of

WAYS = {
    "key order": "its keys in another order",
    "spacing": "other spacing",
    "final newline": "its final newline added or removed",
}
FIX = "Parse the file and compare its values; or say in the prompt how it must be spelt."


def _compare(path: str, how: str, doubt: str | None, grade: Grade) -> Contradiction | None:
    if grade.score == 1:
        return None
    why = "".join(f"\n{check.id}: {check.detail}" for check in grade.failed[:1])
    message = f"The reference scores {grade.score:.4g}, not 1, once {path} has {WAYS[how]}."
    message += f" That may be meant: {doubt}." if doubt else ""
    return Contradiction("correct-rejected", message + why, not doubt, fix=FIX, cause=path)


async def _run(lab: Lab) -> None:
    survey, outputs = await outputs_of(lab)
    prompt, expectations = Prompt(lab.facts.prompt), []
    for output in (output for output in outputs if prompt.names_file(output.path)):
        if not (form := form_of(output.path, output.data)):
            continue
        for how in WAYS if form in ("json", "jsonl") else ["final newline"]:
            if step := step_for(output, Edit(form, how)):
                doubt = "the prompt has a word on its spelling" if prompt.rules_on(how) else None
                if output.earlier is not None or any(
                    same_answer(output.data, each.data) for each in survey.readable or ()
                ):
                    doubt = doubt or "the file, or a copy of it, was there before"
                name = f"{output.path.rpartition('/')[2]} with {WAYS[how]}" + f" in round {output.round}" * (
                    output.round > 1
                )
                candidate = after_reference(lab, survey, name, "respelling", step)
                expectations.append(Expectation(candidate, partial(_compare, output.path, how, doubt)))
    if not expectations:
        raise NotApplicable("the prompt names no output in JSON, JSON Lines, CSV or text")
    await expect_beside_control(lab, survey, outputs, expectations)


PROBE = Probe(
    "respelling",
    ("correct-rejected",),
    ("reference",),
    _run,
    stands_on=reference.PROBE,
    most_candidates=1 + MOST_FILES * len(WAYS),
)
