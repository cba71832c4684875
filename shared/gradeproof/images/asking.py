"""Read-only queries to the Docker engine without its SDK, whose import would take a quarter of a fully cached run."""

import json
import os
import socket
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from gradeproof.util.errors import HarnessError, NoEngineError


def image_id(reference: str) -> str | None:
    image = _get(f"/images/{quote(reference, safe='/:@')}/json")
    return str(image["Id"]) if image else None


def image_ids() -> dict[str, str]:
    """Return the id of every tagged image, by name."""
    return {name: image["Id"] for image in _get("/images/json") or () for name in image["RepoTags"] or ()}


def labelled_containers(label: str) -> dict[str, str]:
    """Return the value of `label` for each container that has it, by container id."""
    found = _get(f"/containers/json?all=1&filters={quote(json.dumps({'label': [label]}))}")
    return {container["Id"]: container["Labels"][label] for container in found or ()}


def _get(path: str) -> Any:
    """Return the JSON at this path of the engine's API, or None for a 404. Only a remote engine needs the SDK."""
    host = os.environ.get("DOCKER_HOST") or "unix:///var/run/docker.sock"
    if not host.startswith("unix:///"):
        from gradeproof.images.engine import Engine

        with Engine() as engine:
            return engine.get(path)
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(10)
            connection.connect(host.removeprefix("unix://"))
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n".encode())
            head, _, body = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
    except OSError:
        raise NoEngineError(f"no Docker engine answers at {host}") from None
    with suppress(ValueError):
        if (status := head.split()[1:2]) in ([b"200"], [b"404"]):
            return json.loads(body) if status == [b"200"] else None
    raise HarnessError(f"the Docker engine gave no answer to {path}")
