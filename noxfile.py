"""nox sessions for each task in tasks/, and for the project. All but `lower-bounds` use the locked `.venv`."""

import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent
# A plain `nox` has no gradeproof yet, and so cannot search for tasks either.
sys.path.insert(0, str(ROOT / "shared"))
from gradeproof.sessions import Target, add_sessions  # noqa: E402


def run(session: nox.Session, program: str, *arguments: str) -> None:
    """Run a program from `.venv`, after bringing `.venv` up to date with the lock file."""
    session.run(sys.executable, "ci/environment.py", log=False)
    session.run(f".venv/bin/{program}", *arguments)


FILES = sorted([*ROOT.glob("tasks/*/task.toml"), *ROOT.glob("tasks/*/reward.toml")])
TASKS = [Target(file.parent.name, f"tasks/{file.parent.name}", has_image=file.name == "task.toml") for file in FILES]
PROBES = add_sessions(*TASKS, run=lambda session, *arguments: run(session, "gradeproof", *arguments))
nox.options.sessions = [*PROBES, "lint", "tests"]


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
    session.run(
        "pytest",
        "--ignore",
        "tests/end_to_end/test_project.py",
        "--ignore",
        "tests/reports/test_pages.py",
        *session.posargs,
    )


@nox.session(python=False)
def quick(session: nox.Session) -> None:
    """Run the quick tier of the tests, which needs no Docker engine."""
    run(session, "pytest", "--quick", "--numprocesses", "auto", *session.posargs)


@nox.session(python=False)
def bench(session: nox.Session) -> None:
    """Measure speed and memory beside the floor, evalarc and Harbor. Name parts after --, or take all."""
    run(session, "python", "-m", "bench", *session.posargs)
