"""Sources of candidates whose right grade is known. Each module has one `PROBE`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from gradeproof.model.probe import Probe
from gradeproof.probes import (
    alternatives,
    bugs,
    cheats,
    corruption,
    dead_checks,
    inputs,
    junk,
    leaks,
    mutants,
    noop,
    reference,
    repeats,
    respelling,
    tricks,
)
from gradeproof.util.errors import UsageError

QUICK = tuple(each.PROBE for each in (reference, noop, alternatives, bugs, cheats, junk, tricks, leaks))
_DEEP = tuple(each.PROBE for each in (respelling, corruption, inputs, mutants))
# The load of the repeats would slow the others, and a check is dead only if none of them fails it.
_LAST = tuple(replace(each.PROBE, follows=(*QUICK, *_DEEP)) for each in (repeats, dead_checks))
EVERY = (*QUICK, *_DEEP, *_LAST)


def select_probes(among: Sequence[Probe], only: Collection[str]) -> list[Probe]:
    """Those that can give one of these findings, and those that they stand on."""
    known = sorted({"grader-broken", *(code for probe in among for code in probe.codes)})
    if unknown := sorted(set(only) - set(known)):
        if any(unknown[0] in probe.codes for probe in EVERY):
            raise UsageError(f"no quick probe gives the finding {unknown[0]}; use `gradeproof verify`")
        raise UsageError(f"no probe gives the finding {unknown[0]}; use one of {', '.join(known)}")
    if not only or "grader-broken" in only:
        return list(among)
    chosen = [probe for probe in among if set(probe.codes) & set(only)]
    if "dead-check" in only:
        chosen += [probe for probe in among if probe is not _LAST[0]]
    return [probe for probe in among if any(probe in (each, each.stands_on) for each in chosen)]
