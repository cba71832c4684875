"""Certificates: `verify` issues one for each clean task, and `publish` looks for one that still holds."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from gradeproof.evidence.provenance import engine_digest
from gradeproof.formats.contents import Contents
from gradeproof.model.results import Certificate, TaskResult
from gradeproof.util import paths
from gradeproof.util.errors import UsageError
from gradeproof.util.files import write_whole

if TYPE_CHECKING:
    from gradeproof.audit.runs.prepared import PreparedTask


def draft_certificate(task: TaskResult, prepared: "PreparedTask") -> Certificate | None:
    """Return the certificate that a task gets if it ends up clean. It is bound to an image or an interpreter."""
    provenance, contents = prepared.provenance, prepared.contents
    python = prepared.environment.python
    image_id = python.id if python else provenance.image_id
    if image_id is None or task.verdict == "unknown":
        return None
    return Certificate(
        task=task.name,
        issued=datetime.now(UTC).isoformat(timespec="seconds"),
        task_sha256=provenance.task_sha256,
        engine_sha256=engine_digest(),
        image_id=image_id,
        contents_sha256=contents.digest,
        gradeproof=provenance.gradeproof,
        sandbox=provenance.sandbox,
        seeds=task.seeds,
        tried={probe.name: probe.tried for probe in task.probes if probe.status != "not applicable"},
        mutants=dict(Counter(str(mutant.outcome) for mutant in task.mutants)),
        not_applicable={probe.name: str(probe.reason) for probe in task.probes if probe.status == "not applicable"},
        untried=task.untried,
        leads=(),
        waived=(),
    )


def certify(task: TaskResult, contents: Contents, folder: Path) -> TaskResult:
    """Issue a task's draft certificate if its final verdict is clean. Otherwise withdraw any that it had."""
    if not (draft := task.certificate):
        return task
    if task.verdict != "clean" or not contents.is_current():
        keep_certificate(contents.digest, draft.image_id, None)
        (folder / "certificate.json").unlink(missing_ok=True)
        return task.model_copy(update={"certificate": None})
    titles = [(finding, f"{finding.code}: {finding.candidate}".removesuffix(": ")) for finding in task.findings]
    rulings = (finding.ruling for finding in task.findings if finding.ruling)
    certificate = draft.model_copy(
        update={
            "task_sha256": contents.sha256(),
            "contents_sha256": contents.digest,
            "leads": tuple(title for finding, title in titles if finding.level == "lead" and not finding.ruling),
            "waived": tuple(title for finding, title in titles if finding.level == "proven"),
            "rulings": tuple(f"{r.question.key}: {r.ruling}, by the {r.role} {r.by}" for r in rulings),
            "coverage": task.coverage,
            "requirements": task.requirement_map.requirements if task.requirement_map else (),
        }
    )
    keep_certificate(contents.digest, draft.image_id, certificate)
    write_whole(folder / "certificate.json", certificate.to_json().encode())
    return task.model_copy(update={"certificate": certificate})


def _path(contents: str, image_id: str) -> Path:
    return paths.results_cache() / "certificates" / f"{contents}-{image_id.rpartition(':')[2]}.json"


def keep_certificate(contents: str, image_id: str, certificate: Certificate | None) -> None:
    """None withdraws it."""
    with suppress(OSError):
        if certificate:
            write_whole(_path(contents, image_id), certificate.to_json().encode())
        else:
            _path(contents, image_id).unlink()


def kept_certificates(contents: str) -> list[Path]:
    return sorted((paths.results_cache() / "certificates").glob(f"{contents}-*.json"))


def certificates_in(runs: Iterable[Path]) -> list[Certificate]:
    """Read the certificates at the given paths, each of which is a run folder or a certificate file."""
    found = []
    for run in runs:
        if not (run.is_file() or (run / "run.json").is_file()):
            raise UsageError(f"--certificates {run}: is not a run folder; give the one that `verify` printed")
        for path in [run] if run.is_file() else sorted(run.glob("tasks/*/certificate.json")):
            try:
                found.append(_read(path))
            except (OSError, ValueError, RecursionError):
                raise UsageError(f"{path}: is not a certificate of version 1; run `gradeproof verify` again") from None
    return found


def current_certificate(contents: str, image_id: str, given: Sequence[Certificate]) -> Certificate | str:
    """Return a certificate for this task digest, image and gradeproof build, or the reason why there is none."""
    known = [certificate for certificate in given if certificate.contents_sha256 == contents]
    for path in kept_certificates(contents):
        with suppress(OSError, ValueError):
            known.append(_read(path))
    if not known:
        return "it has no certificate for its files as they are now"
    if not (known := [certificate for certificate in known if certificate.engine_sha256 == engine_digest()]):
        return "its certificate is from another build of gradeproof"
    return next((each for each in known if each.image_id == image_id), "its certificate is for another image")


def _read(path: Path) -> Certificate:
    return Certificate.model_validate(json.loads(path.read_bytes()))
