"""Builds the parts of a cache key that describe gradeproof, the sandbox and the machine."""

import functools
import hashlib
import json
import os
import sys
from collections import Counter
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
    """Hash these JSON values, together with gradeproof's own code and environment."""
    return hashlib.sha256(json.dumps([_engine(), parts], sort_keys=True).encode()).hexdigest()


def environment_part(environment: Environment, setup: Setup) -> object:
    images = [image.model_dump(include={"id", "substituted"}) for image in environment.images]
    return [environment.sandbox, environment.root, images or host_part(), variables_part(setup), setup.reward_key]


def variables_part(setup: Setup) -> object:
    return {name: os.environ.get(name) for name in setup.variables}


def host_part() -> object:
    """Return the modification times of the host's system folders, which stand in for an image's id."""
    marks = {}
    for path in HOST_MARKS:
        with suppress(OSError):
            marks[path] = os.stat(path).st_mtime_ns
    return marks


@functools.cache
def _engine() -> str:
    """Hash gradeproof, its plug-ins, Python and the installed packages, any of which a native grader may import."""
    packages = set()
    modules = Counter(sys.stdlib_module_names)
    installed = set(modules)
    for folder in {os.path.realpath(entry) for entry in sys.path}:
        with suppress(OSError):
            names = os.listdir(folder)
            packages |= {_release(folder, name) for name in names if name.endswith(".dist-info")}
            if folder != os.path.realpath(os.path.dirname(os.__file__)):
                importable = (name for name in names if name.endswith(".py") or os.path.isdir(f"{folder}/{name}"))
                modules.update(own := {name.removesuffix(".py") for name in importable} - {"__pycache__"})
                installed |= own if any(name.endswith(".dist-info") for name in names) else set()
    # A module on PYTHONPATH, or beside the calling program, can take the place of a library's.
    shadowed = sorted(
        name for name, count in modules.items() if count > 1 and name in installed and name.isidentifier()
    )
    plugins = [file_digest(path) for path in plugin_sources()]
    parts = [engine_digest(), sys.version, sorted(packages), shadowed, plugins]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _release(folder: str, name: str) -> str:
    """Identify an installed distribution. One from a folder or a repository can change under the same version."""
    direct = not name.startswith("gradeproof-") and os.path.exists(f"{folder}/{name}/direct_url.json")
    record = f"{folder}/{name}/RECORD"
    return f"{name} {file_digest(record)}" if direct and os.path.exists(record) else name
