"""Chooses the repository, tag and OCI labels under which an image is published."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gradeproof.evidence.provenance import address_of, root_of, state_of
from gradeproof.model.results import Certificate
from gradeproof.model.task import Image
from gradeproof.util.errors import UsageError

PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
# Without a dot or a port, Docker would take the host for an account on Docker Hub.
REGISTRY = re.compile(rf"(?:localhost|[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:)|\[[0-9a-f:]+\])(?::\d+)?(?:/{PART})*", re.ASCII)
OCI = "org.opencontainers.image"


class Target(NamedTuple):
    """One image to publish: a task's, or the observer's."""

    name: str
    image: Image
    repository: str
    tag: str
    path: Path | None = None  # this and the next are None for the observer
    certificate: Certificate | None = None

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.tag}"


def check_names(registry: str, tag: str | None) -> None:
    if not REGISTRY.fullmatch(registry):
        raise UsageError(f"--registry {registry}: write it as HOST/PREFIX in lower case, e.g. registry.example/tasks")
    if tag is not None and not re.fullmatch(r"\w[\w.-]{0,127}", tag, re.ASCII):
        raise UsageError(f"--tag {tag}: use up to 128 letters, digits, _, . and -, such as v1.2.0")


def repository_of(registry: str, name: str) -> str:
    words = re.findall(PART, name.lower()[:100])
    if not words:
        raise UsageError(f"{name} has no letter or digit that an image's name can have; rename its folder")
    return f"{registry}/{'-'.join(words)}"


def content_tag(image: Image) -> str:
    return f"sha-{image.id.rpartition(':')[2][:16]}"


def labels_of(target: Target, created: str) -> Mapping[str, str]:
    """Return the image's labels. An unknown value is set to "", or the base image's label would be inherited."""
    root = root_of(target.path) if target.path else None
    commit, changed = state_of(root)
    what = "The environment of a task that gradeproof certified" if target.certificate else "The gradeproof observer"
    labels = {
        f"{OCI}.title": target.name,
        f"{OCI}.description": what,
        f"{OCI}.version": target.tag,
        f"{OCI}.created": created,
        f"{OCI}.revision": f"{commit}-dirty" if commit and changed else commit or "",
        f"{OCI}.source": address_of(root) or "",
        f"{OCI}.base.name": target.image.base,
        f"{OCI}.base.digest": target.image.base_digest,
    }
    if certificate := target.certificate:
        labels["dev.gradeproof.task-sha256"] = certificate.task_sha256
        labels["dev.gradeproof.engine-sha256"] = certificate.engine_sha256
    return labels
