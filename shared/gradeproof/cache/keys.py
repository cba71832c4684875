"""Builds the parts of a cache key that describe gradeproof, the sandbox and the machine."""

import hashlib
import json
import sys

from gradeproof.cache.installed import installed_packages
from gradeproof.evidence.provenance import engine_digest
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util.errands import as_errand
from gradeproof.util.files import file_digest
from gradeproof.util.plugins import plugin_sources
from gradeproof.util.stamps import host_part, once_per_command, variables_part


def key_of(*parts: object) -> str:
    """Hash these JSON values, together with gradeproof's own code and environment."""
    return hashlib.sha256(json.dumps([_engine(), parts], sort_keys=True).encode()).hexdigest()


def environment_part(environment: Environment, setup: Setup) -> object:
    images = [image.model_dump(include={"id", "substituted"}) for image in environment.images]
    variables = variables_part(setup.variables)
    return [environment.sandbox, environment.root, images or host_part(), variables, setup.reward_key]


@once_per_command
def _engine() -> str:
    """Hash gradeproof, its plug-ins, Python and the installed packages, any of which a native grader may import."""
    plugins = [file_digest(path) for path in plugin_sources()]
    parts = [engine_digest(), sys.version, *as_errand(installed_packages, *sys.path), plugins]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
