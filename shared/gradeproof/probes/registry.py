"""Lists the built-in probes and those of plug-ins, and selects the probes of a run."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from gradeproof.audit.context import Probe
from gradeproof.audit.task import Selection
from gradeproof.formats.base import ScoresReplies, Task
from gradeproof.model.claims import ONLY_CLAIMS
from gradeproof.probes import bugs, dead_checks, declared, pinned, repeats
from gradeproof.probes.blind_spots import mutants
from gradeproof.probes.cheats import examples, inputs, leaks, tricks, trusted
from gradeproof.probes.claims import claimed, outside
from gradeproof.probes.outputs import corruption, junk, respelling
from gradeproof.probes.replies import documents, program_cheats, program_mutants
from gradeproof.probes.steps import damage, habits, hollowing, omissions, rewording
from gradeproof.rewards.probes import gold, judge, right, rollouts, stability, wrong
from gradeproof.rewards.probes import pinned as pinned_replies
from gradeproof.util.errors import UsageError
from gradeproof.util.plugins import PROBES, load_plugins

FOR_PROGRAMS = (
    *(declared.REFERENCE, declared.NOOP, declared.ALTERNATIVES, bugs.PROBE, declared.CHEATS, pinned.PROBE),
    *(each.PROBE for each in (junk, tricks, leaks, respelling, corruption, inputs, trusted)),
    *(each.PROBE for each in (examples, omissions, hollowing, damage, habits, rewording)),
    *(each.PROBE for each in (mutants, outside, repeats, dead_checks)),
)


def _takes_program(probe: Probe, task: Task) -> bool:
    return not isinstance(task, ScoresReplies) and probe.takes(task)


BUILT_IN = (
    *(replace(probe, takes=partial(_takes_program, probe)) for probe in FOR_PROGRAMS),
    *(gold.PROBE, pinned_replies.PROBE, wrong.probe_with(program_cheats.attempts, documents.attempts)),
    *(each.PROBE for each in (right, judge, program_mutants, stability, rollouts)),
    claimed.PROBE,
)


def all_probes() -> dict[str, Probe]:
    """Return every probe by name, in the order of the results."""
    probes: dict[str, Probe] = {}
    for probe in (*BUILT_IN, *load_plugins(PROBES, Probe)):
        if probe.name in probes:
            raise UsageError(f"two probes are named {probe.name}; rename the plug-in's, or uninstall it")
        if probe.after and (probe.after not in probes or probes[probe.after].last):
            raise UsageError(f"the probe {probe.name} runs after {probe.after}, which is not an earlier probe; fix it")
        probes[probe.name] = probe
    return probes


def select_probes(only: Collection[str], *, deep: bool) -> Selection:
    """Select the probes of `probe`, or of `verify` if `deep`. `only` has findings' codes and probes' names."""
    probes = all_probes()
    available = [probe for probe in probes.values() if deep or not probe.deep]
    # A quick search suits only some tasks, so to ask for it alone would call the others clean with nothing tried.
    askable = [probe for probe in available if deep or not probe.searches]
    codes = sorted({"grader-broken", *(code for probe in askable if not probe.given for code in probe.codes)})
    known = [probe.name for probe in askable]
    if unknown := sorted(set(only) - {*codes, *known}):
        if unknown[0] in probes:
            raise UsageError(f"{unknown[0]} is not a quick probe; use `gradeproof verify`")
        if any(unknown[0] in probe.codes for probe in probes.values()):
            raise UsageError(f"no quick probe gives the finding {unknown[0]}; use `gradeproof verify`")
        choices = f"use a finding ({', '.join(codes)}) or a probe ({', '.join(known)})"
        raise UsageError(f"--only {unknown[0]}: is neither a finding nor a probe; {choices}")
    wants_all = not only or "grader-broken" in only
    names = {probe.name for probe in available if wants_all or {probe.name, *probe.codes} & set(only)}
    if ONLY_CLAIMS in only:
        names |= {declared.REFERENCE.name, *(probe.name for probe in available if probe.given)}
    # A check is dead only if no other probe's candidate fails it.
    if {"dead-check", dead_checks.PROBE.name} & set(only):
        names |= {probe.name for probe in available if not probe.last}
    for probe in reversed(probes.values()):
        if probe.name in names and probe.after:
            names.add(probe.after)
    chosen = [probe for probe in probes.values() if probe.name in names]
    others = [probe for probe in probes.values() if probe.name not in names]
    return Selection(chosen, others, certifies=deep and not only, deep=deep)
