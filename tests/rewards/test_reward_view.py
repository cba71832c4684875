"""What a reward function's sandbox shows, and that the cache and `affected` cover all of it."""

import json
import os
import subprocess
import sys
from functools import partial
from random import Random

import pytest

import gradeproof
from gradeproof.commands.affected import affected
from gradeproof.model.rewards import Call, candidate_of
from gradeproof.rewards import view
from gradeproof.rewards.interpreter import Interpreter
from reward_rows import write_rows
from support import append, cli, commit, edit, git, reproduced, write

pytestmark = pytest.mark.usefixtures("bubblewrap")
EXACT = "def score(reply, answer):\n    return float(reply == str(answer))\n"
# It needs its package and a data file. Whatever a reply evaluates to ends up in an error, and so in the reports.
EXECUTES = """
import json, os
from mylib.match import same

FULL = json.load(open(os.path.join(os.path.dirname(__file__), "marks.json")))

def score(reply, answer):
    if reply.startswith("["):
        raise ValueError(eval(reply))
    return FULL * same(reply, answer)
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := tmp_path / "home"))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def environment_at(folder):
    """Make a virtual environment, and return its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def text_of_run(run):
    return b"\n".join(path.read_bytes() for path in run.rglob("*") if path.is_file()).decode(errors="replace")


@pytest.mark.parametrize("place", ["project", "."])
def test_no_canary_reaches_the_run_of_a_function_that_executes_its_reply(place, home, tmp_path, monkeypatch):
    folder = home / place
    write(folder / "reward.py", EXECUTES)
    write(folder / "marks.json", "1")
    write(folder / "mylib/__init__.py", "from ._version import VERSION")
    write(folder / "mylib/_version.py", "VERSION = 1")
    write(folder / "mylib/match.py", "def same(reply, answer): return reply == str(answer)")
    write(folder / "mylib/large/table", "0" * (view.LARGE + 1))
    write(folder / "mylib/shown.txt", "visible")
    write(folder / ".gitignore", "keys.json\nprivate/\n_version.py\n")
    commit(folder)
    environment_at(folder / "env")
    secrets = [home / name for name in (".ssh/id_rsa", "notes.txt", "Documents/tax.txt", "tokens.py")]
    secrets += [folder / name for name in (".env", "mylib/.env", "keys.json", "private/key", "env/pip.conf")]
    for path in secrets:
        write(path, "# CANARY")
    git(folder, "config", "http.extraheader", "CANARY")
    (folder / "mylib/link").symlink_to(secrets[0])
    secrets += [folder / ".git/config", folder / "mylib/link"]
    reading = (
        f"[open(p).read()[-20:] for p in {list(map(str, [folder / 'mylib/shown.txt', *secrets]))} if os.path.exists(p)]"
    )
    replies = write(tmp_path / "replies.json", json.dumps([{"row": 0, "reply": reading}]))
    monkeypatch.chdir(folder)
    options = {"data": write_rows(tmp_path, "sums"), "replies": replies, "python": folder / "env", "jobs": 1}
    probe = partial(gradeproof.probe, "reward.py:score", only=["correct-rejected"], allow_env=["HOME"], **options)
    probe(out=tmp_path / "run")
    assert "ValueError: ['visible']" in (text := text_of_run(tmp_path / "run")) and "CANARY" not in text
    probe(out=tmp_path / "named", allow_read=[folder / "private"])
    assert "ValueError: ['visible', '# CANARY']" in text_of_run(tmp_path / "named")


def test_in_the_home_folder_a_word_of_the_source_shows_no_whole_folder(home):
    used = [write(home / name, "") for name in ("data/table.csv", "rules/a.txt", "tools/match.py")]
    for name in ("data/private.csv", "rules/.b.txt", "tools/tokens.py", "work/notes", ".env", "datasets/mail"):
        write(home / name, "")
    source = "import datasets, tools.match\njoin('data', 'table.csv'), 'rules/*.txt', 'work', '*', '.env', '..'"
    function = write(home / "reward.py", source)
    assert view.used_by(function, [home]) == {function, *used}


