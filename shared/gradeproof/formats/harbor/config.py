"""The part of Harbor's `task.toml` that decides a grade. Like Harbor, this ignores unknown keys."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

VARIABLE = re.compile(r"\$\{(?P<name>[^}:]+)(?::-(?P<default>.*))?\}")


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


class Agent(_Table):
    # Harbor's default is no limit, which would let one task stop a suite.
    timeout_sec: float = Field(3600, gt=0)
    user: str | int | None = None


class Verifier(_Table):
    timeout_sec: float = Field(600, gt=0)
    user: str | int | None = None
    env: dict[str, str] = {}
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None
    collect: list[Any] = []


class Solution(_Table):
    env: dict[str, str] = {}


class Environment(_Table):
    docker_image: str | None = None
    os: str = "linux"
    memory_mb: int | None = Field(None, gt=0)
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    env: dict[str, str] = {}
    healthcheck: dict[str, Any] | None = None
    workdir: str | None = None


class HarborConfig(_Table):
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()
    steps: list[Any] = []

    def unsupported(self) -> Iterator[str]:
        """What would make our grade differ from Harbor's."""
        verifier, environment = self.verifier, self.environment
        features = {
            "several steps": self.steps,
            "a separate verifier": verifier.environment_mode == "separate" or verifier.environment is not None,
            "collect hooks": verifier.collect,
            "a health check": environment.healthcheck,
            "MCP servers": environment.mcp_servers,
            "accelerators": environment.gpus or environment.tpu,
            f"the system {environment.os}": environment.os.lower() != "linux",
        }
        yield from (feature for feature, used in features.items() if used)
        for value in (*verifier.env.values(), *self.solution.env.values(), *environment.env.values()):
            if (variable := VARIABLE.fullmatch(value)) and variable["default"] is None:
                yield f"the host's variable {variable['name']}"


def with_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """`${NAME:-default}` gives its default. A task never gets to read the host's environment."""
    return {
        name: variable["default"] if (variable := VARIABLE.fullmatch(value)) else value
        for name, value in variables.items()
    }
