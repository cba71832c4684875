"""Reads a compose file whose only service is `main`, as settings for the task's container."""

import re
from pathlib import Path
from typing import Any

from gradeproof.formats.container.config import Environment
from gradeproof.util.config_files import read_yaml
from gradeproof.util.errors import NotRunError, UsageError

COMPOSE = "docker-compose.yaml"
UNDERSTOOD = {"build", "image", "command", "environment", "working_dir", "volumes", "deploy"}
# These settings affect no grade.
IGNORED = {"network_mode", "init", "stop_grace_period", "pull_policy", "container_name", "tty", "stdin_open", "expose"}


def composed(path: Path, settings: Environment) -> tuple[Environment, str, str]:
    """Return the updated settings, the build context (relative to the file) and the Dockerfile (relative to that)."""
    document = read_yaml(path)
    try:
        services = document["services"]
        main = services.get("main") or {}
        if others := sorted(services.keys() - {"main"}):
            raise unsupported(f"several compose services (main, {', '.join(others)})")
        _refuse_unsupported(main)
        build = main.get("build") or {}
        build = {"context": build} if isinstance(build, str) else build
        image = main.get("image") if not build and "${" not in str(main.get("image")) else None
        update = {
            "env": _variables(main.get("environment") or {}) | settings.env,
            "working_dir": main.get("working_dir"),
            "docker_image": settings.docker_image or (image if not path.with_name("Dockerfile").exists() else None),
        }
        context = str(build.get("context", ".")).replace("${CONTEXT_DIR}", ".")
        return settings.model_copy(update=update), context, str(build.get("dockerfile", "Dockerfile"))
    except (LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"{path}: is not a compose file with the service main ({error!r}); fix it") from None


def _refuse_unsupported(main: dict[str, Any]) -> None:
    if unknown := sorted(main.keys() - UNDERSTOOD - IGNORED):
        raise unsupported(f"the compose setting {unknown[0]}")
    if "devices" in str(main.get("deploy")):
        raise unsupported("accelerators (GPUs or TPUs)")
    if any("LOGS_PATH}" not in str(volume) for volume in main.get("volumes") or ()):
        raise unsupported("a compose volume")
    if not any(idle in str(main.get("command", "sleep")) for idle in ("sleep", "/dev/null")):
        raise unsupported("a compose command")
    if isinstance(build := main.get("build"), dict) and (other := build.keys() - {"context", "dockerfile", "network"}):
        raise unsupported(f"the compose setting build.{min(other)}")


def _variables(given: Any) -> dict[str, str]:
    pairs = given.items() if isinstance(given, dict) else ([*each.split("=", 1), None][:2] for each in given)
    values = {str(name): f"${{{name}}}" if value is None else str(value) for name, value in pairs}
    # Compose gives an empty value for a variable that is not set.
    return {name: re.sub(r"(?s)\A(\$\{(?!.*:-).*)\}\Z", r"\1:-}", value) for name, value in values.items()}


def unsupported(feature: str) -> NotRunError:
    return NotRunError(f"gradeproof cannot run Harbor tasks that use {feature}")
