"""Other correct solutions get full marks too."""

from collections.abc import Iterator

from gradeproof.model.probe import Expectation, Probe
from gradeproof.model.task import Facts
from gradeproof.probes.full_marks import expect_full_marks


def _expectations(facts: Facts) -> Iterator[Expectation]:
    for candidate in facts.alternatives:
        yield expect_full_marks(candidate, "correct-rejected", f"The correct solution {candidate.name}")


PROBE = Probe("alternatives", ("correct-rejected",), ("alternatives",), _expectations)
