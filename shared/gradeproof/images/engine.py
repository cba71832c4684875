"""A wrapper around the Docker SDK for images and containers, which raises HarnessError for every failure."""

import math
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import docker
import requests
import urllib3
from docker.utils import parse_repository_tag
from docker.utils.build import exclude_paths

from gradeproof.images.names import LABEL, owner
from gradeproof.util.errors import HarnessError, NoEngineError
from gradeproof.util.files import File, write_tar
from gradeproof.util.signals import uninterrupted
from gradeproof.util.text import last_lines

FAILURES = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn the Docker SDK's errors into a HarnessError that reads "Docker could not ACTION: cause"."""
    try:
        yield
    except FAILURES as error:
        raise HarnessError(f"Docker could not {action}: {getattr(error, 'explanation', None) or error}") from None


def context_paths(folder: Path) -> list[str]:
    """Return the paths that `docker build` would send from the folder, after applying .dockerignore."""
    ignore = folder / ".dockerignore"
    readable = ignore.is_file() and not ignore.is_symlink()
    lines = ignore.read_text("utf-8-sig", "replace").splitlines() if readable else []
    patterns = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    return sorted(exclude_paths(str(folder), patterns))


def _how_to_start() -> str:
    if sys.platform == "darwin":
        return "start Docker Desktop or Colima, and set DOCKER_HOST to the endpoint that `docker context ls` shows"
    return "start one (`sudo apt-get install docker.io`, `sudo systemctl start docker`), or set DOCKER_HOST"


class Engine:
    """A connection to the Docker engine. Creating one raises NoEngineError if no engine answers."""

    def __init__(self) -> None:
        try:
            self.api = docker.from_env(version="auto", timeout=10).api
        except FAILURES as error:
            where = os.environ.get("DOCKER_HOST", "/var/run/docker.sock")
            if "Permission denied" in str(error):
                fix = "run `sudo usermod -aG docker $USER`, and log in again"
                raise NoEngineError(f"you have no permission on the Docker engine's socket {where}; {fix}") from None
            raise NoEngineError(f"no Docker engine answers at {where}; {_how_to_start()}") from None
        self.api.timeout = 600

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()

    def version(self) -> str:
        with explained("report its version"):
            return str(self.api.version()["Version"])

    def inspect(self, reference: str) -> dict[str, Any] | None:
        with explained(f"look for the image {reference}"), suppress(docker.errors.NotFound):
            return dict(self.api.inspect_image(reference))
        return None

    def get(self, path: str) -> Any:
        """Return the JSON at this path of the engine's API, or None for a 404."""
        with explained(f"answer {path}"):
            response = self.api.get(self.api.base_url + path, timeout=10)
            if response.status_code == 404:
                return None
            response.raise_for_status()
            return response.json()

    def can_pull(self, reference: str) -> bool:
        try:
            self.api.inspect_distribution(reference)
        except FAILURES:
            return False
        return True

    def pull(self, reference: str) -> None:
        with explained(f"pull {reference}"):
            for message in self.api.pull(reference, stream=True, decode=True):
                if "error" in message:
                    raise HarnessError(f"Docker could not pull {reference}: {message['error']}")

    def import_archive(self, archive: Path, name: str) -> None:
        with explained(f"import {name}"):
            self.api.import_image_from_file(str(archive), *parse_repository_tag(name))

    def tag(self, image: str, name: str) -> None:
        with explained(f"tag {name}"):
            self.api.tag(image, *parse_repository_tag(name))

    def has_bridge(self) -> bool:
        with explained("list its networks"):
            return any(network["Name"] == "bridge" for network in self.api.networks())

    def build(
        self,
        name: str,
        files: Iterable[File],
        *,
        network: str | None,
        seconds: float,
        afresh: bool,
        labels: Mapping[str, str],
    ) -> None:
        """Build the image `name` from a context of `files`, within `seconds`. `afresh` disables the layer cache."""
        log = deque[str](maxlen=50)
        deadline = time.monotonic() + seconds
        too_slow = HarnessError(f"Docker did not build {name} within {seconds:g} s")
        # The build gets its own connection, since closing it is what cancels a build.
        with Engine() as engine, tempfile.TemporaryFile() as context, explained(f"build {name}"):
            write_tar(context, files)
            context.seek(0)
            build = partial(engine.api.build, fileobj=context, custom_context=True, rm=True, forcerm=True, decode=True)
            timeout = math.ceil(seconds)
            messages = build(tag=name, network_mode=network, nocache=afresh, labels=dict(labels), timeout=timeout)
            try:
                for message in messages:
                    log.append(message.get("stream", ""))
                    if "error" in message:
                        tail = last_lines("".join(log), 12)
                        hint = "" if network or self.has_bridge() else "\nIf it needs to download, give --network NAME"
                        raise HarnessError(f"Docker could not build {name}: {message['error']}\n{tail}{hint}")
                    if time.monotonic() > deadline:
                        raise too_slow
            except urllib3.exceptions.ReadTimeoutError:
                raise too_slow from None
            finally:
                messages.close()

    def commands_of(self, image: str) -> list[str]:
        """Return the Dockerfile commands in an image's history."""
        with explained(f"list the history of {image}"):
            return [step.get("CreatedBy") or "" for step in self.api.history(image)]

    def names(self) -> list[str]:
        with explained("list its images"):
            return [name for image in self.api.images() for name in image.get("RepoTags") or ()]

    def remove(self, name: str) -> bool:
        """Remove an image. Return False if it is missing, or a container or another image still needs it."""
        with explained(f"remove {name}"):
            try:
                self.api.remove_image(name)
            except docker.errors.APIError as error:
                if error.status_code not in (404, 409):
                    raise
                return False
        return True

    @contextmanager
    def container(self, image: str, command: Sequence[str], **config: Any) -> Iterator[str]:
        """Create a container without starting it, yield its id, and remove it afterwards."""
        with ExitStack() as stack:
            with uninterrupted():  # The engine would create the container even if we stopped waiting for its id.
                identifier = self.api.create_container(image, list(command), labels={LABEL: owner()}, **config)["Id"]
                stack.callback(self.remove_container, identifier)
            yield identifier

    def export(self, image: str, target: IO[bytes]) -> None:
        """Write the image's file system as one tar archive."""
        with explained(f"export {image}"), self.container(image, ["true"], network_disabled=True) as container:
            target.writelines(self.api.export(container))

    def save(self, images: Sequence[str], target: IO[bytes]) -> None:
        """Write the images as one tar archive, which holds each layer once."""
        address = f"{self.api.base_url}/images/get"
        with explained("save an image"), self.api.get(address, params={"names": images}, stream=True) as response:
            response.raise_for_status()
            target.writelines(response.iter_content(1 << 20))

    def load(self, chunks: Iterable[bytes]) -> None:
        with explained("load an image"):
            for message in self.api.load_image(iter(chunks)):
                if "error" in message:
                    raise HarnessError(f"Docker could not load an image: {message['error']}")

    def remove_container(self, identifier: str) -> None:
        with explained("remove a container"), suppress(docker.errors.NotFound):
            try:
                self.api.remove_container(identifier, v=True, force=True)
            except docker.errors.APIError as error:
                if error.status_code != 409:
                    raise
                self.api.wait(identifier, timeout=60, condition="removed")  # The removal is already in progress.
