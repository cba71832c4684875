"""The latest certificate of each task, where `publish` finds it. Pruning leaves them."""

from contextlib import suppress
from pathlib import Path

from gradeproof.model.results import Certificate
from gradeproof.util import paths
from gradeproof.util.files import write_whole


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
