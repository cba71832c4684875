"""`affected`, `--since`, `--shard`, and the workflows that use them."""

import json
import shutil
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gradeproof.audit.runs.selection import in_shard
from gradeproof.commands.affected import affected
from gradeproof.model.task import TaskRef
from support import ROOT, append, cli, cli_json, commit, git, write

pytestmark = pytest.mark.quick

ALL = ["double", "greet", "tally"]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in ALL:
        shutil.copytree(ROOT / "tests/tasks" / name, tmp_path / "tasks" / name)
    write(tmp_path / "gradeproof.toml", 'shared = ["lib"]')
    commit(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def names(*paths, since="HEAD"):
    return [task.name for task in affected(paths, since).tasks]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("README.md", []),
        ("tasks/double/grader.py", ["double"]),
        ("tasks/double_notes.md", []),
        ("tasks/greet/tests/é b.sh", ["greet"]),
        ("observer/Dockerfile", ALL),
        ("shared/gradeproof/new.py", ALL),
        ("requirements.lock", ALL),
        ("lib/helper.py", ALL),
    ],
)
def test_a_change_touches_just_its_tasks_whether_committed_or_not(repository, path, expected):
    write(repository / path, "changed")
    assert names() == expected
    commit(repository)
    assert (names(since="HEAD~"), names()) == (expected, [])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from mylib import match", ["double"]),
        ("open('../../src/mylib/match.py')", ["double"]),
        ("import numpy; numpy.loadtxt('table')", ["double"]),
        ("import json, re; from . import helper", []),
    ],
)
def test_a_change_outside_the_tasks_touches_each_grader_that_may_use_it(repository, code, expected):
    append(repository / "tasks/double/grader.py", code)
    commit(repository)
    write(repository / "src/mylib/match.py", "")
    assert names() == expected


def test_a_grader_depends_on_another_task_only_if_it_mentions_it(repository):
    append(repository / "tasks/double/grader.py", "open('../tally/TASK.md')")
    commit(repository)
    append(repository / "tasks/greet/instruction.md", "more")
    assert names() == ["greet"]
    append(repository / "tasks/tally/TASK.md", "more")
    assert names() == ALL


def test_a_move_touches_both_ends_and_a_removed_task_is_not_listed(repository):
    git(repository, "mv", "tasks/double/bugs/drops_sign.patch", "tasks/tally/bugs/")
    git(repository, "rm", "-rq", "tasks/greet")
    assert names() == ["double", "tally"]


def test_what_happened_on_the_other_branch_does_not_count(repository):
    git(repository, "checkout", "-qb", "other")
    append(repository / "tasks/tally/TASK.md", "more")
    commit(repository)
    git(repository, "checkout", "-q", "-")
    append(repository / "tasks/double/TASK.md", "more")
    assert names(since="other") == ["double"]


def test_only_the_rows_that_changed_count(repository):
    rows = [{"task_id": n, "prompt": "", "canonical_solution": "", "entry_point": "f", "test": ""} for n in "ab"]
    write(repository / "rows.jsonl", "\n".join(map(json.dumps, rows)))
    commit(repository)
    write(repository / "rows.jsonl", "\n".join(map(json.dumps, [rows[1] | {"test": "x"}, rows[0]])))
    assert names("rows.jsonl") == ["b"]


def test_the_command_prints_paths_or_a_matrix_and_probe_takes_the_same(repository):
    assert json.loads(cli("affected", "--since", "HEAD", "--matrix").stdout) == {"include": []}
    assert cli_json("probe", "tasks", "--since", "HEAD")[0] == 0
    append(repository / "tasks/tally/TASK.md", "more")
    assert cli("affected", "--since", "HEAD").stdout == "tasks/tally\n"
    assert cli_json("affected", "--since", "HEAD")[1]["matrix"] == {
        "include": [{"task": "tally", "paths": ["tasks/tally"]}]
    }
    assert [task["name"] for task in cli_json("probe", "tasks", "--since", "HEAD", "--dry-run")[1]["tasks"]] == [
        "tally"
    ]
    assert [task["name"] for task in cli_json("probe", "tasks", "--shard", "2/2", "--dry-run")[1]["tasks"]] == ["greet"]


def test_a_matrix_stays_within_githubs_limit_and_loses_no_task(repository):
    for number in range(300):
        write(repository / f"tasks/t{number}/task.toml", "")
    jobs = affected([], "HEAD").matrix.include
    assert (len(jobs), len({path for job in jobs for path in job.paths})) == (256, 300)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--since", "nothing"], "git fetch --unshallow"),
        (["--since=--all"], "--since --all"),
        (["--since", "HEAD", "--shard", "3/2"], "K/N"),
    ],
)
def test_wrong_use_is_named(repository, arguments, words):
    done = cli("affected", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


@given(st.sets(st.text("abc/", max_size=4)), st.integers(1, 9))
def test_shards_are_even_and_hold_each_task_once(names, count):
    places = [TaskRef("humaneval", ROOT, name) for name in names]
    shards = [in_shard(list(places), f"{number}/{count}") for number in range(1, count + 1)]
    assert sorted(place for shard in shards for place in shard) == sorted(places)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_the_workflows_pass_actionlint():
    actionlint = shutil.which("actionlint") or pytest.skip("this test needs actionlint")
    done = subprocess.run([actionlint, *ROOT.glob(".github/workflows/*")], capture_output=True, cwd=ROOT)
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.parametrize(("base", "expected"), [("HEAD~", ["tally"]), ("0" * 40, ALL)])
def test_the_workflows_own_step_gives_the_matrix(repository, tmp_path_factory, monkeypatch, base, expected):
    for name in ("double", "tally"):
        append(repository / f"tasks/{name}/TASK.md", "more")
        commit(repository)
    (repository / ".venv").symlink_to(ROOT / ".venv")
    monkeypatch.setenv("BASE", base)
    monkeypatch.setenv("GITHUB_OUTPUT", str(output := tmp_path_factory.mktemp("github") / "output"))
    step = yaml.safe_load((ROOT / ".github/workflows/tasks.yml").read_text())["jobs"]["affected"]["steps"][-1]
    subprocess.run(["bash", "-ec", step["run"]], check=True)
    assert [job["task"] for job in json.loads(output.read_text().removeprefix("matrix="))["include"]] == expected
