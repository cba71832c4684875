"""`build`: each task's image."""

from collections.abc import Mapping, Sequence

from gradeproof.formats import load_task, name_of
from gradeproof.model.results import BuildReport, BuildResult
from gradeproof.model.task import Say, Setup
from gradeproof.runs.selection import selected_tasks
from gradeproof.util.errors import GradeproofError, UsageError


def build(
    paths: Sequence[str], base_images: Mapping[str, str], *, afresh: bool, network: str | None, progress: Say
) -> BuildReport:
    results, setup = [], Setup(base_images=base_images, network=network)
    for folder in selected_tasks(paths):
        try:
            image = load_task(folder).build(setup, progress, afresh=afresh)
            results.append(BuildResult(name=name_of(folder), image=image))
        except (GradeproofError, OSError) as error:
            results.append(BuildResult(name=name_of(folder), reason=str(error), invalid=isinstance(error, UsageError)))
    return BuildReport(tasks=tuple(results))
