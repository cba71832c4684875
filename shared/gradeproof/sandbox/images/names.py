"""The names of the images that gradeproof builds or builds on, and the owner tag on its temporary resources."""

import functools
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

DEBIAN = "debian:bookworm-slim"
# The base that is made here where no registry answers, and the image with the supervisor that native tasks stand on.
BOOTSTRAPPED = "gradeproof-base:bookworm"
OBSERVER = "gradeproof-observer"
PLAIN = "plain"  # names the image shared by all tasks that have no Dockerfile
BUILT = re.compile(r"gradeproof(-[a-z0-9]+)*:[0-9a-f]{16}")  # matches the images that gradeproof built, and no base
LABEL = "dev.gradeproof.trial"  # the container label whose value is `owner()`
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def own_platform() -> str:
    """Return Docker's name for the platform of Linux containers on this machine."""
    machine = os.uname().machine
    return f"linux/{ARCHITECTURES.get(machine, machine)}"


def matching_names(reference: str) -> list[str]:
    """Return the names that stand for an image, the most exact first, without the registry that Docker implies."""
    name, _, digest = re.sub(r"^((index\.)?docker\.io/)?(library/)?", "", reference).partition("@")
    tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
    if not digest:
        return [tagged]
    return [f"{name}@{digest}", f"{tagged.rpartition(':')[0]}@{digest}", *([name] if name == tagged else [])]


def owner() -> str:
    return f"{machine_id()}-{os.getpid()}"


@functools.cache
def machine_id() -> str:
    """Return a hash of the host, its boot and the PID namespace: the scope in which a process id is unique."""
    marks = [os.uname().nodename]
    with suppress(OSError):
        marks += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(ascii(marks).encode()).hexdigest()[:12]
