"""Sources of candidates whose right grade is known. Each module has one `PROBE`."""

from collections.abc import Collection

from gradeproof.model.errors import UsageError
from gradeproof.model.probe import Probe
from gradeproof.probes import alternatives, bugs, noop, reference

PROBES = (reference.PROBE, noop.PROBE, alternatives.PROBE, bugs.PROBE)


def select_probes(only: Collection[str]) -> list[Probe]:
    """Those that can give one of these findings, and the reference if they stand on it."""
    known = sorted({"grader-broken", *(code for probe in PROBES for code in probe.codes)})
    if unknown := sorted(set(only) - set(known)):
        raise UsageError(f"no probe gives the finding {unknown[0]}; use one of {', '.join(known)}")
    if not only or "grader-broken" in only:
        return list(PROBES)
    chosen = [probe for probe in PROBES if set(probe.codes) & set(only)]
    needed = any(probe.after_reference for probe in chosen)
    return [probe for probe in PROBES if probe in chosen or (needed and probe is reference.PROBE)]
