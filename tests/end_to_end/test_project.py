"""The repository's own promises: its sessions, its lock file, its docs and its public API."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import gradeproof
from support import ROOT, write

pytestmark = pytest.mark.quick


def output(*command, **options):
    return subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True, **options).stdout


def test_a_tasks_folder_is_its_registration(tmp_path):
    shutil.copy(ROOT / "noxfile.py", tmp_path)
    (tmp_path / "shared").symlink_to(ROOT / "shared")
    write(tmp_path / "tasks/brand_new/task.toml", "")
    write(tmp_path / "tasks/a_reward/reward.toml", "")
    sessions = [session["session"] for session in json.loads(output("-m", "nox", "-l", "--json", cwd=tmp_path))]
    assert {"probe-brand_new", "probe-a_reward"} <= set(sessions)
    listed = output("-m", "nox", "-l", cwd=tmp_path)
    assert "build-brand_new" in listed and "verify-brand_new" in listed and "publish-brand_new" in listed
    assert "verify-a_reward" in listed and "publish-a_reward" not in listed


def test_the_lock_file_pins_and_hashes_every_dependency_and_names_no_address():
    lock, project = (ROOT / "requirements.lock").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    entries = lock.replace("\\\n", "").splitlines()
    assert all(re.match(r"[\w.-]+==\S+ .*--hash=sha256:", entry) for entry in entries)
    assert "://" not in lock
    pins = [entry.split()[0].split("==") for entry in entries]
    for wanted in map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]):
        assert any(name == wanted.name and version in wanted.specifier for name, version in pins), wanted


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


def test_every_package_that_the_library_imports_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = list(map(Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())))
    assert all(">=" in str(each.specifier) for each in declared)
    modules = {name.partition(".")[0] for path in ROOT.glob("shared/gradeproof/**/*.py") for name in imported(path)}
    providers = {"mcp": ["mcp"], **metadata.packages_distributions()}  # mcp is only in the second environment.
    # Only code that is copied into a task's own image imports pytest, and only Python 3.14 imports compression.
    for module in modules - sys.stdlib_module_names - {"gradeproof", "pytest", "compression"}:
        assert set(map(canonicalize_name, providers[module])) & {each.name for each in declared}, module


def test_graders_use_only_the_public_api_and_the_observer_only_the_standard_library():
    in_tasks = {
        name for path in (*ROOT.glob("tasks/**/*.py"), *ROOT.glob("templates/**/*.py")) for name in imported(path)
    }
    assert {name for name in in_tasks if name.startswith("gradeproof")} == {"gradeproof"}
    in_observer = {name.partition(".")[0] for path in ROOT.glob("observer/**/*.py") for name in imported(path)}
    assert in_observer - {"pytest"} <= sys.stdlib_module_names  # Only pytest itself loads the cheat that imports it.


def test_each_link_in_the_manual_leads_somewhere_and_the_architecture_names_each_package():
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], page
    assert all(f"](docs/{page.name}) |" in (ROOT / "README.md").read_text() for page in ROOT.glob("docs/*.md"))
    architecture, package = (ROOT / "docs/architecture.md").read_text(), ROOT / "shared/gradeproof"
    assert all(f"`{path.parent.name}`" in architecture for path in package.glob("*/__init__.py"))
    assert all(any(package.rglob(name)) for name in re.findall(r"`([\w/]+\.py)`", architecture))
