"""The `build` command: builds each task's image."""

from collections.abc import Sequence

from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.selection import selected_tasks
from gradeproof.audit.runs.settings import Configured
from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import ScoresReplies, has
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import load_task
from gradeproof.model.reports import BuildReport, BuildResult
from gradeproof.model.task import Image
from gradeproof.util.errors import GradeproofError, UsageError, reason_for


def build(paths: Sequence[str], options: RunOptions) -> BuildReport:
    """Build the tasks' images. With `cache=False`, run every step of each Dockerfile, and any prefetch, again."""
    results = []
    refs, configured = selected_tasks(paths, options), Configured(options)
    for ref in refs:
        try:
            contents_of(ref)  # It refuses a folder that is too large.
            task = load_task(ref)
            if isinstance(task, ScoresReplies) and len(refs) > 1:
                continue  # It has no image.
            image: Image | None
            if has(task, "build"):
                with Redaction(options.variables).of_errors():
                    image = task.build(configured.for_task(ref), afresh=not options.cache)
            else:
                image = (environment := task.prepare(configured.for_task(ref))).image
            results.append(BuildResult(name=ref.name, image=image, reason=None if image else environment.reason))
        except (GradeproofError, OSError) as error:
            results.append(BuildResult(name=ref.name, reason=reason_for(error), invalid=isinstance(error, UsageError)))
    return BuildReport(tasks=tuple(results))