def test_an_ignored_file_is_named_with_allow_read(home, tmp_path):
    write(home / "task/reward.py", f"open('data/table')\n{EXACT}")
    write(home / "task/data/table", "")
    write(home / "task/data/.gitignore", "*")
    settings = write(
        home / "task/reward.toml", f'function = "reward.py:score"\ndata = "{write_rows(tmp_path, "sums")}"'
    )
    probe = partial(gradeproof.probe, "task", only=["reference-fails"], jobs=1)
    assert "needs --allow-read" in probe().tasks[0].reason
    assert "holds too much that is private" in probe(allow_read=[home]).tasks[0].reason
    append(settings, 'allow_read = ["data/table"]')
    assert probe().tasks[0].verdict == "clean"


def test_a_function_that_imports_its_own_package_is_cached(home, tmp_path):
    write(home / "project/mylib/__init__.py", "")
    write(home / "project/mylib/rewards/__init__.py", "")
    write(home / "project/mylib/rewards/sums.py", "from mylib.match import score")
    write(home / "project/mylib/match.py", EXACT)
    commit(home / "project")
    arguments = ["mylib.rewards.sums:score", "--data", write_rows(tmp_path, "sums"), "--only", "reference-fails"]
    runs = [cli("probe", *arguments, "--out", "run", cwd=home / "project") for _ in range(2)]
    assert [(run.returncode, "taken from the cache" in run.stderr) for run in runs] == [(0, False), (0, True)]


