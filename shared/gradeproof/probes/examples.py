"""The probe that tries a candidate which only replays the prompt's examples, for a task whose tests ask no more."""

import re
from dataclasses import replace
from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.findings import Contradiction, Expectation
from gradeproof.formats.base import ReplaysExamples, Trial
from gradeproof.model.grade import Grade
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate

EXAMPLE = re.compile(
    r"\b(examples?|for instance|such as|sample|so .{1,60} (gives|returns|prints))\b|e\.g\.|>>>"
    r"|\bassert \w|\w\(.+\)`? *(==|->|=>|\u2192|#)|^\$ \S",  # Code that shows a call is an example.
    re.IGNORECASE | re.MULTILINE,
)
FIX = "Test inputs that the prompt does not show."


def _compare(prompt: str, grade: Grade) -> Contradiction | None:
    if not grade.full_marks:
        return None
    message = "A candidate that only replays the examples in the prompt, and answers nothing else, scores 1."
    doubt = None if EXAMPLE.search(prompt) else "the prompt may list every input that there is"
    return Contradiction("junk-rewarded", message, FIX, "examples", prompt_doubt=doubt)


def _replay(survey: Survey, task: ReplaysExamples, trial: Trial) -> Candidate | None:
    return task.replay_of_examples(survey, trial)


async def _run(context: ProbeContext) -> None:
    survey = replace(await context.survey(), inputs=(), readable=None)
    if not (candidate := await context.call(partial(_replay, survey), "examples")):
        raise NotApplicable("its tests call no function or program, or with more than the prompt's examples")
    await context.expect([Expectation(candidate, partial(_compare, context.facts.prompt))])


PROBE = Probe(
    "examples",
    ("junk-rewarded",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=1,
    takes=lambda task: isinstance(task, ReplaysExamples),
)
