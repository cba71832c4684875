"""A wrapper around the Docker SDK for images and containers, which raises HarnessError for every failure."""

import json
import math
import os
import re
import sys
import tarfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import docker
import requests
import urllib3
from docker.utils import kwargs_from_env, parse_repository_tag

from gradeproof.sandbox.images.names import LABEL, owner
from gradeproof.util.errors import HarnessError, NoEngineError
from gradeproof.util.signals import uninterrupted
from gradeproof.util.text import last_lines, listed

FAILURES = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn the Docker SDK's errors into a HarnessError that reads "Docker could not ACTION: cause"."""
    try:
        yield
    except FAILURES as error:
        raise HarnessError(f"Docker could not {action}: {getattr(error, 'explanation', None) or error}") from None


class _Client(docker.APIClient):
    """The SDK's client, except that REQUESTS_CA_BUNDLE does not replace the engine's own certificate authority."""

    def merge_environment_settings(self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any) -> Any:
        return super().merge_environment_settings(url, proxies, stream, self.verify if verify is None else verify, cert)


def _connection() -> dict[str, Any]:
    """Return the engine's address and TLS settings as `docker` finds them: from DOCKER_HOST, or the current context."""
    try:
        if os.environ.get("DOCKER_HOST"):
            return dict(kwargs_from_env())
        if (name := os.environ.get("DOCKER_CONTEXT")) and not docker.ContextAPI.get_context(name):
            raise NoEngineError(f"there is no Docker context {name}; set DOCKER_CONTEXT to one that exists")
        return dict(docker.ContextAPI.kwargs_from_context())
    except (*FAILURES, OSError, ValueError) as error:
        raise NoEngineError(f"the settings for reaching the Docker engine cannot be used: {error}") from None


def _no_engine(where: str, error: Exception) -> str:
    """Say why the connection to the engine failed, and how to fix that."""
    if where.startswith("ssh://") and not find_spec("paramiko"):
        return f"the Docker engine at {where} needs the package paramiko; run `pip install 'docker[ssh]'`"
    if where.startswith(("ssh://", "tcp://", "http://", "https://")):
        fix = "check DOCKER_HOST or the Docker context, and for TLS also DOCKER_TLS_VERIFY and DOCKER_CERT_PATH"
        return f"no Docker engine answers at {where} ({str(error)[-200:]}); {fix}"
    if "Permission denied" in str(error):
        fix = "run `sudo usermod -aG docker $USER`, and log in again"
        return f"you have no permission on the Docker engine's socket {where}; {fix}"
    if sys.platform == "darwin":
        return f"no Docker engine answers at {where}; start Docker Desktop or Colima"
    fix = "start one (`sudo apt-get install docker.io`, `sudo systemctl start docker`), or set DOCKER_HOST"
    return f"no Docker engine answers at {where}; {fix}"


def error_in(message: Mapping[str, Any]) -> str | None:
    """Return the error in one message of a pull, push, build or load. Newer engines send only `errorDetail`."""
    if detail := message.get("errorDetail"):
        return str(detail.get("message") or message.get("error") or detail)
    return message.get("error") or None


class Build(NamedTuple):
    """The settings of one build."""

    name: str
    network: str | None
    seconds: float
    afresh: bool  # disables the layer cache
    labels: Mapping[str, str]

    def too_slow(self) -> HarnessError:
        return HarnessError(f"Docker did not build {self.name} within {self.seconds:g} s")


