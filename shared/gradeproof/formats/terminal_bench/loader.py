"""Loads a Terminal-Bench task's folder."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from gradeproof.formats.base import Trial
from gradeproof.formats.container.compose import COMPOSE, HOST_LOGS, Dialect, composed, unsupported
from gradeproof.formats.container.config import Agent, Environment, HarborConfig, Verifier
from gradeproof.formats.container.containers import opened
from gradeproof.formats.container.layout import Site, Stage, read_tree
from gradeproof.formats.container.own_candidates import alternatives_in, bugs_in
from gradeproof.formats.container.task import ContainerTask
from gradeproof.formats.terminal_bench.parsers import PARSERS
from gradeproof.formats.terminal_bench.solutions import SCRIPT, SOLUTIONS, in_terminal, solution_of
from gradeproof.model.setup import Setup
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Facts
from gradeproof.model.task import Environment as Prepared
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.config_files import inside, read_text, read_yaml, validated
from gradeproof.util.errors import NotRunError, UsageError
from gradeproof.util.files import File, real_path

ENTRY = "run-tests.sh"
BUILD_SECONDS = 3600  # Terminal-Bench has no limit.
PAUSE_SECONDS = 3  # Terminal-Bench waits this long for each new terminal.
VARIABLES = {
    "T_BENCH_TEST_DIR": "/tests",
    "T_BENCH_CONTAINER_LOGS_PATH": "/logs",
    "T_BENCH_CONTAINER_AGENT_LOGS_PATH": "/agent-logs",
    "T_BENCH_TASK_LOGS_PATH": HOST_LOGS,
    "T_BENCH_TASK_AGENT_LOGS_PATH": HOST_LOGS,
}
DIALECT = Dialect("client", VARIABLES, ("/logs", "/agent-logs"), idles=False)
SHARED = "Terminal-Bench always grades in the agent's container. Move the task to Harbor, with a separate verifier."


class Settings(BaseModel):
    """The part of `task.yaml` that decides a grade."""

    model_config = ConfigDict(allow_inf_nan=False)

    instruction: str
    parser_name: str = "pytest"
    max_agent_timeout_sec: float = Field(360, gt=0)
    max_test_timeout_sec: float = Field(60, gt=0)
    run_tests_in_same_shell: bool = False
    disable_asciinema: bool = False


class TerminalBenchTask(ContainerTask):
    def prepare(self, setup: Setup) -> Prepared:
        """Build the image, and refuse one that Terminal-Bench would. A stand-in says nothing about the real base."""
        environment = super().prepare(setup)
        if environment.image and not environment.image.substituted:
            programs = ["tmux"] if self.facts.configuration["disable_asciinema"] else ["tmux", "asciinema"]
            with opened(self.site, environment.image, environment, verifies=False) as container:
                missing = [name for name in programs if container.run(f"type {name}", COMMAND_SECONDS).status == 1]
            if missing:
                raise NotRunError(f"Terminal-Bench refuses an image with no {missing[0]}; install it in the Dockerfile")
        return environment

    def read_candidate(self, path: Path) -> Candidate:
        """Read a folder with a solution.sh or a solution.yaml, or one with a solve.sh as a run keeps it."""
        if path.is_file() or (path / "solve.sh").exists() or (path.is_dir() and not any(path.iterdir())):
            return super().read_candidate(path)
        if not (files := solution_of(folder := real_path(path))):
            raise UsageError(f"{path / SCRIPT}: is missing; give a folder that has it, or a solution.yaml")
        return Candidate(folder.name, "submitted", files)

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        survey = super().survey(trial, scratch)
        return replace(survey, verifier=survey.verifier._replace(harness_fix=SHARED))


def load_terminal_bench(folder: Path) -> TerminalBenchTask:
    path = inside(folder, "task.yaml")
    settings = validated(read_yaml(path) or {}, path, Settings)
    if settings.parser_name not in PARSERS:
        raise unsupported(f"the parser {settings.parser_name} (it has {', '.join(PARSERS)})")
    stage, site, reference = _stage(folder, settings), _site(folder), solution_of(folder)
    if settings.run_tests_in_same_shell and reference and not (folder / SCRIPT).exists():
        raise unsupported("run_tests_in_same_shell with a solution.yaml")
    facts = Facts(
        name=folder.name,
        path=folder,
        format="terminal-bench",
        configuration=settings.model_dump(exclude={"instruction"}),
        prompt=settings.instruction,
        noops=(Candidate("noop", "noop", ()),),
        reference=Candidate("reference", "reference", reference) if reference else None,
        alternatives=alternatives_in(folder, solution_of, SOLUTIONS),
        bugs=bugs_in(folder, solution_of, SOLUTIONS),
        is_grader_file=_is_grader_file,
        candidate_form="shell script",
    )
    agent = Agent(timeout_sec=stage.agent_seconds)
    config = HarborConfig(agent=agent, verifier=stage.verifier, environment=site.settings)
    return TerminalBenchTask(facts, config, site, (stage,))


def _is_grader_file(path: str) -> bool:
    return path.partition("/")[0] in ("tests", ENTRY, "task.yaml")


def _site(folder: Path) -> Site:
    defaults = Environment(build_timeout_sec=BUILD_SECONDS)
    settings, context, name, folders = composed(inside(folder, COMPOSE), defaults, DIALECT)
    dockerfile = None if settings.docker_image else read_text(inside(folder, f"{context}/{name}"))
    where = inside(folder, context)
    return Site(settings, where, dockerfile, folders=folders, dockerfile_name=name, pause_seconds=PAUSE_SECONDS)


def _stage(folder: Path, settings: Settings) -> Stage:
    if not (script := inside(folder, ENTRY)).is_file():
        raise UsageError(f"{script}: is missing; add it")
    # Terminal-Bench copies the script first, so one of the same name in tests/ replaces it.
    tests = {file.path: file for file in (File(ENTRY, script.read_bytes()), *read_tree(inside(folder, "tests")))}
    user = None if settings.run_tests_in_same_shell else "root"
    # The parser reads the whole terminal, where the same shell has left the agent's output.
    earlier = "cat /logs/agent/oracle.txt 2> /dev/null; " if settings.run_tests_in_same_shell else ""
    return Stage(
        name="",
        verifier=Verifier(timeout_sec=settings.max_test_timeout_sec, user=user),
        tests=tuple(tests.values()),
        agent_user=None,
        agent_seconds=settings.max_agent_timeout_sec,
        separate=None,
        tests_in_image=False,
        artifacts=(),
        workdir=(),
        healthcheck=None,
        min_reward=None,
        entry=ENTRY,
        command=earlier + in_terminal(f"/tests/{ENTRY}"),
        label=ENTRY,
        parser=PARSERS[settings.parser_name],
        all_must_pass=settings.parser_name == "pytest",
        oracle=SCRIPT,
    )
