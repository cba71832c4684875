"""The probe that grades a task's pins, so that a fault which was proven once fails every run until it is fixed."""

from typing import cast

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.pin_expectations import CODES, expectation
from gradeproof.model.claims import ONLY_CLAIMS
from gradeproof.model.findings import Code


async def _run(context: ProbeContext) -> None:
    wants_all = context.wants(cast(Code, ONLY_CLAIMS))
    await context.expect(expectation(pin) for pin in context.given.pins if wants_all or context.wants(pin.claim.code))


PROBE = Probe("pins", CODES, _run, after=None, declared=True, given="pins")
