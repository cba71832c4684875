"""Models the part of Harbor's `task.toml` that decides a grade. Like Harbor, it ignores unknown keys."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gradeproof.formats.container.variables import resolved as resolved

MEBIBYTES = {"G": 1024, "M": 1, "K": 1 / 1024, "": 1 / (1 << 20)}
# Harbor's default is no limit, which would let one task stop a suite.
AGENT_SECONDS = 3600


def mebibytes(size: str | None) -> int | None:
    """Convert a size such as `4G`, `512mb` or a number of bytes. Return None if it is not one."""
    parts = re.fullmatch(r"([\d.]+) ?([GMK]?)I?B?", str(size).strip().upper())
    return int(float(parts[1]) * MEBIBYTES[parts[2]]) if parts else None


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


def _container_path(path: str) -> str:
    if ".." in path.split("/") or not path.strip("/."):
        raise ValueError(f"{path!r} must name something in the container, without ..")
    return "/" + path.strip("/")


def _one_folder(name: str) -> str:
    if re.search(r"[/\\\0]", name) or name in ("", ".", ".."):
        raise ValueError(f"{name!r} must be the name of one folder in steps/")
    return name


class Healthcheck(_Table):
    command: str
    interval_sec: float = Field(5, ge=0)
    timeout_sec: float = 30
    start_period_sec: float = 0
    start_interval_sec: float = Field(5, ge=0)
    retries: int = 3


class Environment(_Table):
    docker_image: str | None = None
    build_timeout_sec: float = Field(600, gt=0)
    os: str = "linux"
    cpus: float | None = Field(None, gt=0)
    memory_mb: int | None = Field(None, gt=0)
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None
    workdir: str | None = None
    working_dir: str | None = None  # from a compose file. Unlike `workdir`, it is created if it is missing.
    network_mode: str | None = None
    allow_internet: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _older_memory(cls, table: Any) -> Any:
        size = mebibytes(table.get("memory")) if isinstance(table, dict) else None
        return {"memory_mb": size, **table} if size else table

    def unsupported(self) -> list[str]:
        """List the features in use that gradeproof lacks, and without which its grade could differ from Harbor's."""
        features = {
            "MCP servers": self.mcp_servers,
            "accelerators (GPUs or TPUs)": self.gpus or self.tpu,
            f"the system {self.os}": self.os.lower() != "linux",
        }
        return [feature for feature, used in features.items() if used]


class Agent(_Table):
    timeout_sec: float | None = Field(None, gt=0)
    user: str | int | None = None


class Collect(_Table):
    command: str
    service: str = "main"
    timeout_sec: float = 60
    user: str | int | None = None


class Verifier(_Table):
    timeout_sec: float = Field(600, gt=0)
    user: str | int | None = None
    network_mode: str | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @property
    def mode(self) -> str | None:
        return self.environment_mode or ("separate" if self.environment else None)


class Artifact(_Table):
    source: Annotated[str, AfterValidator(_container_path)]
    destination: str | None = None  # on Harbor's host
    exclude: list[str] = []
    service: str | None = None


Artifacts = list[Annotated[Artifact, BeforeValidator(lambda each: {"source": each} if isinstance(each, str) else each)]]


class Solution(_Table):
    env: dict[str, str] = {}


class StepConfig(_Table):
    name: Annotated[str, AfterValidator(_one_folder)]
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    min_reward: float | dict[str, float] | None = None
    healthcheck: Healthcheck | None = None
    artifacts: Artifacts = []


class HarborConfig(_Table):
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()
    steps: list[StepConfig] = []
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
    artifacts: Artifacts = []
