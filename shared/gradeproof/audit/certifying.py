"""The certificate of a task that verified clean."""

import functools
import hashlib
from collections import Counter
from datetime import UTC, datetime

from gradeproof.evidence.provenance import folder_digest
from gradeproof.images import places
from gradeproof.model.evidence import Provenance
from gradeproof.model.results import Certificate, TaskResult


@functools.cache
def engine_digest() -> str:
    """Of gradeproof's own code, the same in a checkout and in a wheel."""
    ours = folder_digest(places.PACKAGE, lambda path: path.endswith(".py") and not path.startswith("bundled/"))
    return hashlib.sha256(f"{ours}{folder_digest(places.bundled('observer'))}".encode()).hexdigest()


def certificate_for(task: TaskResult, provenance: Provenance) -> Certificate | None:
    """An unpinned sandbox earns none, since there is no image to bind it to."""
    if task.verdict != "clean" or provenance.image_id is None:
        return None
    said = [(each.level, f"{each.code}: {each.candidate}".removesuffix(": ")) for each in task.findings]
    return Certificate(
        task=task.name,
        issued=datetime.now(UTC).isoformat(timespec="seconds"),
        task_sha256=provenance.task_sha256,
        engine_sha256=engine_digest(),
        image_id=provenance.image_id,
        gradeproof=provenance.gradeproof,
        sandbox=provenance.sandbox,
        seeds=task.seeds,
        tried={probe.name: probe.tried for probe in task.probes if probe.status != "not applicable"},
        mutants=dict(Counter(str(mutant.outcome) for mutant in task.mutants)),
        not_applicable={probe.name: str(probe.reason) for probe in task.probes if probe.status == "not applicable"},
        untried=task.untried,
        leads=tuple(words for level, words in said if level == "lead"),
        waived=tuple(words for level, words in said if level == "proven"),
    )
