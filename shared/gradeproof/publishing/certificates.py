"""Finds the certificate from `gradeproof verify` that a task needs before its image may be published."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gradeproof.cache.certificates import kept_certificates
from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.results import Certificate
from gradeproof.util.errors import UsageError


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
