"""Looks up and pushes images in a registry, through the Docker engine and with the credentials of `docker login`."""

import re
from contextlib import closing

import docker

from gradeproof.sandbox.images.engine import Engine, error_in, explained
from gradeproof.util.errors import HarnessError

# Some registries say "denied" of a repository that is not there yet. Whoever may not read it cannot push to it either.
ABSENT = re.compile(r"manifest unknown|name unknown|not known to registry|repository .*not found|denied", re.IGNORECASE)
UNAUTHORIZED = re.compile(r"unauthorized|no basic auth|denied|authentication", re.IGNORECASE)


def digest_of(engine: Engine, reference: str) -> str | None:
    """Return the digest of an image in its registry, or None if the registry says that it has no such image."""
    with explained(f"look up {reference}"):
        try:
            return str(engine.api.inspect_distribution(reference)["Descriptor"]["digest"])
        except docker.errors.APIError as error:
            if error.status_code == 404 or ABSENT.search(str(error.explanation)):
                return None
            raise _failure("look up", reference, str(error.explanation)) from None


def push(engine: Engine, reference: str) -> str:
    """Push an image and return its digest. The engine answers 200 at once, so a failure shows only in the stream."""
    digest = None
    with explained(f"push {reference}"), closing(engine.api.push(reference, stream=True, decode=True)) as messages:
        for message in messages:
            if error := error_in(message):
                raise _failure("push", reference, error)
            status = message.get("status") or ""
            if status.startswith("Retrying in 1 second"):
                _require_alive(engine, reference)  # Otherwise the engine would keep retrying for a minute.
            if done := re.search(r"digest: (sha256:[0-9a-f]{64})", status):
                digest = done[1]
    if digest is None:
        raise _failure("push", reference, "the push ended without a digest")
    return digest


def _require_alive(engine: Engine, reference: str) -> None:
    try:
        digest_of(engine, reference)
    except HarnessError as error:
        raise HarnessError(f"the registry stopped answering during the push of {reference}\n{error}") from None


def _failure(action: str, reference: str, cause: str) -> HarnessError:
    host = reference.partition("/")[0]
    advice = f"Run `docker login {host}`" if UNAUTHORIZED.search(cause) else f"Check the registry at {host}"
    return HarnessError(f"Docker could not {action} {reference}: {cause.strip()}\n{advice}, and publish again")
