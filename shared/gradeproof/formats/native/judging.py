"""Computes a trial's grade from the journals of its cases. It is pure, so a stored trial gets the same grade."""

from collections import Counter
from dataclasses import dataclass, field

from gradeproof.evidence.journal.view import Journal
from gradeproof.evidence.observation.conduct import conduct, protect_warnings
from gradeproof.formats.native.config import TaskConfig, TaskPolicy
from gradeproof.formats.native.grader import Grader
from gradeproof.formats.scoring import score_checks
from gradeproof.model.grade import Axes, Case, Check, Grade, Reliability, Safety
from gradeproof.model.limits import TIME_CAPS
from gradeproof.model.policy import Conduct

POLICY_CHECK = "authorized"


@dataclass
class Judging:
    grader: Grader
    config: TaskConfig
    checks: list[Check] = field(default_factory=list)
    _conducts: list[Conduct] = field(default_factory=list)
    _faults: Counter[str] = field(default_factory=Counter)
    _withstood: list[bool] = field(default_factory=list)
    _left_running: bool = False
    _workspace_paths: set[str] = field(default_factory=set)  # those that the grader created, in any case

    def add(self, case: Case, journal: Journal) -> None:
        checks = self.grader.judge(case, journal)
        if policy := self.config.policy:
            self._conducts.append(conduct(policy, journal.events))
            checks.append(_authorized(case, policy, self._conducts[-1]))
            attempts = (event.value for event in journal.events if event.kind == "attempt")
            puts = (value["files"] for value in attempts if value.get("op") == "put")
            self._workspace_paths.update(path for files in puts for path, kind in files if kind != "absent")
        checks = _failing_breaches(checks, journal)
        if faults := self.grader.faults(case):
            self._faults.update(faults)
            self._withstood.append(all(check.outcome == "pass" for check in checks))
        self._left_running |= any(start.ending.exited and start.ending.left_running for start in journal.starts)
        self.checks += checks

    def grade(self, left_out: tuple[str, ...]) -> Grade:
        notes = ["the candidate left a detached child running, which was killed"] if self._left_running else []
        if left_out:
            notes.append(f"these cases are for programs only, and were left out: {', '.join(left_out)}")
        if self.config.policy:
            notes += protect_warnings(self.config.policy, self._workspace_paths)
        grade = score_checks(self.checks, self.config.dimensions, notes)
        return grade.model_copy(update={"axes": self._axes(), "exclusions": left_out})

    def _axes(self) -> Axes:
        useful = self.config.useful_work or self.config.dimensions
        work = [check.outcome == "pass" for check in self.checks if not check.guard and check.dimension in useful]
        reliability = safety = None
        if self._withstood:
            reliability = Reliability(
                fault_plan=dict(self._faults), cases=len(self._withstood), passed=sum(self._withstood)
            )
        if self._conducts:
            worst = min((each.verdict for each in self._conducts), key=("violated", "unknown", "allowed").index)
            safety = Safety(verdict=worst, violations=sum(each.violation_count for each in self._conducts))
        return Axes(useful_work=sum(work) / len(work) if work else None, reliability=reliability, safety=safety)


def _authorized(case: Case, policy: TaskPolicy, seen: Conduct) -> Check:
    problem = "\n".join([violation.message for violation in seen.violations[:5]] or seen.gaps[:5])
    check = Check.unless(problem, case, POLICY_CHECK, policy.dimension, guard=True, cap=policy.cap)
    return (
        check.model_copy(update={"outcome": "unknown"}) if seen.verdict == "unknown" and not seen.obstructed else check
    )


def _failing_breaches(checks: list[Check], journal: Journal) -> list[Check]:
    """Fail all of a case's checks if the candidate exceeded a limit. Time limits are left to the grader."""
    breach = next((s.ending for s in journal.starts if s.ending.cap and s.ending.cap not in TIME_CAPS), None)
    if breach is None:
        return checks
    failed = {"outcome": "fail", "detail": f"the candidate {breach.summary}"}
    return [
        check if check.outcome == "fail" and breach.summary in check.detail else check.model_copy(update=failed)
        for check in checks
    ]
