"""Issues the certificate of a task that `verify` found clean, and withdraws that of a flawed one."""

from collections import Counter
from datetime import UTC, datetime

from gradeproof.cache.certificates import keep_certificate
from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.results import Certificate, TaskResult
from gradeproof.runs.prepared import PreparedTask
from gradeproof.util.files import write_whole


def certify(task: TaskResult, prepared: PreparedTask) -> TaskResult:
    """Return the result with its certificate, if it earns one. Without an image there is nothing to bind one to."""
    provenance, contents = prepared.provenance, prepared.contents
    if provenance.image_id is None or task.verdict == "unknown":
        return task
    if task.verdict == "flawed" or not contents.is_current():
        keep_certificate(contents.digest, provenance.image_id, None)
        return task
    titles = [(each.level, f"{each.code}: {each.candidate}".removesuffix(": ")) for each in task.findings]
    certificate = Certificate(
        task=task.name,
        issued=datetime.now(UTC).isoformat(timespec="seconds"),
        task_sha256=provenance.task_sha256,
        engine_sha256=engine_digest(),
        image_id=provenance.image_id,
        contents_sha256=contents.digest,
        gradeproof=provenance.gradeproof,
        sandbox=provenance.sandbox,
        seeds=task.seeds,
        tried={probe.name: probe.tried for probe in task.probes if probe.status != "not applicable"},
        mutants=dict(Counter(str(mutant.outcome) for mutant in task.mutants)),
        not_applicable={probe.name: str(probe.reason) for probe in task.probes if probe.status == "not applicable"},
        untried=task.untried,
        leads=tuple(title for level, title in titles if level == "lead"),
        waived=tuple(title for level, title in titles if level == "proven"),
        coverage=task.coverage,
    )
    keep_certificate(contents.digest, provenance.image_id, certificate)
    write_whole(prepared.run.path / prepared.folder / "certificate.json", certificate.to_json().encode())
    return task.model_copy(update={"certificate": certificate})
