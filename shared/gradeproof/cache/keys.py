"""What the cache's keys are made of, apart from the task and the candidate."""

import functools
import hashlib
import json
import os
import sys
from contextlib import suppress

from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util.files import file_digest
from gradeproof.util.plugins import plugin_sources

# Installing or upgrading anything touches one of these.
HOST_MARKS = (
    *("/usr/bin", "/usr/local/bin", "/usr/bin/python3", "/usr/bin/node", "/usr/bin/strace", "/etc/ld.so.cache"),
    *("/var/lib/dpkg/status", "/var/lib/rpm", "/var/lib/pacman/local"),
)


def key_of(*parts: object) -> str:
    """Each part is JSON. The engine is part of every key."""
    return hashlib.sha256(json.dumps([_engine(), parts], sort_keys=True).encode()).hexdigest()


def environment_part(environment: Environment, setup: Setup) -> object:
    images = [image.model_dump(include={"id", "substituted"}) for image in environment.images]
    return [environment.sandbox, environment.root, images or host_part(), variables_part(setup)]


def variables_part(setup: Setup) -> object:
    return {name: os.environ.get(name) for name in setup.variables}


def host_part() -> object:
    """In place of an image's id, where the host's system folders stand in for it."""
    marks = {}
    for path in HOST_MARKS:
        with suppress(OSError):
            marks[path] = os.stat(path).st_mtime_ns
    return marks


@functools.cache
def _engine() -> str:
    """A native grader runs in this interpreter, and may import any package that is installed."""
    packages = set()
    for folder in sys.path:
        with suppress(OSError):
            packages |= {name for name in os.listdir(folder) if name.endswith(".dist-info")}
    plugins = [file_digest(path) for path in plugin_sources()]
    return hashlib.sha256(ascii([engine_digest(), sys.version, sorted(packages), plugins]).encode()).hexdigest()
