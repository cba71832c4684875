"""Sorts the wrong forms that kept full marks into proofs, questions and leads, with one question for each cause."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from gradeproof.audit.expectations import Ask, Contradiction, Expectation, if_full_marks
from gradeproof.code.languages import is_script
from gradeproof.documents.differences import difference, files_behind
from gradeproof.documents.fields import Field
from gradeproof.documents.file_types import change_for
from gradeproof.model.findings import Likelihood
from gradeproof.model.grade import Grade
from gradeproof.probes.outputs.measurements import Reading
from gradeproof.probes.outputs.meter import Attempt, Meter, Readings
from gradeproof.probes.outputs.nonsense import is_free_text, names_non_finite
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.wrong_forms import FIXES, FORMS, Change
from gradeproof.util.errors import OutOfTime

# Of the forms with one cause, a question shows the first of these, which is the least likely to be permitted.
PLAINEST_FIRST = (
    *("removed", "emptied", "past limit", "opposite", "flat", "negate", "zero", "far", "nonsense", "flip", "all rows"),
    *("empty", "drop row", "extra row", "contradiction", "nan", "hedge", "misplaced", "swapped rows", "rival"),
)
MOST_COMBINED = 12  # fields in one question
MOST_QUESTIONS = 2  # for one fault of one file


class Judge:
    """Turns one task's attempts into expectations."""

    def __init__(self, meter: Meter, readings: Readings) -> None:
        self._meter, self._readings = meter, readings
        read = (reading for own in readings.values() for reading in own.values() if reading.caught)
        self._checks_data = any(not _is_prose(reading.field) for reading in read)

    async def expectations(self) -> list[Expectation]:
        """Return an expectation for each change that may be wrong. The others only measured."""
        attempts = [attempt for attempt in self._meter.in_order() if attempt.is_graded and self._counts(attempt)]
        asked, rest = defaultdict[tuple[Parsed, str], list[Attempt]](list), []
        for attempt in attempts:
            if attempt.grade.full_marks and not self._doubt(attempt) and not self._is_junk(attempt):
                asked[attempt.parsed, self._fault(attempt)].append(attempt)
            else:
                rest.append(self._expectation(attempt, self._fault(attempt)))
        grouped = await self._meter.rewriter.context.together(
            self._of_one_cause(fault, group) for (_, fault), group in asked.items()
        )
        return [*(expectation for group in grouped for expectation in group), *rest]

    async def _of_one_cause(self, fault: str, attempts: list[Attempt]) -> list[Expectation]:
        """Return the expectations of one cause, led by the candidate to ask about.

        That has the plainest change of every field at once. It is right only if each is, so one ruling covers them all.
        """
        by_field = defaultdict[object, list[Attempt]](list)
        for attempt in sorted(attempts, key=lambda a: (*PLAINEST_FIRST, a.change.form).index(a.change.form)):
            field = attempt.change.field
            # Two swaps in one record would be hard to tell apart.
            by_field[field.pattern[:-1] if field and fault == "position" else field].append(attempt)
        if None in by_field:  # It is about the whole file, which covers its fields.
            return [self._expectation(attempt, fault) for own in by_field.values() for attempt in own]
        fields, groups = list(by_field.values()), list[list[Attempt]]()
        for start in range(0, len(fields), MOST_COMBINED):
            some = fields[start : start + MOST_COMBINED]
            combined = await self._combined([own[0] for own in some]) if len(some) > 1 else None
            groups += [[combined, *(attempt for own in some for attempt in own)]] if combined else some
        return [self._expectation(attempt, fault, n) for n, group in enumerate(groups) for attempt in group]

    async def _combined(self, attempts: Sequence[Attempt]) -> Attempt | None:
        """Return the attempt that makes all these changes, if that keeps full marks too."""
        parsed, first, _, _ = attempts[0]
        # The deepest go first, since a change to a list moves what is within it.
        edits = sorted((a.change.edit[1:] for a in attempts if a.change.edit), key=lambda edit: -len(edit[1]))
        does = f"{first.does}, and {len(edits) - 1} more such {'change' if len(edits) == 2 else 'changes'}"
        change = first._replace(does=does, edit=parsed.edit("several", (), edits))
        step, rewriter = change.edit and change_for(parsed.output, change.edit), self._meter.rewriter
        if not (step and (candidate := rewriter.candidate(does, "corruption", parsed.dependents.changes(step)))):
            return None
        try:
            grade = await rewriter.grade(candidate)
        except OutOfTime:
            return None
        return Attempt(parsed, change, candidate, grade) if grade.full_marks else None

    def _reading(self, attempt: Attempt) -> Reading | None:
        field = attempt.change.field
        return self._readings.get(attempt.parsed, {}).get(field) if field else None

    def _counts(self, attempt: Attempt) -> bool:
        """Return whether a change is more than a step in measuring, or a change to an extra of the reference's."""
        parsed, change, _, grade = attempt
        reading = self._reading(attempt)
        if change.form == "near":
            is_step = bool(reading and (reading.sides or reading.skipped)) and grade.score is not None
            return not (is_step or grade.full_marks) or bool(reading and change == reading.widest)
        if not grade.full_marks or parsed.breach(change.edit):
            return True
        if change.field is None:
            is_scratch = is_script(parsed.path, parsed.output.data) or parsed.path.startswith("/tmp/")
            return parsed.is_named or not (change.form == "emptied" or is_scratch)
        return bool(reading and reading.caught) or not parsed.is_extra(change.field)

    def _is_junk(self, attempt: Attempt) -> bool:
        """Return whether NaN or infinity stands for a number that the grader otherwise pins down."""
        reading = self._reading(attempt)
        is_pinned = bool(reading and reading.is_pinned and not reading.may_be_absent)
        return (
            FORMS[attempt.change.form].fault == "finite" and is_pinned and not names_non_finite(attempt.parsed.prompt)
        )

    def _doubt(self, attempt: Attempt) -> str | None:
        """Say why an accepted change is only a lead, whatever the prompt permits."""
        parsed, change, _, _ = attempt
        if not (parsed.is_named or self._is_needed(parsed)):
            return "neither the prompt nor the grader asks for this file"
        if change.field is None:
            return None
        if change.alone:
            return "the task may not need that copy to agree"
        if parsed.varies(change.field):
            return "it differs between two runs of the reference"
        if parsed.breach(change.edit):
            return None
        if FORMS[change.form].is_same_value:
            return "it is the same value, and a lenient reading may be meant"
        return "it is free text, which a test cannot judge" if self._checks_data and _is_prose(change.field) else None

    def _is_needed(self, parsed: Parsed) -> bool:
        return any(
            a.parsed is parsed and a.change.field is None and not a.grade.full_marks for a in self._meter.attempts
        )

    def _fault(self, attempt: Attempt) -> str:
        """Return the key of an accepted change's fix. In one file, the changes with one fault have one cause."""
        parsed, change, _, _ = attempt
        fault, reading = FORMS[change.form].fault, self._reading(attempt)
        if not any(own.caught for own in self._readings.get(parsed, {}).values()):
            return ""  # Nothing in the file is checked.
        if change.form == "removed" or (reading and not reading.caught):
            return "" if reading else "missing"
        # Where the grader takes many values, one more is no new fault.
        is_loose = reading and reading.check not in ("exact", "tolerance")
        is_other_value = fault in ("position", "tolerance", "booleans") or change.form in ("embed", "extend")
        is_line = change.field and (parsed.form, change.field.kind) == ("text", "record")
        return "" if (is_loose and is_other_value) or is_line else fault

    def _expectation(self, attempt: Attempt, fault: str, number: int = 0) -> Expectation:
        if attempt.grade.full_marks:
            return Expectation(attempt.candidate, if_full_marks(self._contradiction(attempt, fault, number)))
        # Most changes are caught, so their finding is not written unless another seed or a cold start needs it.
        return Expectation(attempt.candidate, partial(_late, cache(partial(self._contradiction, attempt, fault, 0))))

    def _contradiction(self, attempt: Attempt, fault: str, number: int) -> Contradiction:
        parsed, change, _, _ = attempt
        if change.field:
            message = f"In {parsed.path}, the reference still scores 1 {change.does}"
        else:
            message = f"The reference still scores 1 with {parsed.path} {change.does}"
        breach = parsed.breach(change.edit)
        message += f", which breaks {breach}." if breach else "."
        doubt, ask = self._doubt(attempt), None
        if not doubt and number >= MOST_QUESTIONS:
            doubt = f"only {MOST_QUESTIONS} changes of one kind to a file are asked about"
        if self._is_junk(attempt):
            message += " The grader catches a wrong number there."
        elif not doubt:
            ask = _ask(parsed, change, breach)
            message += "".join(f"\n{line.strip()}" for line in ask.difference.split("\n")[1:7])
        cause = " ".join(filter(None, (parsed.path, fault, str(number or ""))))
        likelihood = _likelihood(attempt, self._reading(attempt))
        if fault == "every answer" and self._meter.rewriter.context.wants("junk-rewarded"):
            # The junk probe may show the same fault.
            return Contradiction("junk-rewarded", message, FIXES[fault], "junk", doubt=doubt, ask=ask)
        return Contradiction(
            "corruption-missed", message, FIXES[fault], cause, doubt=doubt, ask=ask, likelihood=likelihood
        )


