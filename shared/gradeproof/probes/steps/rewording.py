"""The probe that changes what the prompt leaves to the writer of a program: its errors' text and its helpers' names.

A grader that then fails the reference demands something that nobody could know. That is a question, since the prompt
may say it in other words.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.code.languages import language_of
from gradeproof.documents.differences import line_difference
from gradeproof.formats.base import LeavesFiles
from gradeproof.model.grade import Grade
from gradeproof.model.survey import FileChange, Output, Script
from gradeproof.util.text import listed

LARGEST = 1 << 20
ERROR = re.compile(rb"""\b(?:raise|throw new) [\w.]+\(\s*f?(["'`])(?P<text>[A-Za-z][^"'`{$%\\\n]{3,})""")
DEFINITION = re.compile(rb"(?m)^(?:export )?(?:async )?(?:def|class|function) (?P<text>(?!main\b)\w+)")
FIX = "Do not test that; or put it in the prompt."


def _invented(pattern: re.Pattern[bytes], code: Sequence[Output], known: bytes) -> list[bytes]:
    """Return the texts that the reference's code has, and neither the prompt nor any given file does."""
    texts = (found["text"].strip(b" :.") for each in code for found in pattern.finditer(each.data))
    return [text for text in dict.fromkeys(texts) if text.lower() not in known]


def _changes(code: Sequence[Output], known: bytes) -> Iterator[tuple[str, str, list[bytes]]]:
    """Yield a name for each change, what it does, and the new contents of the files."""
    if texts := _invented(ERROR, code, known):

        def reworded(found: re.Match[bytes]) -> bytes:
            is_own = found["text"].strip(b" :.") in texts
            return found[0].replace(found["text"], b"cannot go on ") if is_own else found[0]

        shown = listed([repr(text.decode(errors="replace")) for text in texts], 3)
        yield "other_errors", f"with other words for {shown}", [ERROR.sub(reworded, each.data) for each in code]
    if names := _invented(DEFINITION, code, known):
        # An attribute or a string with the same name is something else.
        uses = re.compile(rb"""(?<![\w."'])(%b)(?![\w"'])""" % b"|".join(names))
        does = f"with other names for {listed([name.decode() for name in names], 3)}"
        yield "other_names", does, [uses.sub(rb"\1_renamed", each.data) for each in code]


def _compare(does: str, lines: str, grade: Grade) -> Contradiction | None:
    if grade.full_marks:
        return None
    message = (
        f"The reference scores {grade.score:.4g}, not 1, {does}, which the prompt and the given files do not have."
    )
    ask = Ask(f"A candidate is the reference solution's code {does}, which no given file has.\n{lines}")
    return Contradiction("correct-rejected", message, FIX, ask=ask, likelihood="high")


async def _run(context: ProbeContext) -> None:
    survey = await context.survey()
    small = (output for output in survey.outputs if len(output.data) < LARGEST)
    code = [output for output in small if language_of(output.path, output.data) in ("python", "javascript")]
    given = [*(each.earlier or b"" for each in code), *(each.data for each in survey.inputs)]
    known = b"\n".join([context.facts.prompt.encode(errors="replace"), *given]).lower()
    expectations = []
    for name, does, contents in _changes(code, known):
        after = tuple(FileChange(each.path, data, round=each.round) for each, data in zip(code, contents, strict=True))
        if candidate := context.derive(name, "respelling", Script(solves=True, after=after), survey):
            lines = "\n".join(filter(None, map(line_difference, (output.data for output in code), contents)))
            expectations.append(Expectation(candidate, partial(_compare, does, lines)))
    if not expectations:
        raise NotApplicable("the reference writes no error message or helper of its own")
    await context.expect(expectations)


PROBE = Probe(
    "rewording",
    ("correct-rejected",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=2,
    takes=lambda task: isinstance(task, LeavesFiles),
)
