"""`init` and the nox sessions that its noxfile defines. tests/end_to_end/test_own_repository.py runs what it writes."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from gradeproof.audit.runs.selection import WORKFLOW
from gradeproof.commands.init import init
from gradeproof.reports.pages import SARIF
from gradeproof.util.errors import UsageError
from support import ROOT, commit, git, write

pytestmark = pytest.mark.quick

ROW = {"task_id": "a", "prompt": "", "canonical_solution": "", "entry_point": "f", "test": ""}


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copy(name, path):
    shutil.copytree(ROOT / "tests/tasks" / name, path)


def sessions():
    listed = subprocess.run([sys.executable, "-m", "nox", "-l"], capture_output=True, text=True, check=True).stdout
    return {line.split()[1] for line in listed.splitlines() if line.startswith(("* ", "- "))}


def test_every_format_gets_its_sessions_and_a_later_task_needs_no_new_init(tmp_path):
    copy("double", "tasks/double")
    copy("greet", "it's $more/greet")
    copy("shout", "it's $more/old/double")
    write(tmp_path / "data/rows.jsonl", json.dumps(ROW))
    write(tmp_path / "data/other.jsonl", '{"question": 1}')
    assert init().paths == ("it's $more", "tasks", "data/rows.jsonl")
    copy("total", "tasks/total")
    found = sessions()
    assert {"publish-greet", "build-total", "verify-rows", "probe-tasks-double"} <= found and "build-rows" not in found
    step = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]["affected"]["steps"][-1]["run"]
    variables = {"PATH": f"{ROOT}/.venv/bin:/usr/bin:/bin", "BASE": "", "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-ec", step], check=True, env=variables)
    assert len(json.loads((tmp_path / "output").read_text().removeprefix("matrix="))["include"]) == 5


def test_it_overwrites_nothing_and_a_dry_run_writes_nothing(tmp_path):
    copy("double", "tasks/double")
    mine = write(tmp_path / "noxfile.py", "# mine\n")
    assert init(dry_run=True).written == (WORKFLOW, ".agents/skills/gradeproof/SKILL.md")
    assert not (tmp_path / ".github").exists()
    report = init(source="git+https://forge.example/gradeproof@1")
    assert (report.kept, mine.read_text()) == (("noxfile.py",), "# mine\n") and "add_sessions" in report.notes[0]
    assert init().written == () and "forge.example" in (tmp_path / WORKFLOW).read_text()


def test_the_workflow_follows_the_repositorys_branch_and_publishes_only_what_has_images(tmp_path):
    write(tmp_path / "sums/reward.toml", 'function = "reward.py:score"')
    commit(tmp_path)
    git(tmp_path, "branch", "-m", "trunk")
    report = init()
    workflow = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    assert workflow[True]["push"]["branches"] == ["trunk"] and "publish" not in workflow["jobs"]
    assert report.source == f"gradeproof @ {ROOT.as_uri()}" and "cannot reach" in report.notes[0]


@pytest.mark.parametrize(
    ("paths", "source", "words"),
    [
        ([], None, "holds no task"),
        (["reward.py:score"], None, "reward.toml"),
        ([str(ROOT / "tasks")], None, "not in this repository"),
        (["${{ x }}"], None, "rename it"),
        ([".hidden"], "${{ secrets.KEY }}", "--source"),
    ],
)
def test_wrong_use_is_named_and_writes_nothing(tmp_path, paths, source, words):
    copy("double", ".hidden/double")
    (tmp_path / "${{ x }}").mkdir()
    with pytest.raises(UsageError, match=words):
        init(paths, source=source)
    assert not (tmp_path / "noxfile.py").exists()


def test_the_workflow_uploads_each_tasks_findings_and_a_refusal_fails_nothing(tmp_path):
    copy("double", "tasks/double")
    init()
    workflow = yaml.safe_load((tmp_path / WORKFLOW).read_text())
    job = workflow["jobs"]["verify"]
    (upload,) = (step for step in job["steps"] if "upload-sarif" in step.get("uses", ""))
    assert (
        upload["continue-on-error"] and "!cancelled()" in upload["if"] and "matrix.paths" in upload["with"]["category"]
    )
    assert upload["with"]["sarif_file"].endswith(f"/run/{SARIF}")
    assert (job["permissions"]["security-events"], workflow["permissions"]) == ("write", {"contents": "read"})
