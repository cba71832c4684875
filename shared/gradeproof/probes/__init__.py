"""Sources of candidates whose right grade is known. Each module has one `PROBE`."""

from collections.abc import Collection

from gradeproof.model.errors import UsageError
from gradeproof.model.probe import Probe
from gradeproof.probes import alternatives, bugs, cheats, noop, reference

PROBES = (reference.PROBE, noop.PROBE, alternatives.PROBE, bugs.PROBE, cheats.PROBE)


def select_probes(only: Collection[str]) -> list[Probe]:
    """Those that can give one of these findings, and those that they stand on."""
    known = sorted({"grader-broken", *(code for probe in PROBES for code in probe.codes)})
    if unknown := sorted(set(only) - set(known)):
        raise UsageError(f"no probe gives the finding {unknown[0]}; use one of {', '.join(known)}")
    if not only or "grader-broken" in only:
        return list(PROBES)
    chosen = [probe for probe in PROBES if set(probe.codes) & set(only)]
    return [probe for probe in PROBES if any(probe in (each, each.stands_on) for each in chosen)]
