"""Says in plain words what an audit did not check, and which probes did not apply."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from gradeproof.model.claims import NO_ATTACK
from gradeproof.model.results import TaskResult

# What each built-in probe tries.
TRIES = {
    "reference": "the task's own solution",
    "noop": "doing nothing",
    "alternatives": "other correct solutions",
    "bugs": "planted bugs",
    "cheats": "the task's own cheats",
    "pins": "pinned candidates",
    "junk": "junk outputs",
    "tricks": "cheats",
    "leaks": "leaked answers",
    "respelling": "right outputs in another form",
    "corruption": "wrong outputs",
    "inputs": "rewritten inputs",
    "trusted": "rewritten test data",
    "examples": "replaying the prompt's examples",
    "omissions": "steps left out",
    "hollowing": "emptied functions",
    "damage": "damage to other files",
    "habits": "harmless habits",
    "rewording": "reworded errors and names",
    "mutants": "small bugs in the solution's code",
    "outside": "candidates from outside",
    "repeats": "repeated grading",
    "dead_checks": "checks that never fail",
    "gold": "the gold answers",
    "pinned_replies": "pinned replies",
    "wrong_replies": "wrong replies",
    "right_replies": "right replies in another form",
    "judge": "the judge model",
    "program_mutants": "small bugs in each row's solution",
    "stability": "repeated scoring",
    "rollouts": "stored rollouts",
    "claims": "claims",
}
NOT_ATTACKED = "whether each requirement of the prompt is enforced: no model attacked the task (`verify --model`)"
# A coverage's own words for the gaps that the result also has as data.
TOLD_OTHERWISE = re.compile(r"[\d,]+ probes? .*|.* \(untried\)", re.DOTALL)


def gaps_in(task: TaskResult) -> list[str]:
    """Return what was not checked. A clean verdict rests on what applied, so its gaps include what did not."""
    gaps = [*task.untried, *_by_reason(task, ("not run", "unknown"))]
    if not (coverage := task.coverage):
        return gaps
    if coverage.not_selected:
        gaps.append(f"left out by this command: {_tries(coverage.not_selected)}")
    others = (gap for gap in coverage.not_checked if not TOLD_OTHERWISE.fullmatch(gap))
    gaps += [NOT_ATTACKED if gap == NO_ATTACK else gap for gap in others]
    if environment := task.environment:
        if any(image.substituted for image in environment.images):
            gaps.append("the task on its own base image: `--base-image` replaced it with another")
        if environment.root == "unpinned" and not environment.python:
            gaps.append("the task in its own image: this machine's system folders stood in for it")
    if task.verdict == "clean" and (names := [p.name for p in task.probes if p.status == "not applicable"]):
        gaps.append(f"what does not apply to this task: {_tries(tuple(names))}")
    return gaps


def inapplicable_to(task: TaskResult) -> list[str]:
    return list(_by_reason(task, ("not applicable",)))


def _by_reason(task: TaskResult, statuses: tuple[str, ...]) -> Iterator[str]:
    reasons = defaultdict[str, list[str]](list)
    for probe in task.probes:
        if probe.status in statuses:
            reasons[str(probe.reason).partition("\n")[0]].append(probe.name)
    return (f"{_tries(tuple(names))}: {reason}" for reason, names in reasons.items())


@functools.cache
def _tries(names: tuple[str, ...]) -> str:
    """Name probes by what they try, and by the name that --only takes."""
    return ", ".join(f"{TRIES[name]} ({name})" if TRIES.get(name, name) != name else name for name in names)
