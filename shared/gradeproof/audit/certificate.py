"""The certificate of a task that verified clean."""

from collections import Counter
from datetime import UTC, datetime

from gradeproof.audit.prepared import PreparedTask
from gradeproof.cache.certificates import keep_certificate
from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.evidence import Provenance
from gradeproof.model.results import Certificate, TaskResult


def certify(task: TaskResult, prepared: PreparedTask) -> TaskResult:
    """An unpinned sandbox earns no certificate, since there is no image to bind it to."""
    if (image_id := prepared.provenance.image_id) is None or task.verdict == "unknown":
        return task
    is_due = task.verdict == "clean" and prepared.contents.is_current()
    certificate = _certificate(task, prepared.provenance, image_id, prepared.contents.digest) if is_due else None
    keep_certificate(prepared.contents.digest, image_id, certificate)
    if certificate:
        prepared.keep("certificate.json", certificate)
    return task.model_copy(update={"certificate": certificate})


def _certificate(task: TaskResult, provenance: Provenance, image_id: str, contents: str) -> Certificate:
    said = [(each.level, f"{each.code}: {each.candidate}".removesuffix(": ")) for each in task.findings]
    return Certificate(
        task=task.name,
        issued=datetime.now(UTC).isoformat(timespec="seconds"),
        task_sha256=provenance.task_sha256,
        engine_sha256=engine_digest(),
        image_id=image_id,
        contents_sha256=contents,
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
