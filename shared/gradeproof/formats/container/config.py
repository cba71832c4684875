"""Models the part of Harbor's `task.toml` that decides a grade. Like Harbor, it ignores unknown keys."""

import math
import posixpath
import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gradeproof.formats.container.variables import resolved as resolved

MEBIBYTES = {"G": 1024, "M": 1, "K": 1 / 1024, "": 1 / (1 << 20)}
# Harbor's default is no limit, which would let one task stop a suite.
AGENT_SECONDS = 3600
ENDLESS_SECONDS = 86_400  # stands for a time limit of `inf`
Seconds = Annotated[float, BeforeValidator(lambda seconds: ENDLESS_SECONDS if seconds == math.inf else seconds)]
# Harbor wants a step's name to suit Windows too.
NOT_PORTABLE = re.compile(r'(?i)[<>:"/\\|?*\0-\x1f\x7f]|[. ]$|^\s*$|^(CON|PRN|AUX|NUL|(COM|LPT)[1-9]) *(\.|$)')


def mebibytes(size: str | None) -> int | None:
    """Convert a size such as `4G`, `512mb` or a number of bytes. Return None if it is not one."""
    parts = re.fullmatch(r"([\d.]+) ?([GMK]?)I?B?", str(size).strip().upper())
    return int(float(parts[1]) * MEBIBYTES[parts[2]]) if parts else None


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


def _container_path(path: str) -> str:
    if ".." in path.split("/"):
        raise ValueError(f"{path!r} must name something in the container, without ..")
    return "." if posixpath.normpath(path) == "." else posixpath.normpath("/" + path.strip("/"))


def _host_path(path: str) -> str:
    parts = set(path.split("/")) - {"", "."}
    if path and (path[0] == "/" or "\\" in path or not parts or ".." in parts or path.rstrip("/") == "manifest.json"):
        raise ValueError(f"{path!r} must be a relative path without .. or \\, other than manifest.json")
    return path


def _one_folder(name: str) -> str:
    if NOT_PORTABLE.search(name):
        raise ValueError(f"{name!r} must be the name of one folder in steps/, and valid on Windows too")
    return name


class _Networked(_Table):
    network_mode: Literal["no-network", "public", "allowlist"] | None = None
    allowed_hosts: list[str] | None = None

    @model_validator(mode="after")
    def _hosts_need_their_mode(self) -> Self:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts needs network_mode = "allowlist"')
        return self


class Healthcheck(_Table):
    command: str
    interval_sec: float = Field(5, ge=0)
    timeout_sec: Seconds = 30
    start_period_sec: float = 0
    start_interval_sec: float = Field(5, ge=0)
    retries: int = 3


class Environment(_Networked):
    docker_image: str | None = None
    build_timeout_sec: Seconds = Field(600, gt=0)
    os: str = "linux"
    cpus: float | None = Field(None, ge=0)  # 0 is no limit, here and for memory
    memory_mb: int | None = Field(None, ge=0)
    storage_mb: int | None = None
    gpus: int | None = None
    tpu: dict[str, Any] | None = None
    mcp_servers: list[Any] = []
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None
    workdir: str | None = None
    working_dir: str | None = None  # from a compose file. Unlike `workdir`, it is created if it is missing.
    allow_internet: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _older_sizes(cls, table: Any) -> Any:
        for name in ("memory", "storage"):
            if isinstance(table, dict) and isinstance(text := table.get(name), str):
                if not re.fullmatch(r"\d*\.?\d+ ?[GMK]", text.strip().upper()):
                    raise ValueError(f"Harbor cannot read {name} = {text!r}; write it like '2G', or give {name}_mb")
                table = {f"{name}_mb": mebibytes(text), **table}
                if table[f"{name}_mb"] != mebibytes(text):
                    raise ValueError(f"{name} and {name}_mb disagree; remove {name}")
        return table

    def unsupported(self) -> list[str]:
        """List the features in use that gradeproof lacks, and without which its grade could differ from Harbor's."""
        features = {
            "MCP servers": self.mcp_servers,
            "accelerators (GPUs or TPUs)": self.gpus or self.tpu,
            f"the system {self.os}": self.os.lower() != "linux",
        }
        return [feature for feature, used in features.items() if used]


class Agent(_Networked):
    timeout_sec: Seconds | None = Field(None, gt=0)
    user: str | int | None = None


class Collect(_Table):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: str | int | None = None


class Verifier(_Networked):
    timeout_sec: Seconds = Field(600, gt=0)
    user: str | int | None = None
    env: dict[str, str] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Environment | None = None
    collect: list[Collect] = []

    @model_validator(mode="after")
    def _shares_or_has_its_own(self) -> Self:
        if self.environment and self.environment_mode == "shared":
            raise ValueError('a verifier with its own environment cannot be "shared"; remove one of the two')
        return self

    @property
    def mode(self) -> str | None:
        return self.environment_mode or ("separate" if self.environment else None)


class Artifact(_Table):
    source: Annotated[str, AfterValidator(_container_path)]
    destination: Annotated[str, AfterValidator(_host_path)] | None = None  # on Harbor's host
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


class Package(_Table):
    name: str = Field(pattern=r"^[a-zA-Z0-9][a-zA-Z0-9._-]*/[a-zA-Z0-9][a-zA-Z0-9._-]*$")


class HarborConfig(_Table):
    task: Package | None = None
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    solution: Solution = Solution()
    environment: Environment = Environment()
    steps: list[StepConfig] = []
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"
    artifacts: Artifacts = []

    @model_validator(mode="after")
    def _steps_differ(self) -> Self:
        names = [unicodedata.normalize("NFC", step.name).casefold() for step in self.steps]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two steps are named {repeated[0]!r}; rename one")
        return self
