"""The reference gets full marks."""

from collections.abc import Iterator

from gradeproof.model.probe import Expectation, Probe
from gradeproof.model.task import Facts
from gradeproof.probes.full_marks import expect_full_marks


def _expectations(facts: Facts) -> Iterator[Expectation]:
    assert facts.reference is not None
    yield expect_full_marks(facts.reference, "reference-fails", "The reference")


PROBE = Probe("reference", ("reference-fails", "needs-network"), ("reference",), _expectations)
