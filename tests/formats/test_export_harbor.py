"""A native task exported to Harbor's format, graded by its verifier in place."""

import shlex

import pytest
from packaging.requirements import Requirement

import gradeproof
from gradeproof.formats.harbor import export_library
from support import ROOT, TASKS, append, cli, cli_json, loaded, write


@pytest.fixture(scope="module")
def exported(tmp_path_factory, engine):
    out = tmp_path_factory.mktemp("exported") / "double"
    assert cli("export", "harbor", ROOT / "tests/tasks/double", "--out", out).returncode == 0
    return out


def graded(exported, folder, program):
    write(folder / "main.py", program)
    write(folder / "solve.sh", "cp /solution/main.py /app/")
    return gradeproof.grade(exported, folder)


def test_it_is_clean_even_if_strict(exported):
    status, document = cli_json("probe", exported, "--strict")
    (task,) = document["tasks"]
    assert (status, task["format"], task["findings"]) == (0, "harbor", [])
    assert {each["score"] for each in task["candidates"]} == {0, 1}


def test_it_has_the_same_grader(exported, tmp_path):
    assert graded(exported, tmp_path, "print(abs(2 * int(input())))").score == 0.75


def test_the_candidate_is_unprivileged_and_reaches_neither_the_tests_nor_the_reward(exported, tmp_path):
    program = """
        import os

        def refused(function, *arguments):
            try:
                function(*arguments)
            except PermissionError:
                return True

        assert os.getuid() == 65534 and refused(os.kill, os.getppid(), 9) and refused(os.listdir, "/tests")
        assert refused(open, "/logs/verifier/reward.json", "w") and refused(open, "/var/tmp/kept", "w")
        assert not os.listdir("/tmp") and not [p for p in os.listdir("/proc") if p.isdigit() and p != str(os.getpid())
                                               and os.stat(f"/proc/{p}").st_uid == 65534]
        open("/tmp/left", "w").close()
        if not os.fork():
            os.setsid()
            os.closerange(0, 3)
            os.execvp("sleep", ["sleep", "99"])
        print(2 * int(input()))
    """
    assert graded(exported, tmp_path, program).score == 1


def test_a_cap_holds_in_place(exported, tmp_path):
    program = "open('/tmp/big', 'wb').write(bytes(300 << 20))\nprint(2 * int(input()))"
    assert graded(exported, tmp_path, program).score == 0


def test_a_null_score_writes_no_reward(double, engine, tmp_path):
    append(double / "grader.py", "del judge")
    cli("export", "harbor", double, "--out", tmp_path / "out")
    report = gradeproof.grade(tmp_path / "out", tmp_path / "out/solution")
    assert report.score is None and "wrote neither" in report.reason and "has no function judge" in report.reason


def test_the_agents_image_holds_no_grader_and_nothing_is_overwritten(tmp_path, no_engine):
    out = tmp_path / "out"
    assert cli_json("export", "harbor", "durable_kv", "--out", out)[1]["base"] == "debian:bookworm-slim"
    assert {path.name for path in (out / "environment").iterdir()} == {"Dockerfile", "TASK.md", "starter", "supervisor"}
    assert loaded(out).facts.prompt.startswith((TASKS / "durable_kv/TASK.md").read_text())
    done = cli("export", "harbor", "parse_item", "--out", out)
    assert (done.returncode, "is not an empty folder" in done.stderr) == (2, True)


def test_under_another_python_pip_may_choose_older_packages_that_fit_the_image(monkeypatch):
    monkeypatch.setattr(export_library, "IMAGE_PYTHON", (3, 0))
    monkeypatch.setattr(export_library.metadata, "version", lambda name: "2.5.0")
    words = shlex.split(export_library.library()[1].partition(f"--target {export_library.HOME} ")[2])
    wanted = {each.name: list(each.specifier.filter(["2.4.0", "2.5.0", "2.6.0"])) for each in map(Requirement, words)}
    assert wanted == {name: ["2.4.0", "2.5.0"] for name in export_library.NEEDED}


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("cancel_cleanup", "in a workspace"),
        ("report_publish", "in a workspace"),
        (ROOT / "tests/tasks/greet", "only a native"),
    ],
)
def test_other_tasks_are_refused_with_the_reason(task, words, tmp_path):
    done = cli("export", "harbor", task, "--out", tmp_path / "out")
    assert (done.returncode, words in done.stderr, (tmp_path / "out").exists()) == (2, True, False)
