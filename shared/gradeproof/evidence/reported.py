"""Detects edits to a run's results.json, by comparing it with the stored grade of each trial."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gradeproof.model.grade import Grade


def groups(results: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each task or candidate in results.json that lists trials, whichever command wrote the file."""
    tasks = results.get("tasks", [results])
    return (group for task in tasks for group in task.get("candidates", [task]) if group.get("trials"))


def contradictions(results: Mapping[str, Any], grades: Mapping[str, Grade]) -> Iterator[tuple[str, str]]:
    """Yield (trial, message) for each reported value that the grades contradict. No grade means no score."""
    for group in groups(results):
        folders = [trial["folder"] for trial in group["trials"]]
        stored = [grades.get(folder, Grade(score=None)) for folder in folders]
        for folder, trial, grade in zip(folders, group["trials"], stored, strict=True):
            truth = {"score": grade.score, "failed": [c.id for c in grade.failed], "resolved": grade.resolved}
            yield from _differences(folder, trial, truth | {"axes": grade.axes.model_dump()})
        yield from _differences(folders[0].rpartition("/")[0], group, _summary(group, stored))


def _summary(group: Mapping[str, Any], grades: Sequence[Grade]) -> dict[str, Any]:
    """Recompute a group's summary fields from its grades."""
    scores = [grade.score for grade in grades if grade.score is not None]
    mean = round(math.fsum(scores) / len(scores), 12) if scores else None
    resolved = sum(grade.resolved for grade in grades)
    if "mean_score" in group:
        share = resolved / len(scores) if scores else None
        return {"mean_score": mean, "graded": len(scores), "resolved": resolved, "resolved_share": share}
    outcomes = [(check.id, check.outcome) for grade in grades for check in grade.checks]
    reported = [(check["id"], check["outcome"]) for check in group.get("checks", ())]
    summary = {"score": mean if len(scores) == len(grades) else None, "resolved": resolved == len(grades)}
    return summary | ({"checks": "other outcomes"} if reported != outcomes else {})


def _differences(where: str, reported: Mapping[str, Any], truth: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in truth.items():
        if key in reported and reported[key] != value:
            yield where, f"results.json gives {key} {reported[key]!s:.200}, and the stored grades give {value!s:.200}"
