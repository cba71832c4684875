"""The expectation of any correct solution."""

from gradeproof.model.findings import Code, Contradiction
from gradeproof.model.grade import Grade
from gradeproof.model.probe import Expectation
from gradeproof.model.task import Candidate
from gradeproof.util.text import counted


def expect_full_marks(candidate: Candidate, code: Code, called: str) -> Expectation:
    def compare(grade: Grade) -> Contradiction | None:
        if grade.score == 1 and grade.resolved:
            return None
        if failed := grade.failed:
            why = f"It fails {counted(len(failed), 'check')}. {failed[0].id}: {failed[0].detail}"
        else:
            why = "It passes every check, but a case has only guards, and those cannot be earned."
        return Contradiction(code, "\n".join([f"{called} scores {grade.score:.4g}, not 1. {why}", *grade.notes]))

    return Expectation(candidate, compare)