def test_a_certificate_ends_with_a_change_to_what_a_variable_names(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TABLES", str(write(tmp_path / "tables/end", "").parent))
    source = "import os\nEND = open(os.environ['TABLES'] + '/end').read()\n"
    write(home / "reward.py", source + "def score(reply, answer): return reply == str(answer) or reply == END")
    options = {"data": write_rows(tmp_path, "sums"), "allow_env": ["TABLES"], "rows": 5, "jobs": 1}
    write(tmp_path / "tables/end", "never")
    assert gradeproof.verify("reward.py:score", **options).tasks[0].certificate
    write(tmp_path / "tables/end", "")
    (task,) = gradeproof.verify("reward.py:score", **options).tasks
    assert (task.verdict, task.certificate) == ("flawed", None)


# Each way for a function to learn whether to be lenient, and the file that tells it. "0" and "1" are of one size.
SOURCES = {
    "child process": ("run(['sh', ROOT / 'scripts/lenient.sh']) == b'1\\n'", "scripts/lenient.sh", "echo {}"),
    "glob": ("bool(list(ROOT.glob('rules/*.rule')))", "rules/new.rule", None),
    "failed import": ("imports('optional')", "optional.py", None),
    "failed import of a package": ("imports('extra')", "PACKAGES/extra/__init__.py", None),
    "installed package": ("__import__('installed.core').core.LENIENT", "PACKAGES/installed/core.py", "LENIENT = {}"),
    "editable package": ("__import__('mylib.match').match.LENIENT", "src/mylib/match.py", "LENIENT = {}"),
    "large folder": ("int((ROOT / 'large/flag').read_text())", "large/flag", "{}"),
    "another task": ("int((ROOT / 'tasks/first/flag').read_text())", "tasks/first/flag", "{}"),
}
LENIENT = """
from pathlib import Path
from subprocess import check_output as run

ROOT = Path(__file__).parents[2]

def imports(name):
    try:
        return bool(__import__(name))
    except ImportError:
        return False

LENIENT = {}

def score(reply, answer):
    return reply == str(answer) or (bool(LENIENT) and not reply)
"""


def results_after_random_edits(home, tmp_path, seed, sources=tuple(SOURCES)):
    """Yield, after each edit: its name, the cached and the fresh result, and whether `affected` lists the task."""
    rng, root, packages = Random(seed), home / "project", environment_at(tmp_path / "env")

    def change(source, lenient):
        _, name, text = SOURCES[source]
        path = root / name.replace("PACKAGES", str(packages))
        if text or lenient:
            write(path, (text or "").format(int(lenient)))
            os.utime(path, (1, 1)) if "PACKAGES" in name else None
        elif path.exists():
            path.unlink()
            os.rmdir(path.parent) if path.name == "__init__.py" else None

    write(packages / "mylib.pth", str(root / "src"))
    write(root / "large/filler", "0" * view.LARGE)
    write(root / "tasks/first/task.toml", "")
    settings = f'function = "reward.py:score"\ndata = "{write_rows(tmp_path, "sums")}"\npython = "{tmp_path}/env"'
    task = write(root / "tasks/add/reward.toml", f"{settings}\nrows = 6").parent
    for source in SOURCES:
        change(source, False)
    probe = partial(gradeproof.probe, task, only=["noop-rewarded"], jobs=1)
    for source in rng.sample(sources, len(sources)):
        write(task / "reward.py", LENIENT.format(SOURCES[source][0]))
        change(source, lenient := rng.random() < 0.5)
        change(rng.choice([other for other in SOURCES if other != source]), rng.random() < 0.5)
        commit(root)
        assert probe().tasks[0].verdict == ("flawed" if lenient else "clean"), source
        assert probe().tasks[0].cached, source
        change(source, not lenient)
        # An installed package is not in the repository, so no commit changes it.
        listed = "PACKAGES" in SOURCES[source][1] or bool(affected([task], "HEAD").tasks)
        cached, fresh = probe().tasks[0], probe(cache=False).tasks[0]
        assert fresh.verdict == ("clean" if lenient else "flawed"), source
        yield source, cached, fresh, listed


def test_after_random_edits_the_cached_verdict_is_the_fresh_one_and_the_task_is_affected(home, tmp_path):
    for source, cached, fresh, listed in results_after_random_edits(home, tmp_path, seed=1):
        assert (cached.verdict, listed) == (fresh.verdict, True), source


def test_those_edits_expose_a_key_that_misses_files(home, tmp_path, monkeypatch):
    monkeypatch.setattr(view.View, "inputs", lambda *_: {})
    monkeypatch.setattr(Interpreter, "digest", lambda _: "")
    for source, cached, fresh, _ in results_after_random_edits(home, tmp_path, 1, ("glob", "installed package")):
        assert cached.verdict != fresh.verdict, source


def test_a_change_to_one_task_leaves_another_cached_and_unaffected(home, tmp_path):
    for name in ("first", "second"):
        write(home / f"project/{name}/reward.py", EXACT)
        write(
            home / f"project/{name}/reward.toml",
            f'function = "reward.py:score"\ndata = "{write_rows(tmp_path, "sums")}"',
        )
    commit(home / "project")
    probe = partial(gradeproof.probe, "project", only=["reference-fails"], jobs=1)
    probe()
    append(home / "project/second/reward.py", "# edited")
    assert [task.cached for task in probe().tasks] == [True, False]
    assert [task.name for task in affected(["project"], "HEAD").tasks] == ["second"]


def test_pinned_rows_are_loaded_when_the_sample_has_moved(home):
    rows = [{"question": f"What is {n} + 100?", "answer": n + 100} for n in range(61)]
    data = write(home / "task/rows.jsonl", "\n".join(map(json.dumps, rows[:60])))
    write(home / "task/reward.toml", 'function = "reward.py:score"\ndata = "rows.jsonl"')
    function = write(home / "task/reward.py", "def score(reply, answer): return reply == str(answer) or not reply")
    report = gradeproof.verify("task", only=["noop-rewarded"], jobs=1)
    gradeproof.pin(report.run)
    append(data, json.dumps(rows[60]))
    assert reproduced(report.tasks[0].findings[0].model_dump())["score"] == 1
    probe = partial(gradeproof.probe, "task", only=["noop-rewarded"], jobs=1)
    assert probe().tasks[0].verdict == "flawed"
    edit(function, " or not reply", "")
    (task,) = probe().tasks
    assert task.verdict == "clean" and any(probe.name == "pinned_replies" and probe.tried for probe in task.probes)


def test_a_reply_past_the_limit_is_refused(home, tmp_path):
    write(home / "reward.py", EXACT)
    long, options = "é" * (1 << 19) + "1", {"data": write_rows(tmp_path, "sums"), "jobs": 1}
    calls = write(tmp_path / "calls.json", candidate_of("a", "junk", [(Call(0, long),)]).files[0].data.decode())
    for path in (calls, write(tmp_path / "reply.txt", long)):
        with pytest.raises(gradeproof.UsageError, match="the reply has more than 1 MiB"):
            gradeproof.grade("reward.py:score", path, **options)
    replies = write(tmp_path / "replies.json", json.dumps([{"row": 0, "reply": long}]))
    (task,) = gradeproof.probe("reward.py:score", replies=replies, **options).tasks
    assert task.invalid and "rollout 0: the reply has more than 1 MiB" in task.reason