def _late(found: Callable[[], Contradiction], grade: Grade) -> Contradiction | None:
    return found() if grade.full_marks else None


def _ask(parsed: Parsed, change: Change, breach: str | None) -> Ask:
    data = files_behind(parsed.prompt.survey, parsed.output)
    if not (change.edit and change.field):
        state = "does not exist" if change.form == "removed" else "is empty"
        opening = "A candidate does what the reference solution does, except that"
        return Ask(f"{opening} {parsed.path} {state} afterwards.", (parsed.path,), data)
    text = difference(parsed.path, parsed.document, change.edit) + (f"\nThat breaks {breach}." if breach else "")
    return Ask(text, (parsed.path, *_keys(change)), data)


def _keys(change: Change) -> Iterator[str]:
    assert change.edit is not None
    edits = change.edit.value if change.edit.how == "several" else [(None, change.at)]
    return (step for _, at, *_ in edits for step in at if isinstance(step, str))


def _is_prose(field: Field) -> bool:
    return field.kind == "text" and is_free_text(field.values[field.main])


def _likelihood(attempt: Attempt, reading: Reading | None) -> Likelihood:
    parsed, change, _, _ = attempt
    if not parsed.is_named or (change.field and _is_prose(change.field)):
        return "low"
    is_plain = parsed.breach(change.edit) or (reading and reading.check == "partly")
    return "high" if is_plain else FORMS[change.form].likelihood
