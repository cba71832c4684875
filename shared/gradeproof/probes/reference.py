"""The reference gets full marks."""

from gradeproof.model.probe import Lab, Probe
from gradeproof.probes.full_marks import expect_full_marks


async def _run(lab: Lab) -> None:
    assert lab.facts.reference is not None
    await lab.expect([expect_full_marks(lab.facts.reference, "reference-fails", "The reference")])


PROBE = Probe("reference", ("reference-fails", "needs-network"), ("reference",), _run, declared=True)
