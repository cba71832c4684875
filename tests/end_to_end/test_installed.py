"""gradeproof as pip installs it, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import ROOT, commit, lacking

PYTHON = "/usr/bin/python3"  # which any user may run
PARTS = ("shared", "observer", "tasks", "templates")
FILES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def home(bubblewrap):
    if subprocess.run([PYTHON, "-c", "import tomllib"], capture_output=True).returncode:
        lacking("this test needs the system's Python to be 3.11 or later")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def assert_it_works(home, **user):
    (own := Path(tempfile.mkdtemp(dir=home))).chmod(0o777)
    options = {"cwd": own, "env": {"PATH": "/usr/bin:/bin", "HOME": str(own)}, **user}
    command = home / "venv/bin/gradeproof"
    report = json.loads(
        run(command, "probe", "durable_kv", "--only", "reference-fails", "--seed", "1", "--json", **options)
    )
    (task,) = report["tasks"]
    assert task["verdict"] == "clean" and Path(task["path"]).is_relative_to(home / "venv")
    assert "durable_kv" in Path(report["run"], "report.html").read_text()
    run(command, "new", "mine", **options)
    assert (own / "tasks/mine/bugs/ignores_low.patch").exists()


def test_from_a_wheel_and_from_git_as_root_and_as_an_ordinary_user(home):
    for name in (*PARTS, *FILES):
        (home / "source").mkdir(exist_ok=True)
        (shutil.copytree if name in PARTS else shutil.copy)(ROOT / name, home / "source" / name)
    commit(home / "source")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home, cwd=home / "source")
    run(PYTHON, "-m", "venv", "--without-pip", home / "venv")
    install = (sys.executable, "-m", "pip", "--python", home / "venv/bin/python", "install", "--no-compile")

    def installed():
        (package,) = home.glob("venv/lib/*/site-packages/gradeproof")
        return {p: p.read_bytes() for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts}

    run(*install, *home.glob("*.whl"))
    assert_it_works(home)
    if os.geteuid() == 0:
        assert_it_works(home, user=4242, group=4242, extra_groups=[])
    of_wheel = installed()
    run(*install, "--no-deps", "--force-reinstall", f"git+{(home / 'source').as_uri()}")
    assert installed() == of_wheel and any(path.name == "py.typed" for path in of_wheel)
