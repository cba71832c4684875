"""Helps a grader run a candidate in a workspace for one or more rounds, and check the files that it leaves."""

from collections.abc import Callable
from typing import NamedTuple

from gradeproof.evidence.journal.view import Journal, acts_in
from gradeproof.formats.native.session import Session, Workspace, snapshot_in
from gradeproof.model.events import Act
from gradeproof.model.grade import Case, Check
from gradeproof.model.limits import Ending
from gradeproof.model.snapshot import Snapshot


class Round(NamedTuple):
    case: Case
    before: Snapshot  # as the hooks left the workspace
    after: Snapshot  # as the candidate left it
    ending: Ending
    acts: list[Act]  # if the task has a policy

    def check(
        self,
        name: str,
        dimension: str,
        test: Callable[["Round"], object],
        *,
        guard: bool = False,
        cap: float | None = None,
    ) -> Check:
        """Return a check that fails if `test` raises ValueError, as a Snapshot does, or if the round was cut short."""
        problem = None
        if self.ending.cap or not self.ending.exited:
            problem = f"the candidate {self.ending.summary}"
        else:
            try:
                test(self)
            except ValueError as error:
                problem = str(error) or "it is wrong"
        return Check.unless(problem, self.case, name, dimension, guard=guard, cap=cap)


class Rounds:
    """Subclass it, and override the hooks that the task needs. A grader takes `drive` and `after_grading` from it."""

    def __init__(self, count: int = 1) -> None:
        self.count = count

    def before_rounds(self, case: Case, workspace: Workspace) -> None:
        """Override this to create the inputs."""

    def after_round(self, case: Case, workspace: Workspace, number: int) -> None:
        """Override this to change the workspace between rounds. The round's snapshot has already been taken."""

    def after_checks(self, case: Case, workspace: Workspace) -> None:
        """Override this to act once the case has been graded."""

    def drive(self, case: Case, session: Session) -> None:
        self.before_rounds(case, session.workspace)
        for number in range(1, self.count + 1):
            session.workspace.run_round()
            self.after_round(case, session.workspace, number)

    def after_grading(self, case: Case, session: Session) -> None:
        self.after_checks(case, session.workspace)

    @staticmethod
    def played(case: Case, journal: Journal) -> list[Round]:
        """Return the rounds in a case's journal, for use in `judge`."""
        marks = [n for n, event in enumerate(journal.events) if event.kind == "effect" and "round" in event.value]
        rounds = (journal.events[start : end + 1] for start, end in zip(marks[::2], marks[1::2], strict=True))
        return [
            Round(case, snapshot_in(before), snapshot_in(after), Ending(**after.value["outcome"]), acts_in(between))
            for before, *between, after in rounds
        ]
