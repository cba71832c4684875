"""The probe that grades a task's pins, so that a fault which was proven once fails every run until it is fixed."""

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.pin_expectations import CODES, expectation


async def _run(context: ProbeContext) -> None:
    await context.expect(expectation(pin) for pin in context.given.pins if context.wants(pin.claim.code))


PROBE = Probe("pins", CODES, _run, after=None, declared=True, given="pins")
