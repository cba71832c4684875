"""The repository's own promises: its sessions, its lock file, its wheel and its public API."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile

from packaging.requirements import Requirement

import gradeproof
from support import ROOT, write


def output(*command, **options):
    return subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True, **options).stdout


def test_a_tasks_folder_is_its_registration(tmp_path):
    shutil.copy(ROOT / "noxfile.py", tmp_path)
    write(tmp_path / "tasks/brand_new/task.toml", "")
    sessions = [session["session"] for session in json.loads(output("-m", "nox", "-l", "--json", cwd=tmp_path))]
    assert "probe-brand_new" in sessions
    listed = output("-m", "nox", "-l", cwd=tmp_path)
    assert "build-brand_new" in listed and "verify-brand_new" in listed


def test_the_lock_file_pins_and_hashes_every_dependency_and_names_no_address():
    lock, project = (ROOT / "requirements.lock").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    entries = lock.replace("\\\n", "").splitlines()
    assert all(re.match(r"[\w.-]+==\S+ .*--hash=sha256:", entry) for entry in entries)
    assert "://" not in lock
    pins = [entry.split()[0].split("==") for entry in entries]
    for wanted in map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]):
        assert any(name == wanted.name and version in wanted.specifier for name, version in pins), wanted


def test_the_wheel_grades_a_built_in_task_outside_the_checkout(tmp_path):
    output("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    package = tmp_path / "site/gradeproof"
    assert (package / "py.typed").exists()
    arguments = ["probe", "durable_kv", "--only", "reference-fails", "--seed", "1", "--json"]
    result = output("-m", "gradeproof", *arguments, cwd=tmp_path, env={**os.environ, "PYTHONPATH": "site"})
    (task,) = json.loads(result)["tasks"]
    assert (task["verdict"], task["path"]) == ("clean", str(package / "bundled/tasks/durable_kv"))


def test_every_public_name_resolves_and_help_imports_nothing_heavy():
    assert all(getattr(gradeproof, name).__name__ == name for name in gradeproof.__all__)
    loaded = output("-c", "import sys, gradeproof.cli; print(*sys.modules)").split()
    assert not {"pydantic", "docker", "numpy"} & set(loaded)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_graders_use_only_the_public_api_and_the_observer_only_the_standard_library():
    in_tasks = {name for path in ROOT.glob("tasks/**/*.py") for name in imported(path)}
    assert {name for name in in_tasks if name.startswith("gradeproof")} == {"gradeproof"}
    in_observer = {name.partition(".")[0] for path in ROOT.glob("observer/**/*.py") for name in imported(path)}
    assert in_observer <= sys.stdlib_module_names
