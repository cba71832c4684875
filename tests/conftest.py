import os
import shutil
import signal
import subprocess
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from gradeproof.model.setup import Setup
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.images.build import Builder, Recipe, obtain_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.overlay import namespace
from gradeproof.util import paths
from gradeproof.util.errors import NoEngineError
from gradeproof.util.files import walk
from support import DURABLE_KV, ROOT, lacking

pytest_plugins = ["small_tasks"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the quick tier, with no Docker engine.")


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In a background job it is ignored, and tests send it.
    if config.getoption("--quick"):
        os.environ["DOCKER_HOST"] = "unix:///nonexistent/docker.sock"


def _is_quick(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    needs_engine = "engine" in item.fixturenames or parameters.get("sandbox", "unpinned") != "unpinned"
    return (
        item.get_closest_marker("quick")
        and not needs_engine
        and parameters.get("name") not in ("harbor", "terminal-bench")
    )


def pytest_collection_modifyitems(config, items):
    """Select the tier, and put the long files first: a worker takes a whole file, and the others would idle."""
    if config.getoption("--quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def _keep_apart(folder, monkeypatch):
    """Runs and cached results go to the folder. Unpacked images stay shared."""
    if (shared := paths.cache()).is_relative_to(os.environ.get("XDG_CACHE_HOME") or Path.home()):
        (folder / "gradeproof").mkdir()
        for name in ("rootfs", "overlay"):
            (shared / name).mkdir(parents=True, exist_ok=True, mode=0o700)
            (folder / "gradeproof" / name).symlink_to((shared / name).resolve())
    monkeypatch.delenv("GRADEPROOF_CACHE", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))


@pytest.fixture(scope="session", autouse=True)
def _session_stays_in_tmp(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        _keep_apart(tmp_path_factory.mktemp("home"), monkeypatch)
        yield


@pytest.fixture(autouse=True)
def _test_stays_in_tmp(tmp_path_factory, monkeypatch):
    _keep_apart(tmp_path_factory.mktemp("home"), monkeypatch)


@pytest.fixture(scope="session")
def engine():
    try:
        connected = Engine()
    except NoEngineError:
        lacking("this test needs Docker, and no engine answers")
    with connected:
        yield connected


@pytest.fixture(scope="session")
def base(engine):
    return obtain_base(engine, print)


@pytest.fixture(scope="session")
def with_pytest(engine, base, tmp_path_factory):
    """The base with pytest, which is plain Python and so can be copied into it."""
    site = tmp_path_factory.mktemp("context") / "site"
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        shutil.copytree(Path(find_spec(name).origin).parent, site / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(metadata.distribution("pluggy")._path, site / "pluggy-0.dist-info")
    shutil.copy(find_spec("py").origin, site)
    target = "/usr/local/lib/python3.11/dist-packages"
    text = f"FROM {base}\nCOPY site {target}\nRUN python3 -m compileall -q {target}\n"
    return Builder(engine, Setup()).build(Recipe("pytest", site.parent, sorted(walk(site.parent)), text)).name


@pytest.fixture(scope="session")
def stand_in(base):
    """The arguments that build a Harbor task without a registry."""
    return ["--base-image", f"debian:bookworm-slim={base}"]


@pytest.fixture(scope="session")
def bubblewrap():
    if problem := bwrap.unavailable():
        lacking(problem)


@pytest.fixture(scope="session")
def overlay(engine):
    if problem := namespace.unavailable() or (not namespace.has_users() and "this test needs subordinate user ids"):
        lacking(problem)


@pytest.fixture(params=["bwrap", "docker"])
def back_end(request, engine):
    """The value for --sandbox, for a container task."""
    if request.param == "bwrap":
        request.getfixturevalue("overlay")
    return request.param


@pytest.fixture
def with_buildkit(engine, tmp_path, monkeypatch):
    """Put first on the PATH a `docker` that can use BuildKit. That of Debian 12 needs no plugin."""
    for program in filter(None, (shutil.which("docker", path=folder) for folder in os.get_exec_path())):
        said = subprocess.run(
            [program, "build", "--help"], env=os.environ | {"DOCKER_BUILDKIT": "1"}, capture_output=True
        )
        if b"--progress" in said.stdout:
            (tmp_path / "docker").symlink_to(program)
            return monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lacking("this test needs a docker program with BuildKit")


@pytest.fixture
def no_engine(bubblewrap, monkeypatch, tmp_path):
    for program in ("python3", "strace"):
        if not bwrap.host_program(program):
            lacking(f"this test needs the system's {program}")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


@pytest.fixture(params=["bwrap", "docker", "unpinned"])
def sandbox(request):
    """The value for --sandbox. Unpinned is bubblewrap where no engine answers."""
    needs = {"bwrap": ["bubblewrap", "engine"], "docker": ["engine"], "unpinned": ["no_engine"]}
    for fixture in needs[request.param]:
        request.getfixturevalue(fixture)
    return "docker" if request.param == "docker" else "bwrap"


@pytest.fixture
def double(tmp_path):
    """A copy of a tiny native task that probes clean."""
    return shutil.copytree(ROOT / "tests/tasks/double", tmp_path / "tasks/double")


@pytest.fixture
def greet(tmp_path):
    """A copy of a tiny Harbor task that probes clean."""
    return shutil.copytree(ROOT / "tests/tasks/greet", tmp_path / "tasks/greet")


@pytest.fixture
def durable_kv(tmp_path):
    return shutil.copytree(DURABLE_KV, tmp_path / "tasks/durable_kv")
