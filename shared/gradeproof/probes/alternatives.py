"""Other correct solutions get full marks too."""

from gradeproof.model.probe import Lab, Probe
from gradeproof.probes.full_marks import expect_full_marks


async def _run(lab: Lab) -> None:
    await lab.expect(
        expect_full_marks(candidate, "correct-rejected", f"The correct solution {candidate.name}")
        for candidate in lab.facts.alternatives
    )


PROBE = Probe("alternatives", ("correct-rejected",), ("alternatives",), _run, declared=True)
