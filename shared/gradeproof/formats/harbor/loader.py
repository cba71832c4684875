"""Loads a Harbor task's folder."""

from pathlib import Path

from gradeproof.formats.container.compose import COMPOSE, HOST_LOGS, Dialect, composed, unsupported
from gradeproof.formats.container.config import AGENT_SECONDS, Environment, HarborConfig, StepConfig
from gradeproof.formats.container.layout import Site, Stage, code_in, read_tree
from gradeproof.formats.container.own_candidates import alternatives_in, bugs_in
from gradeproof.formats.container.task import ContainerTask, solution_in
from gradeproof.formats.contents import CANDIDATES
from gradeproof.model.task import Candidate, Facts
from gradeproof.util.config_files import inside, parse_toml, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import Files, under

SOLUTIONS = ("solve.sh", "steps/*/solve.sh")
LOGS = {"VERIFIER_LOGS": "/logs/verifier", "AGENT_LOGS": "/logs/agent", "ARTIFACTS": "/logs/artifacts"}


def load_harbor(folder: Path) -> ContainerTask:
    config = parse_toml(read_text(inside(folder, "task.toml")), folder / "task.toml", HarborConfig)
    site = _site(folder, "environment", config.environment)
    stages = tuple(_stage(folder, config, step) for step in config.steps) or (_stage(folder, config, None),)
    services = {each.service or "main" for stage in stages for each in stage.artifacts}
    if others := (services | {hook.service for stage in stages for hook in stage.verifier.collect}) - {"main"}:
        raise unsupported(f"several compose services ({min(others)})")

    prompts = [f"steps/{step.name}/instruction.md" for step in config.steps] or ["instruction.md"]
    facts = Facts(
        name=folder.name,
        path=folder,
        format="harbor",
        configuration=config.model_dump(),
        prompt="\n\n".join(read_text(inside(folder, name)) for name in prompts),
        noops=(Candidate("noop", "noop", ()),),
        reference=Candidate("reference", "reference", files) if (files := _reference(folder, config)) else None,
        alternatives=alternatives_in(folder, solution_in, SOLUTIONS),
        bugs=bugs_in(folder, solution_in, SOLUTIONS),
        is_grader_file=_is_grader_file,
        candidate_paths=CANDIDATES,
        candidate_form="shell script",
    )
    return ContainerTask(facts, config, site, stages)


def _is_grader_file(path: str) -> bool:
    parts = path.split("/")
    return parts[0] in ("tests", "task.toml") or (parts[0] == "steps" and parts[2:3] == ["tests"])


def _reference(folder: Path, config: HarborConfig) -> Files:
    files = list(read_tree(inside(folder, "solution")))
    for step in config.steps:
        own = read_tree(inside(folder, f"steps/{step.name}/solution"))
        files += under(f"steps/{step.name}", own) if own else []
    paths = {file.path for file in files}
    whole = "solve.sh" in paths or (config.steps and all(f"steps/{s.name}/solve.sh" in paths for s in config.steps))
    return tuple(files) if whole else ()


def _dialect(settings: Environment) -> Dialect:
    """Describe how Harbor runs a compose file, with the variables that it sets for one."""
    variables = {
        "CONTEXT_DIR": ".",
        "PREBUILT_IMAGE_NAME": settings.docker_image,
        "CPUS": settings.cpus and f"{settings.cpus:g}",
        "MEMORY": settings.memory_mb and f"{settings.memory_mb}M",
        **{f"ENV_{name}_PATH": path for name, path in LOGS.items()},
        **{f"HOST_{name}_PATH": HOST_LOGS for name in LOGS},
    }
    return Dialect("main", {name: str(value) for name, value in variables.items() if value}, (*LOGS.values(),), True)


def _site(folder: Path, path: str, settings: Environment) -> Site:
    """Read the Dockerfile or the compose file in a subfolder of the task."""
    context, name = ".", "Dockerfile"
    if has_compose := (compose := inside(folder, f"{path}/{COMPOSE}")).exists():
        settings, context, name, _ = composed(compose, settings, _dialect(settings))
    if features := settings.unsupported():
        raise unsupported(", ".join(features))
    where, dockerfile = inside(folder, f"{path}/{context}"), inside(folder, f"{path}/{context}/{name}")
    if not settings.docker_image:
        return Site(settings, where, read_text(dockerfile), dockerfile_name=name)
    return Site(settings, where, None, () if has_compose or dockerfile.exists() else read_tree(where))


def _stage(folder: Path, config: HarborConfig, step: StepConfig | None) -> Stage:
    """Merge a step's settings and tests with the task's. Without a step, return the task's only stage."""
    own, shared = step or StepConfig(name="only"), config.verifier
    layers = [(shared, "tests"), *([(own.verifier, f"steps/{own.name}/tests")] if step else [])]
    tests = tuple({f.path: f for _, path in layers for f in read_tree(inside(folder, path))}.values())
    separate, in_image = None, False
    if (own.verifier.mode or shared.mode) == "separate":
        settings = own.verifier.environment or shared.environment or config.environment
        for verifier, path in reversed(layers):
            image = verifier.environment.docker_image if verifier.environment else None
            if not separate and (image or any((folder / path / name).exists() for name in ("Dockerfile", COMPOSE))):
                separate, in_image = _site(folder, path, settings.model_copy(update={"docker_image": image})), True
        image = config.environment.docker_image
        separate = separate or _site(folder, "environment", settings.model_copy(update={"docker_image": image}))
    if not in_image and not any(file.path == "test.sh" for file in tests):
        raise UsageError(f"{folder / layers[-1][1] / 'test.sh'}: is missing; add it")
    user = shared.user if own.verifier.user is None else own.verifier.user
    # A step's own timeout has a default, so Harbor never falls back on the task's.
    merged = {"env": shared.env | own.verifier.env, "user": user, "collect": shared.collect + own.verifier.collect}
    return Stage(
        name=step.name if step else "",
        verifier=own.verifier.model_copy(update=merged) if step else shared,
        tests=code_in(tests) if in_image else tests,
        agent_user=config.agent.user if own.agent.user is None else own.agent.user,
        agent_seconds=own.agent.timeout_sec or config.agent.timeout_sec or AGENT_SECONDS,
        separate=separate,
        tests_in_image=in_image,
        artifacts=(*config.artifacts, *own.artifacts),
        workdir=read_tree(inside(folder, f"steps/{step.name}/workdir")) if step else (),
        healthcheck=own.healthcheck,
        min_reward=own.min_reward,
    )