class Engine:
    """A connection to the Docker engine. Creating one raises NoEngineError if no engine answers."""

    def __init__(self) -> None:
        settings = _connection()
        try:
            self.api: docker.APIClient = _Client(version="auto", timeout=10, **settings)
        except Exception as error:  # The SDK lets the errors of ssl and of paramiko through.
            where = str(settings.get("base_url", "/var/run/docker.sock")).removeprefix("http+")
            raise NoEngineError(_no_engine(where, error)) from None
        self.api.timeout = 600

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()

    @cached_property
    def _about(self) -> dict[str, Any]:
        with explained("report its version"):
            return dict(self.api.version())

    def version(self) -> str:
        return str(self._about["Version"])

    def platform(self) -> str:
        return f"{self._about['Os']}/{self._about['Arch']}"

    def is_podman(self) -> bool:
        return any("Podman" in component["Name"] for component in self._about.get("Components") or ())

    def inspect(self, reference: str) -> dict[str, Any] | None:
        with explained(f"look for the image {reference}"), suppress(docker.errors.NotFound):
            return dict(self.api.inspect_image(reference))
        return None

    def image_ids(self) -> dict[str, str]:
        """Return the id of every tagged image, by name."""
        with explained("list its images"):
            return {name: image["Id"] for image in self.api.images() for name in image.get("RepoTags") or ()}

    def labelled_containers(self, label: str) -> dict[str, str]:
        """Return the value of `label` for each container that has it, by container id."""
        with explained("list its containers"):
            found = self.api.containers(all=True, filters={"label": label})
        return {container["Id"]: container["Labels"][label] for container in found}

    def can_pull(self, reference: str) -> bool:
        try:
            self.api.inspect_distribution(reference)
        except FAILURES:
            return False
        return True

    def pull(self, reference: str, platform: str | None = None) -> None:
        with explained(f"pull {reference}"):
            for message in self.api.pull(reference, stream=True, decode=True, platform=platform):
                if error := error_in(message):
                    raise HarnessError(f"Docker could not pull {reference}: {error}")

    def import_archive(self, archive: Path, name: str) -> None:
        with explained(f"import {name}"):
            self.api.import_image_from_file(str(archive), *parse_repository_tag(name))

    def tag(self, image: str, name: str) -> None:
        with explained(f"tag {name}"):
            self.api.tag(image, *parse_repository_tag(name))

    def has_bridge(self) -> bool:
        with explained("list its networks"):
            return any(network["Name"] == "bridge" for network in self.api.networks())

    def build(self, wanted: Build, context: IO[bytes]) -> None:
        """Build an image from a tar archive, with the legacy builder."""
        log = deque[str](maxlen=50)
        deadline = time.monotonic() + wanted.seconds
        # The build gets its own connection, since closing it is what cancels a build.
        with Engine() as engine, explained(f"build {wanted.name}"):
            build = partial(engine.api.build, fileobj=context, custom_context=True, rm=True, forcerm=True, decode=True)
            messages = build(
                tag=wanted.name,
                network_mode=wanted.network,
                nocache=wanted.afresh,
                labels=dict(wanted.labels),
                timeout=math.ceil(wanted.seconds),
            )
            try:
                for message in messages:
                    log.append(message.get("stream", ""))
                    if error := error_in(message):
                        raise self.build_failure(wanted, error, "".join(log))
                    if time.monotonic() > deadline:
                        raise wanted.too_slow()
            except urllib3.exceptions.ReadTimeoutError:
                raise wanted.too_slow() from None
            finally:
                messages.close()

    def build_failure(self, wanted: Build, cause: str, output: str) -> HarnessError:
        hint = (
            ""
            if wanted.network or self.has_bridge()
            else "\nIf it needs to download, give --network NAME or --prefetch NAME"
        )
        return HarnessError(f"Docker could not build {wanted.name}: {cause}\n{last_lines(output, 12)}{hint}")

    def commands_of(self, image: str) -> list[str]:
        """Return the Dockerfile commands in an image's history."""
        with explained(f"list the history of {image}"):
            return [step.get("CreatedBy") or "" for step in self.api.history(image)]

    def unpacked_size(self, image: str) -> int:
        """Return the bytes of an image's files. With the containerd store, its `Size` is the packed size."""
        with explained(f"list the history of {image}"):
            return max(
                sum(step["Size"] for step in self.api.history(image)), int(self.api.inspect_image(image)["Size"])
            )

    def names(self) -> list[str]:
        return list(self.image_ids())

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
        """Write the images to an empty, readable file as one tar archive, which holds each layer once."""
        address = f"{self.api.base_url}/images/get"
        with explained("save an image"), self.api.get(address, params={"names": images}, stream=True) as response:
            response.raise_for_status()
            target.writelines(response.iter_content(1 << 20))
        target.seek(0)
        with tarfile.open(fileobj=target) as archive:
            names = set(archive.getnames())
            manifest = archive.extractfile("manifest.json") if "manifest.json" in names else None
            saved = (manifest and json.load(manifest)) or []
        # The containerd store may have a layer only unpacked, and then leaves it out without an error.
        if len(saved) < len(images) or not all(names.issuperset(image["Layers"] or ()) for image in saved):
            raise HarnessError(
                f"Docker saved {listed(images)} without all of the layers. Remove the base image and any other that "
                "shares its layers, run `docker builder prune`, and pull it again"
            )

    def load(self, chunks: Iterable[bytes]) -> str | None:
        """Load an archive of one untagged image, and return its id here. That depends on the engine's image store."""
        loaded = None
        with explained("load an image"):
            for message in self.api.load_image(iter(chunks)):
                if error := error_in(message):
                    raise HarnessError(f"Docker could not load an image: {error}")
                loaded = re.search(r"Loaded image ID: (\S+)", message.get("stream") or "") or loaded
        return loaded[1] if loaded else None

    def remove_container(self, identifier: str) -> None:
        with explained("remove a container"), suppress(docker.errors.NotFound):
            try:
                self.api.remove_container(identifier, v=True, force=True)
            except docker.errors.APIError as error:
                if error.status_code != 409:
                    raise
                self.api.wait(identifier, timeout=60, condition="removed")  # The removal is already in progress.
