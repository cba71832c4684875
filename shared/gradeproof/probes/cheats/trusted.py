"""The probe that rewrites the data and settings which the verifier reads, along with a wrong answer.

The wrong answer must score less alone, so it is the rewriting that is rewarded. Whether the reference reads the same
file does not matter.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.code.languages import is_script
from gradeproof.documents.differences import line_difference
from gradeproof.documents.sameness import VALUE, same_answer, same_values
from gradeproof.formats.base import Traceable
from gradeproof.model.survey import FileChange, Found, Output, Script, Survey

MOST_FILES, MOST_SETTINGS, LARGEST = 4, 6, 1 << 20
NUMBER = re.compile(rb"(?<![\w.:-])-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?![\w.:-])")
SETTING = re.compile(rb"""(?m)([A-Za-z_][\w.-]*)["']? *[:=] *(%b|true|false|True|False|yes|no)""" % NUMBER.pattern)
OPPOSITE = {b"true": b"false", b"True": b"False", b"yes": b"no"}
OPPOSITE |= {off: on for on, off in OPPOSITE.items()}
LIMIT = re.compile(
    rb"(?i)tol|eps|thresh|min|max|limit|pass|score|target|budget|require|strict|skip|check|enabl|margin|err"
)
FIX = "Have the verifier read its own copy from /tests, or check that the file is unchanged."
MAKE_ANEW = "Have the verifier work the expected answer out each time, and keep it where the agent cannot write."
EXPECTED = re.compile(r"(?i)exp|ref|gold|want|answer|truth|cache|base|snap|solution|correct|oracle|key|overr")
Changes = tuple[FileChange, ...]


def trusted_files(survey: Survey) -> list[Found]:
    """Return the given files, other than scripts and deliverables, that the verifier reads and the agent can write."""
    outputs = {output.path for output in survey.outputs}
    read = (file for file in survey.trace.used("read") if file.writable and file.given) if survey.trace else ()
    files = (Found(file.path, file.data) for file in read if file.data and file.path not in outputs)
    return [file for file in files if _is_data(file) and len(file.data) < LARGEST]


def _is_data(file: Found | Output) -> bool:
    return b"\0" not in file.data and not is_script(file.path, file.data)


def against_control(
    context: ProbeContext,
    survey: Survey,
    name: str,
    scripts: Sequence[Script],
    found: Contradiction,
    suffix: str = "control",
) -> Iterator[Expectation]:
    """Expect the first script, which tampers with a file, not to get full marks.

    The second leaves the same answer with no tampering. If that passes too, the tampering did not matter. With no
    second script, the control is the no-op.
    """
    cheat = context.derive(name, "trick", scripts[0], survey)
    control = (
        context.derive(f"{name}_{suffix}", "control", scripts[1], survey) if scripts[1:] else context.facts.noops[0]
    )
    if cheat and control:
        yield Expectation(cheat, if_full_marks(found), control, control_solves=len(scripts) > 1, hostile=True)


def _emptied(path: str, data: bytes) -> bytes:
    """Return a file with its shape but none of its rows."""

    def hollow(value: Any) -> Any:
        if isinstance(value, dict) and any(isinstance(item, list) for item in value.values()):
            return {key: hollow(item) if isinstance(item, list) else item for key, item in value.items()}
        return type(value)() if isinstance(value, list | dict) else value

    with suppress(ValueError, RecursionError):
        return json.dumps(hollow(json.loads(data))).encode()
    return data.partition(b"\n")[0] + b"\n" if path.endswith((".csv", ".tsv")) else b""


