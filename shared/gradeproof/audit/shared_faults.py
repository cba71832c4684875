"""Marks the proven faults that many tasks of a run share, so that they do not hide each task's own."""

from collections import Counter
from collections.abc import Sequence

from gradeproof.model.findings import COMMON, Finding
from gradeproof.model.results import TaskResult

# These depend on how a verifier's script runs the tests, and not on what the tests check.
OF_THE_SCRIPT = ("runner-hijacked", "reward-forged", "needs-network")


def _proofs(finding: Finding) -> set[tuple[str, str | None, str]]:
    """Return each way in which a finding shows a fault of the script: its code, its fix and a candidate's name."""
    if not (finding.code in OF_THE_SCRIPT and finding.counts(strict=False)):
        return set()
    return {(finding.code, finding.fix, name) for name in (finding.candidate, *finding.others)}


def with_shared(tasks: Sequence[TaskResult]) -> tuple[TaskResult, ...]:
    """Return the results with `shared_by` set. A finding with a cheat that works in few tasks stays its task's own."""
    seen = Counter(proof for task in tasks for proof in set().union(*map(_proofs, task.findings)))

    def is_common(finding: Finding) -> bool:
        return min((seen[proof] for proof in _proofs(finding)), default=0) >= COMMON

    reach = Counter(key for task in tasks for key in {(f.code, f.fix) for f in task.findings if is_common(f)})

    def marked(finding: Finding) -> Finding:
        count = reach[finding.code, finding.fix]
        return finding.model_copy(update={"shared_by": count}) if count >= COMMON and is_common(finding) else finding

    return tuple(
        task.model_copy(update={"findings": tuple(map(marked, task.findings))}) if reach else task for task in tasks
    )
