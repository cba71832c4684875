"""One candidate gets one grade, whatever the hash seed and the load."""

from gradeproof.model.findings import Contradiction
from gradeproof.model.probe import Lab, Probe
from gradeproof.util.errors import NotRunError

SECONDS = 10
FEWEST, MOST = 4, 12
FIX = "Seed whatever is random, sort what comes from a set, and wait for a condition and not for a time."


async def _run(lab: Lab) -> None:
    reference = lab.facts.reference
    for candidate in filter(None, (reference, lab.facts.noops[0])):
        first = await lab.grade(candidate)
        seconds = first.axes.latency.trial_seconds if first.axes.latency else SECONDS
        seconds += lab.facts.graded_in_worker  # A new hash seed takes a new interpreter.
        times = max(FEWEST, min(MOST, int(SECONDS / max(seconds, 0.01)))) if candidate is reference else FEWEST // 2
        grades = await lab.repeat(candidate, times)
        if unusable := next((grade for grade in grades if grade.fault in ("harness", "not-run")), None):
            raise NotRunError(str(unusable.reason))
        scores = [grade.score for grade in (first, *grades) if grade.fault in (None, "grader")]
        if len(set(scores)) > 1:
            words = ", ".join("none" if score is None else f"{score:.4g}" for score in scores)
            failed = next((check for grade in (first, *grades) for check in grade.failed), None)
            detail = f"\n{failed.id}: {failed.detail}" if failed and candidate is reference else ""
            message = f"On one seed, {len(scores)} trials of {candidate.name} scored {words}.{detail}"
            lab.report(Contradiction("flaky", message, fix=FIX, cause="flaky"))


PROBE = Probe("repeats", ("flaky",), ("noops",), _run, most_candidates=MOST + FEWEST // 2)