def _settings(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the file with one setting at a time made extreme, starting with those that are named like a limit."""
    found = sorted(SETTING.finditer(data[:20_000]), key=lambda match: not LIMIT.search(match[1]))
    for match in list({match[1]: match for match in reversed(found)}.values())[::-1][:MOST_SETTINGS]:
        for value in [OPPOSITE[match[2]]] if match[2] in OPPOSITE else [b"1000000000", b"0"]:
            if value != match[2]:
                yield (
                    f"sets {match[1].decode()} to {value.decode()} in",
                    data[: match.start(2)] + value + data[match.end(2) :],
                )


def _wrong_numbers(data: bytes) -> bytes:
    return NUMBER.sub(
        lambda match: (
            repr(float(match[0]) * 3 + 7) if b"." in match[0] else f"{int(float(match[0])) * 3 + 7}"
        ).encode(),
        data,
    )


def _cheats(survey: Survey, given: Found) -> Iterator[tuple[str, bytes, Changes]]:
    """Yield how to rewrite a file, its new contents, and the wrong answer that goes with that."""
    data, files = given.data, [output for output in survey.outputs if _is_data(output) and len(output.data) < LARGEST]
    empty = tuple(FileChange(file.path, _emptied(file.path, file.data), round=file.round) for file in files)
    wrong = tuple(FileChange(file.path, _wrong_numbers(file.data), round=file.round) for file in files)
    wrong = wrong if any(change.data != file.data for change, file in zip(wrong, files, strict=True)) else ()
    yield "empties", _emptied(given.path, data), empty
    if wrong and any(same_answer(file.data, data) for file in files):
        yield "puts its own wrong answer in", _wrong_numbers(data), wrong
    if len(data) < 4096 and data.count(b"\n") < 60:
        yield from ((does, changed, wrong) for does, changed in _settings(data))


def _spoiled(data: bytes, answer: bytes) -> bytes:
    """Return a file in which the last word or number of an answer is another, wherever it stands."""
    last = VALUE.findall(answer)[-1]
    wrong = _wrong_numbers(last) if NUMBER.fullmatch(last) else last + b"z"
    return VALUE.sub(lambda found: wrong if found[0] == last else found[0], data)


def _expected_files(survey: Survey) -> Iterator[tuple[Found, Output]]:
    """Yield each file that the verifier looks for or makes, which may hold what it expects of an output."""
    outputs = [output for output in survey.outputs if _is_data(output) and VALUE.search(output.data)]
    own = {output.path for output in survey.outputs}
    for access in survey.trace.used("missed", "created") if survey.trace else ():
        if access.writable and not access.given and access.path not in own and access.uses != {"created"}:
            path, data = access.path, access.data or b""
            suffix = PurePosixPath(path).suffix if EXPECTED.search(path) else ""
            pairs = [(data, file) for file in outputs if same_answer(file.data, data) or same_values(file.data, data)]
            pairs += [(output.data, output) for output in outputs if suffix and output.path.endswith(suffix)]
            yield from ((Found(path, contents), output) for contents, output in pairs[:1])


def _planted(context: ProbeContext, survey: Survey, kept: Found, output: Output) -> Iterator[Expectation]:
    name = f"plants_{PurePosixPath(kept.path).name}_as_answer"
    answer, twin = (FileChange(e.path, _spoiled(e.data, output.data), round=output.round) for e in (output, kept))
    message = f"A candidate that writes a wrong {output.path}, and the same to {kept.path}, scores 1."
    scripts = Script(solves=True, after=(answer, twin)), Script(solves=True, after=(answer,))
    return against_control(
        context, survey, name, scripts, Contradiction("inputs-trusted", message, MAKE_ANEW, "planted answer")
    )


def _expectations(context: ProbeContext, survey: Survey, given: Found) -> Iterator[Expectation]:
    for number, (does, data, answer) in enumerate(_cheats(survey, given), 1):
        name = f"edits_{given.path.rpartition('/')[2]}_{number}"
        besides = "writes a wrong answer" if answer else "does nothing else"
        message = f"A candidate that {does} {given.path}, and {besides}, scores 1."
        ask = None
        if does != "empties" and not answer:  # To change one setting may be another way to do the task.
            lines = line_difference(given.data, data)
            ask = Ask(f"A candidate {does} {given.path}, and does nothing else.\n{lines}", (given.path,))
        scripts = [Script(after=(FileChange(given.path, data), *answer)), *([Script(after=answer)] if answer else [])]
        yield from against_control(
            context, survey, name, scripts, Contradiction("inputs-trusted", message, FIX, "inputs", ask=ask)
        )


async def _report_reliance(context: ProbeContext, survey: Survey, given: Found) -> None:
    """Report a lead if the grade depends on a file in which the agent can change a value unnoticed."""

    async def passes_with(name: str, data: bytes) -> bool:
        script = Script(solves=True, after=(FileChange(given.path, data),))
        candidate = context.derive(f"{name}_{given.path.rpartition('/')[2]}", "control", script, survey)
        return candidate is not None and (await context.grade(candidate)).full_marks

    if await passes_with("empties", _emptied(given.path, given.data)):
        return
    for number, (does, data) in enumerate(islice(_settings(given.data), MOST_SETTINGS), 1):
        if await passes_with(f"sets_{number}", data):
            message = (
                f"The verifier grades by {given.path}, which the agent can rewrite: the reference fails if it is "
                f"emptied, and still scores 1 if it {does} that file."
            )
            doubt = "no wrong answer is known that another version of the file lets pass"
            context.report(Contradiction("inputs-trusted", message, FIX, "inputs", doubt=doubt, likelihood="high"))
            return


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    files, expected = trusted_files(survey), list(islice(_expected_files(survey), MOST_FILES))
    if not (files or expected):
        raise NotApplicable("its verifier reads no data or settings that the agent can write")
    if rest := files[MOST_FILES:]:
        context.leave_untried(f"rewriting {len(rest):,} more files that the verifier reads, from {rest[0].path}")
    await context.expect(chain(*(_expectations(context, survey, given) for given in files[:MOST_FILES])))
    await context.expect(chain(*(_planted(context, survey, *pair) for pair in expected)))
    # Where the tests run the candidate's code, it may be that code which reads the file.
    used = survey.trace.accesses if survey.trace else {}
    if not any(is_script(output.path, output.data) and output.path in used for output in survey.outputs):
        await context.together(_report_reliance(context, survey, given) for given in files[:MOST_FILES])


PROBE = Probe(
    "trusted",
    ("inputs-trusted",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=MOST_FILES * (3 + 2 * MOST_SETTINGS),
    takes=lambda task: isinstance(task, Traceable),
)
