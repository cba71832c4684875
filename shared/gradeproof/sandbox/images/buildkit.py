"""Builds an image with BuildKit, as Harbor and Terminal-Bench do. Only the `docker` program can talk to BuildKit."""

import functools
import os
import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from gradeproof.sandbox.images import dockerfile
from gradeproof.sandbox.images.engine import Build, Engine
from gradeproof.sandbox.images.leftovers import scratch
from gradeproof.util.errors import HarnessError
from gradeproof.util.text import last_lines

NETWORKS = (None, "default", "bridge", "host", "none")
# The frontend that every BuildKit has built in, in some version.
STANDARD_FRONTEND = re.compile(r"(docker\.io/)?docker/dockerfile(:(latest|1[\d.]*))?(@sha256:\w+)?")
# Another builder would not see the engine's images, and an attestation would give each build a new id.
VARIABLES = {"DOCKER_BUILDKIT": "1", "BUILDX_BUILDER": "", "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
LONGEST_TAIL = 1 << 16


def lacking(engine: Engine, network: str | None) -> str | None:
    """Say why BuildKit cannot be used, with the fix, or return None if it can."""
    if network not in NETWORKS:
        return f"BuildKit cannot join the network {network}; name the network host or bridge"
    if not _is_installed(shutil.which("docker"), os.environ.get("DOCKER_CONFIG")):
        return "that needs the `docker` program with its buildx plugin; install both"
    return "Podman has none; use a Docker engine" if engine.is_podman() else None


@functools.cache
def _is_installed(program: str | None, configuration: str | None) -> bool:
    """Return whether `docker build` can use BuildKit. `configuration` decides where its plugins are found."""
    if not program:
        return False
    command = [program, "build", "--help"]
    return b"--progress" in subprocess.run(command, env=_variables(), capture_output=True).stdout


def _variables() -> Mapping[str, str]:
    return os.environ | VARIABLES


def for_engine(engine: Engine, text: str) -> str:
    """Return the Dockerfile to give this engine's BuildKit. Raise HarnessError if that is too old for it."""
    if frontend := dockerfile.frontend(text):
        if not STANDARD_FRONTEND.fullmatch(frontend) or engine.inspect(frontend) or engine.can_pull(frontend):
            return text
        text = dockerfile.without_frontend(text)
    version = engine.version()
    for feature in dockerfile.buildkit_features(text):
        if int(version.partition(".")[0]) < feature.least_docker:
            raise HarnessError(
                f"the Dockerfile has {feature.description}, which the BuildKit of Docker {version} lacks; use Docker "
                f"{feature.least_docker} or later, or `# syntax=docker/dockerfile:1` with a registry in reach"
            )
    return text


def build(engine: Engine, wanted: Build, text: str, context: IO[bytes]) -> None:
    """Build an image from a Dockerfile and a tar archive. Raise HarnessError if that fails."""
    network = wanted.network if wanted.network in ("host", "none") else "default" if engine.has_bridge() else "none"
    command = ["docker", "build", "--progress=plain", f"--tag={wanted.name}", f"--network={network}"]
    command += [f"--label={key}={value}" for key, value in wanted.labels.items()]
    command += ["--no-cache"] if wanted.afresh else []
    with scratch() as folder, tempfile.TemporaryFile() as log:
        # Given the archive itself, BuildKit would want the Dockerfile in it, where `COPY .` takes it too.
        # It knows a folder by its name, and there takes a file with the same size and time for unchanged.
        (unique := folder / folder.name).mkdir()
        with tarfile.open(fileobj=context) as archive:
            archive.extraction_filter = lambda member, _: member  # It is our own, and nothing in it lies below a link.
            archive.extractall(unique)
        (folder / "Dockerfile").write_bytes(text.encode())
        # With this, BuildKit does not apply the context's .dockerignore to files that were chosen already.
        (folder / "Dockerfile.dockerignore").write_text("#\n")
        command += [f"--file={folder}/Dockerfile", str(unique)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=_variables(), start_new_session=True
        )
        try:
            status = process.wait(wanted.seconds)
        except subprocess.TimeoutExpired:
            raise wanted.too_slow() from None
        finally:
            with suppress(ProcessLookupError):  # The plugin is a second process. Losing its client cancels a build.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LONGEST_TAIL))
            raise engine.build_failure(wanted, *_cause_and_output(log.read().decode(errors="replace")))


def _cause_and_output(log: str) -> tuple[str, str]:
    """Return BuildKit's last error, and what the steps printed before it."""
    errors = re.findall(r"^(?:ERROR|error): (?:failed to (?:build|solve): )*(.*)", log, re.MULTILINE)
    printed = re.findall(r"^#\d+ \d+\.\d+ (.*)", log, re.MULTILINE)
    return errors[-1] if errors else last_lines(log, 1), "\n".join(printed)
