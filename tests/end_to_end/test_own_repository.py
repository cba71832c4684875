"""A maintainer's own repository: from the wheel and `init` to a finding, its pin, a wrong fix and a right one."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from registries import serving
from reward_rows import write_rows
from support import ROOT, append, commit, edit, git, write

pytestmark = pytest.mark.long

NO_COMMIT = "0" * 40
CHECK = "assert found == expected, found"


@dataclass
class Repository:
    folder: Path
    variables: dict

    def run(self, script, status=0, **variables):
        command = ["bash", "-e", "-c", script]
        done = subprocess.run(command, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def job(self, name, context, status=0, **variables):
        """Run a job's shell steps as GitHub would, and return the folder with what they left."""
        workflow = yaml.safe_load((self.folder / ".github/workflows/gradeproof.yml").read_text())
        job, temp = workflow["jobs"][name], self.folder.with_name("runner")
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir()
        given = {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": temp / "summary"}
        for step in (step for step in job["steps"] if "run" in step):
            own = workflow["env"] | job.get("env", {}) | step.get("env", {})
            own = {key: re.sub(r"\$\{\{ (.*?) }}", lambda found: context[found[1]], text) for key, text in own.items()}
            fails = step["name"].startswith(("Verify", "Fail"))
            self.run(step["run"], status if fails else 0, **own | given | variables)
        return temp

    def affected(self, base):
        event = "github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before"
        output = self.job("affected", {event: base}) / "output"
        return {job["task"]: job["paths"] for job in json.loads(output.read_text().partition("=")[2])["include"]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, and an environment that has it. The dependencies are lent to that, which saves their download."""
    home = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    (packages,) = home.glob("venv/lib/*/site-packages")
    write(packages / "lent.pth", sysconfig.get_path("purelib"))
    (wheel,) = home.glob("*.whl")
    install = [home / "venv/bin/python", "-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed", wheel]
    subprocess.run(install, check=True)
    return wheel, home / "venv"


@pytest.fixture
def repository(installed, base, bubblewrap, tmp_path):
    folder = tmp_path / "my tasks"
    for name in ("double", "total"):
        shutil.copytree(ROOT / "tests/tasks" / name, folder / "tasks" / name)
    edit(folder / "tasks/total/tests/check.py", CHECK, 'assert found["count"] == expected["count"]')
    write(folder / "rewards/sums/reward.py", "def score(reply, answer):\n    return float(reply == str(answer))\n")
    rows = write_rows(folder / "rewards/sums", "sums")
    write(folder / "rewards/sums/reward.toml", f'function = "reward.py:score"\ndata = "{rows.name}"\n')
    write(folder / "gradeproof.toml", f'budget = 120\n[base_images]\n"debian:bookworm-slim" = "{base}"\n')
    write(folder / ".gitignore", "__pycache__\n")
    commit(folder)
    venv = installed[1]
    variables = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(venv), "DOCKER_CONFIG": str(tmp_path)}
    variables["CONDA"] = ""  # or the workflow would install a bubblewrap on this machine
    return Repository(folder, os.environ | variables)


def test_from_init_to_a_gate_that_only_the_right_fix_passes_and_then_to_a_registry(
    repository, installed, engine, tmp_path
):
    folder, (wheel, venv) = repository.folder, installed
    assert str(venv) in repository.run("python -c 'import gradeproof; print(gradeproof.__file__)'")
    repository.run(f"gradeproof init --source {wheel}")
    commit(folder)
    if shutil.which("actionlint"):
        repository.run("actionlint")
    sessions = set(re.findall(r"^[*-] (\S+)", repository.run("python -m nox -l"), re.MULTILINE))
    assert {"verify-sums", "build-total", "publish-double"} <= sessions and "publish-sums" not in sessions
    assert repository.run("python -m nox").count("no fault") == 3

    jobs = repository.affected(NO_COMMIT)
    assert sorted(jobs) == ["double", "sums", "total"]
    temp = repository.job("verify", {"toJSON(matrix.paths)": json.dumps(jobs["total"])}, status=3)
    assert "1 question about what the prompt permits" in (temp / "summary").read_text()

    # The maintainer has only the job's artifact, and a checkout at another path.
    shutil.unpack_archive(temp / "run.tar.gz", tmp_path / "download")
    repository.job("graders", {"needs.affected.result": "success", "needs.verify.result": "failure"}, status=1)
    repository.folder = folder = folder.rename(tmp_path / "checkout")
    (result,) = json.loads((tmp_path / "download/run/results.json").read_text())["tasks"]
    (question,) = (finding["question"] for finding in result["findings"] if finding["question"])
    assert "total: 263 was" in question["text"]
    write(tmp_path / "answers.json", json.dumps({question["id"]: "wrong"}))
    repository.run("gradeproof review ../download/run --answers ../answers.json")
    assert "wrote tasks/total/gradeproof-pins/" in repository.run("gradeproof pin ../download/run")
    commit(folder)
    assert list(repository.affected(git(folder, "rev-parse", "HEAD~").strip())) == ["total"]
    assert "corruption-missed (proven)" in repository.run("python -m nox -s probe-total", status=1)

    check = folder / "tasks/total/tests/check.py"
    append(check, 'assert isinstance(found["total"], int)')
    assert "The pinned wrong answer" in repository.run("python -m nox -s probe-total", status=1)
    append(check, CHECK)
    assert re.search(r"total: clean: .*\d pins? graded correctly", repository.run("python -m nox -s probe-total"))

    repository.job("graders", {"needs.affected.result": "success", "needs.verify.result": "skipped"})
    with serving(engine, tmp_path, password="secret") as registry:
        names = {"GITHUB_ACTOR": "me", "GITHUB_REPOSITORY": "Me/Tasks", "GITHUB_REF_NAME": "v1"}
        repository.job("publish", {"github.token": "secret"}, REGISTRY=registry.host, **names)
    images = json.loads((folder / "gradeproof.lock").read_text())["images"]
    assert images["total"]["repository"].endswith("/me/tasks/total") and "double" in images and "sums" not in images
