"""nox sessions for each task in tasks/, and for the project. All but `lower-bounds` use the locked `.venv`."""

import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent
TASKS = sorted(path.parent.name for path in ROOT.glob("tasks/*/task.toml"))
REWARDS = sorted(path.parent.name for path in ROOT.glob("tasks/*/reward.toml"))  # These have no image.
COMMANDS = {
    "build": "Build the image of {}.",
    "probe": "Show that the grader of {} can be trusted.",
    "verify": "Search the grader of {} for faults that nobody planted, and certify it.",
    "publish": "Push the image of {}: give -- --registry HOST/PREFIX.",
}

nox.options.sessions = [*(f"probe-{task}" for task in (*TASKS, *REWARDS)), "lint", "tests"]


def run(session: nox.Session, program: str, *arguments: str) -> None:
    """Run a program from `.venv`, after bringing `.venv` up to date with the lock file."""
    session.run(sys.executable, "ci/environment.py", log=False)
    session.run(f".venv/bin/{program}", *arguments)


def register(command: str, task: str) -> None:
    """Define the session COMMAND-TASK, which runs that gradeproof command on that task."""

    def call(session: nox.Session) -> None:
        run(session, "gradeproof", command, f"tasks/{task}", *session.posargs)

    call.__doc__ = COMMANDS[command].format(task)
    nox.session(name=f"{command}-{task}", python=False, tags=[command])(call)


for task in TASKS:
    for command in COMMANDS:
        register(command, task)
for task in REWARDS:
    register("probe", task)
    register("verify", task)


@nox.session(python=False)
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    run(session, "ruff", "check")
    run(session, "ruff", "format", "--check")
    run(session, "mypy")
    run(session, "lint-imports")


@nox.session(python=False)
def tests(session: nox.Session) -> None:
    """Run the tests, in real sandboxes."""
    in_parallel = ["--numprocesses", "auto", "--dist", "loadfile", "--no-loadscope-reorder"]
    run(session, "pytest", *(session.posargs or in_parallel))


@nox.session(name="lower-bounds", python="3.11")
def lower_bounds(session: nox.Session) -> None:
    """Install the oldest release allowed of each dependency, and run the tests. Name some after --, or take all."""
    session.install("uv")
    install = ("uv", "pip", "install", "--quiet")
    session.run(*install, "--resolution", "lowest-direct", "--editable", ".[cluster,openai,otel]")
    # nox and selenium would upgrade some of those, so the two test files that need them are left out.
    session.run(*install, "hatchling", "hypothesis", "jsonschema", "pytest")
    session.run("pytest", "--ignore", "tests/test_project.py", "--ignore", "tests/test_pages.py", *session.posargs)


@nox.session(python=False)
def quick(session: nox.Session) -> None:
    """Run the quick tier of the tests, which needs no Docker engine."""
    run(session, "pytest", "--quick", "--numprocesses", "auto", *session.posargs)


@nox.session(python=False)
def bench(session: nox.Session) -> None:
    """Measure speed and memory beside the floor, evalarc and Harbor. Name parts after --, or take all."""
    run(session, "python", "-m", "bench", *session.posargs)
