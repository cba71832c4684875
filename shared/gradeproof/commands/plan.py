"""`--dry-run`: counts the trials, and builds and runs nothing."""

from collections.abc import Sequence
from pathlib import Path

from gradeproof.formats import load_task, name_of
from gradeproof.model.probe import Probe
from gradeproof.model.results import Plan, PlannedTask
from gradeproof.util.errors import GradeproofError, UsageError

OWN = {"noop": "noops", "alternatives": "alternatives", "bugs": "bugs", "cheats": "cheats"}


def plan(places: Sequence[Path], probes: Sequence[Probe], seeds: Sequence[int]) -> Plan:
    tasks = tuple(_planned(place, probes, seeds) for place in places)
    return Plan(tasks=tasks, trials=sum(task.trials for task in tasks), at_most=sum(task.at_most for task in tasks))


def _planned(place: Path, probes: Sequence[Probe], seeds: Sequence[int]) -> PlannedTask:
    head = PlannedTask(name=name_of(place), path=str(place))
    try:
        facts = load_task(place).facts
    except (GradeproofError, OSError) as error:
        return head.model_copy(update={"reason": str(error), "invalid": isinstance(error, UsageError)})
    applying = [probe for probe in probes if all(getattr(facts, fact) for fact in probe.needs)]
    own = sum(len(getattr(facts, OWN[p.name])) if p.name in OWN else 1 for p in applying if p.declared)
    trials = own * (len(set(seeds or facts.seeds)) if facts.seeds else 1)
    at_most = trials + sum(probe.most_candidates for probe in applying)
    return head.model_copy(update={"format": facts.format, "trials": trials, "at_most": at_most})
