"""Reads a compose file with one service, as settings for the task's container."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from dotenv import dotenv_values

from gradeproof.formats.container.config import Environment, mebibytes
from gradeproof.formats.container.variables import ComposeValue, Scope
from gradeproof.sandbox.images.names import own_platform
from gradeproof.util.config_files import inside, read_text, read_yaml
from gradeproof.util.errors import NotRunError, UsageError

COMPOSE = "docker-compose.yaml"
UNDERSTOOD = {"build", "image", "command", "environment", "working_dir", "volumes", "deploy", "platform"}
# These settings affect no grade.
IGNORED = {"network_mode", "init", "stop_grace_period", "pull_policy", "container_name", "tty", "stdin_open"}
IGNORED |= {"expose", "ports", "restart", "labels"}
IDLE = re.compile(r"((/\S+/)?(ba)?sh -l?c ['\"]?)?(exec )?(sleep (inf(inity)?|\d{4,})|tail -[fF] /dev/null)['\"]?")
HOST_LOGS = "/host/logs"  # stands for each folder of the host into which a harness collects logs


class Dialect(NamedTuple):
    """How one harness uses a compose file."""

    service: str  # the one in which the agent works
    variables: Mapping[str, str]  # what the harness sets for Compose
    log_folders: tuple[str, ...]  # the volumes that it mounts, which a trial here has as plain folders
    idles: bool  # whether it gives the service an idle command if the file has none


class Composed(NamedTuple):
    settings: Environment
    context: str  # relative to the compose file
    dockerfile: str  # relative to the context
    log_folders: tuple[str, ...]  # the targets of its volumes


class _Loader(yaml.SafeLoader):
    """Reads scalars as Compose does: `yes`, `off` and `1:30` are text."""


def _scalar(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> object:
    is_text = ":" in node.value or node.value.lower() in ("yes", "no", "on", "off")
    return node.value if is_text else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


for _kind in ("bool", "int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _scalar)


def composed(path: Path, settings: Environment, dialect: Dialect) -> Composed:
    """Apply a compose file to the settings. Raise NotRunError if it asks for something that the runner lacks."""
    document = read_yaml(path, _Loader)
    scope = Scope({**settings.env, **dialect.variables}, _env_file(path.parent))
    try:
        services = document["services"]
        if others := sorted(services.keys() - {dialect.service}):
            raise unsupported(f"several compose services ({dialect.service}, {', '.join(others)})")
        service = services.get(dialect.service) or {}
        _refuse_unsupported(service, scope, dialect)
        folders = tuple(_log_folder(volume, scope, dialect) for volume in service.get("volumes") or ())
        build = service.get("build") or {}
        build = {"context": build} if isinstance(build, str) else build
        has_image = not build and not path.with_name("Dockerfile").exists()
        limits = ((service.get("deploy") or {}).get("resources") or {}).get("limits") or {}
        update = {
            "env": _variables(service.get("environment") or {}, scope) | settings.env,
            "working_dir": scope.expand(service.get("working_dir")),
            "docker_image": settings.docker_image or (scope.expand(service.get("image")) if has_image else None),
            "cpus": float(scope.expand(limits.get("cpus")) or 0) or settings.cpus,
            "memory_mb": mebibytes(scope.expand(limits.get("memory"))) or settings.memory_mb,
        }
        context, dockerfile = scope.expand(build.get("context")), scope.expand(build.get("dockerfile"))
        return Composed(settings.model_copy(update=update), context or ".", dockerfile or "Dockerfile", folders)
    except (LookupError, TypeError, AttributeError) as error:
        problem = f"is not a compose file with the service {dialect.service} ({error!r})"
        raise UsageError(f"{path}: {problem}; fix it") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def _env_file(folder: Path) -> dict[str, str]:
    """Read the `.env` beside a compose file. Its values are not expanded here, which would read the host's."""
    if not (path := inside(folder.resolve(), ".env")).is_file():
        return {}
    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _refuse_unsupported(service: dict[str, Any], scope: Scope, dialect: Dialect) -> None:
    if unknown := sorted(key for key in service.keys() - UNDERSTOOD - IGNORED if not key.startswith("x-")):
        raise unsupported(f"the compose setting {unknown[0]}")
    if "devices" in str(service.get("deploy")):
        raise unsupported("accelerators (GPUs or TPUs)")
    if (command := service.get("command")) is None and not dialect.idles:
        raise unsupported("the image's own command (the compose file has no `command`)")
    if command and not IDLE.fullmatch(line := " ".join(map(str, command)) if isinstance(command, list) else command):
        raise unsupported(f"a compose command ({line})")
    if (platform := scope.expand(service.get("platform"))) and not f"{platform}/".startswith(f"{own_platform()}/"):
        raise unsupported(f"the platform {platform}, which is not this machine's")
    build = service.get("build")
    if isinstance(build, dict) and (other := build.keys() - {"context", "dockerfile", "network"}):
        raise unsupported(f"the compose setting build.{min(other)}")


def _log_folder(volume: Any, scope: Scope, dialect: Dialect) -> str:
    """Return the target of a volume. Raise NotRunError unless it is one of the harness's folders for logs."""
    mount = f"{volume.get('source')}:{volume['target']}" if isinstance(volume, dict) else volume
    source, _, target = str(scope.expand(mount)).partition(":")
    if source != HOST_LOGS or (folder := target.removesuffix(":rw").rstrip("/")) not in dialect.log_folders:
        raise unsupported(f"a compose volume ({mount})")
    return folder


def _variables(given: Any, scope: Scope) -> dict[str, str]:
    """Return the service's variables. They are expanded for each run, since they may name the host's."""
    pairs = given.items() if isinstance(given, dict) else ([*each.split("=", 1), None][:2] for each in given)
    return {str(name): ComposeValue.of(str(name), value, scope) for name, value in pairs}


def unsupported(feature: str) -> NotRunError:
    return NotRunError(f"gradeproof cannot run container tasks that use {feature}")
