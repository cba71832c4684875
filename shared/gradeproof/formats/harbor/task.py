"""A Harbor task behind the seam, graded in the agent's own container as Harbor's shared verifier does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gradeproof.formats.harbor.config import Agent, HarborConfig, Verifier, with_defaults
from gradeproof.formats.harbor.reward import read_reward
from gradeproof.images.build import Builder, Recipe
from gradeproof.images.engine import Engine, context_paths
from gradeproof.model.errors import GraderError, HarnessError, UsageError
from gradeproof.model.events import Event
from gradeproof.model.files import File, Files, read_folder
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Environment, Facts, Image, Say, Setup, Trial
from gradeproof.model.text import last_lines, printable
from gradeproof.sandbox.container import Container, launch

LOG_FOLDERS = "/logs/agent /logs/verifier /logs/artifacts"
REWARD_FILES = ("/logs/verifier/reward.json", "/logs/verifier/reward.txt")
LONGEST_LOG = 1 << 20
MOST_PROCESSES = 4096
NETWORK_ERROR = re.compile(
    "Temporary failure (in name resolution|resolving)|Could not resolve|Network is unreachable|"
    "Name or service not known|EAI_AGAIN|ENOTFOUND|unable to resolve host|dns error"
)


def read_scripts(folder: Path, entry: str) -> Files:
    if not (folder / entry).is_file():
        raise UsageError(f"{folder / entry}: is missing; add it")
    files = read_folder(folder, most_mib=512, most_files=20_000)
    return tuple(f._replace(kind="executable") if (f.path, f.kind) == (entry, "file") else f for f in files)


class Ran(NamedTuple):
    status: int | None  # None if time ran out
    output: str

    @property
    def tail(self) -> str:
        return f"\nIts output ends:\n{last_lines(self.output)}" if self.output.strip() else ""


class Solved(NamedTuple):
    container: Container
    solution: Ran


@dataclass(frozen=True)
class HarborTask:
    facts: Facts
    config: HarborConfig
    dockerfile: str | None
    tests: Files

    def read_candidate(self, path: Path) -> Candidate:
        """A folder like `solution/`. An empty one does nothing."""
        empty = path.is_dir() and not any(path.iterdir())
        return Candidate(path.resolve().name, "submitted", () if empty else read_scripts(path, "solve.sh"))

    def read_reply(self, reply: str) -> Candidate:
        raise UsageError(f"{self.facts.name} is a Harbor task, so a reply cannot answer it; give a folder")

    def build(self, setup: Setup, say: Say, *, afresh: bool = False) -> Image:
        with Engine() as engine:
            builder, folder = Builder(engine, setup.base_images, say), self.facts.path / "environment"
            if self.dockerfile is None:
                return builder.existing(str(self.config.environment.docker_image))
            return builder.build(Recipe(self.facts.name, folder, context_paths(folder), self.dockerfile), afresh=afresh)

    def prepare(self, setup: Setup, say: Say) -> Environment:
        return Environment(sandbox="docker", image=self.build(setup, say))

    def warmed(self) -> AbstractContextManager["HarborTask"]:
        return nullcontext(self)  # A solution may change anything in its container.

    @contextmanager
    def realise(self, candidate: Candidate, trial: Trial) -> Iterator[Solved]:
        assert trial.environment.image is not None
        settings = self.config.environment
        host = {"pids_limit": MOST_PROCESSES, "mem_limit": settings.memory_mb and settings.memory_mb << 20}
        idle = ["sh", "-c", "read until_we_are_gone"]
        with launch(trial.environment.image.id, idle, host, environment=with_defaults(settings.env)) as container:
            made = container.execute(
                ["sh", "-c", f"mkdir -p {LOG_FOLDERS} && chmod 777 {LOG_FOLDERS}"], user="0", timeout=60
            )
            if made.status != 0:
                raise HarnessError(f"cannot make /logs in the container: {made.output.decode(errors='replace')}")
            solution = Ran(0, "")
            if candidate.files:
                container.put(_under("solution", candidate.files))
                variables = {"DEBIAN_FRONTEND": "noninteractive", **self.config.solution.env}
                solution = self._run(
                    container,
                    trial,
                    "/solution/solve.sh",
                    "/logs/agent/oracle.txt",
                    self.config.agent,
                    variables,
                )
            yield Solved(container, solution)

    def grade(self, submission: Solved, trial: Trial) -> Grade:
        container, verifier = submission.container, self.config.verifier
        container.execute(["rm", "-f", *REWARD_FILES], user="0", timeout=60)
        container.put(_under("tests", self.tests))
        ran = self._run(container, trial, "/tests/test.sh", "/logs/verifier/test-stdout.txt", verifier, verifier.env)
        as_json, as_text = (container.read(path, 65_536) for path in REWARD_FILES)
        trial.record(
            Event("effect", "verifier", "/tests/test.sh", "harness", {"path": path, "data": data})
            for path, data in zip(REWARD_FILES, (as_json, as_text), strict=True)
            if data is not None
        )
        try:
            if ran.status is None:
                raise GraderError(f"tests/test.sh overran verifier.timeout_sec ({verifier.timeout_sec:g} s)")
            grade = read_reward(as_json, as_text, ran.tail)
        except GraderError as error:
            grade = Grade(score=None, fault="grader", reason=f"{error}{ran.tail}")
        status, output = submission.solution
        how = "ran out of time" if status is None else f"exited with status {status}"
        offline = (line for line in f"{ran.output}\n{output}".splitlines() if NETWORK_ERROR.search(line))
        return grade.model_copy(
            update={
                "notes": () if status == 0 else (f"solve.sh {how}{submission.solution.tail}",),
                "network_error": printable(next(offline, "")[:300]) or None,
            }
        )

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """The verifier cannot run without its container, so this reads the reward that it left."""
        rewards = {event.value["path"]: event.value["data"] for event in events if event.kind == "effect"}
        return read_reward(rewards.get(REWARD_FILES[0]), rewards.get(REWARD_FILES[1]), "")

    def is_of_grader(self, path: str) -> bool:
        return path.split("/")[0] in ("tests", "task.toml")

    def _run(
        self,
        container: Container,
        trial: Trial,
        script: str,
        log: str,
        phase: Agent | Verifier,
        variables: Mapping[str, str],
    ) -> Ran:
        item, actor = ("verifier", "grader") if isinstance(phase, Verifier) else ("agent", "candidate")
        trial.record([Event("attempt", item, script, "harness", {"op": "run", "user": phase.user})])
        done = container.execute(
            ["bash", "-c", f"({script}) > {log} 2>&1"],
            timeout=phase.timeout_sec,
            user="" if phase.user is None else str(phase.user),
            workdir=self.config.environment.workdir,
            environment=with_defaults(variables),
        )
        output = (container.read(log, LONGEST_LOG) or b"") + done.output
        trial.record([Event("response", item, script, actor, {"data": output, "status": done.status})])
        return Ran(done.status, output.decode(errors="replace"))


def _under(folder: str, files: Files) -> list[File]:
    return [File(folder, kind="folder"), *(file._replace(path=f"{folder}/{file.path}") for file in files)]
