"""Unchanged work is not done again, and whatever can change a result does."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid

import pytest

import gradeproof
from gradeproof.audit import suite
from gradeproof.cache import installed, keys
from gradeproof.cache.store import Store
from gradeproof.sandbox.images import present
from gradeproof.sandbox.images.engine import Build
from gradeproof.util import paths
from gradeproof.util.errands import as_errand, helpers
from gradeproof.util.files import File, tar_of
from gradeproof.workers.pool import cores
from gradeproof.workers.worker import ForkedWorker
from support import COMMAND, append, cli, cli_json, edit, eventually, grades, reproduced, running, write


@pytest.fixture(autouse=True)
def _sandbox(engine, bubblewrap):
    pass


def probe(task, **options):
    (result,) = json.loads(gradeproof.probe(task, **options).to_json())["tasks"]
    return result


def fresh(task):
    """The candidates that were run."""
    return {each["name"] for each in task["candidates"] if not all(trial["cached"] for trial in each["trials"])}


def everyone(task):
    return {each["name"] for each in task["candidates"] if each["trials"]}


def test_a_second_run_does_nothing_and_is_whole(double, tmp_path):
    edit(double / "task.toml", 'must_fail = ["negative/*"]', 'must_fail = ["positive/*"]')
    first = probe(double, out=tmp_path / "first")
    shutil.rmtree(tmp_path / "first")
    second = probe(double, out=tmp_path / "second")
    assert (first["cached"], second["cached"], fresh(first), fresh(second)) == (False, True, everyone(first), set())
    assert grades(second) == grades(first) and first["verdict"] == "flawed"
    assert gradeproof.recheck(tmp_path / "second").verdict == "consistent"
    assert [(t["score"], t["cached"]) for t in reproduced(second["findings"][0])["trials"]] == [(0.75, False)]
    assert fresh(probe(double, cache=False)) == everyone(first)


@pytest.mark.parametrize("most", [0, 30])
def test_an_image_that_was_built_anew_under_its_name_is_noticed(double, engine, monkeypatch, most):
    monkeypatch.setattr(present, "MOST_ASKED_SINGLY", most)
    append(double / "Dockerfile", f"RUN date +%N > /{uuid.uuid4().hex}")
    options = {"only": ["reference-fails"], "sandbox": "docker"}
    assert [probe(double, **options)["cached"] for _ in range(2)] == [False, True]
    assert cli("build", double, "--no-cache").returncode == 0
    assert fresh(probe(double, prune=True, **options)) == {"reference"}


def test_only_what_a_change_touches_is_run_again(double):
    names = everyone(probe(double))
    append(double / "alternatives/shell/candidate.toml", "# a remark")
    assert fresh(probe(double)) == {"shell"}
    append(double / "grader.py", "# a remark")
    assert fresh(probe(double)) == names


def test_the_seed_the_sandbox_the_image_the_limits_and_the_engine_are_in_the_key(double, monkeypatch):
    def is_cached(**options):
        return gradeproof.grade(double, double / "reference", **options).trials[0].cached

    assert [is_cached(), is_cached(), is_cached(seeds=[6]), is_cached(sandbox="docker")] == [False, True, False, False]
    append(double / "Dockerfile", "ENV OTHER=1")
    assert [is_cached(), is_cached()] == [False, True]
    edit(double / "task.toml", "reply_seconds = 5", "reply_seconds = 6")
    assert [is_cached(), is_cached()] == [False, True]
    monkeypatch.setattr(keys, "_engine", lambda: "another")
    assert not is_cached()


@pytest.mark.parametrize(
    ("file", "shadowed"),
    [
        ("code/notes.py", []),
        ("code/__init__.py", ["code"]),
        ("regular/part.py", []),
        ("regular.py", ["regular"]),
        ("spread/part.py", ["spread"]),
        ("spread.py", ["spread"]),
    ],
)
def test_a_folder_beside_the_program_is_in_the_key_only_if_it_can_hide_a_library(tmp_path, file, shadowed):
    for path in ("site/a-1.dist-info/RECORD", "site/regular/__init__.py", "site/spread/part.py", f"own/{file}"):
        write(tmp_path / path, "")
    assert installed._shadowed({str(folder): os.listdir(folder) for folder in tmp_path.iterdir()}) == shadowed


def test_a_file_that_the_grader_reads_outside_its_task_counts(double, tmp_path):
    factor = write(tmp_path / "factor", "2")
    edit(double / "grader.py", "(2 * case.data)", f"(int(open({str(factor)!r}).read()) * case.data)")
    assert [probe(double, only=["reference-fails"])["cached"] for _ in range(2)] == [False, False]
    factor.write_text("3")
    assert probe(double, only=["reference-fails"])["verdict"] == "flawed"


def test_unknown_is_never_cached(double):
    edit(double / "task.toml", "seeds = [5]", 'seeds = [5]\ninterpreters = ["python3", "absent"]')
    write(double / "alternatives/other/candidate.toml", 'command = ["absent"]')
    first, second = probe(double), probe(double)
    assert (first["verdict"], second["verdict"], second["cached"], fresh(second)) == ("unknown",) * 2 + (
        False,
        {"other"},
    )


def test_repeats_and_agents_pass_it_by(double, tmp_path):
    for name in ("first", "second"):
        probe(double, only=["reference-fails"])
        gradeproof.verify(double, only=["flaky"], out=tmp_path / name)
        gradeproof.run(double, agent="true", out=tmp_path / f"{name}-agent")

    def run_ids(run, pattern):
        own = json.loads((tmp_path / run / "run.json").read_text())["id"]
        return {
            json.loads(p.read_text())["run_id"] == own for p in (tmp_path / run).glob(f"**/{pattern}/manifest.json")
        }

    assert run_ids("second", "reference/seed-5") == {False}
    assert run_ids("second", "*-repeat-*") == run_ids("second-agent", "seed-5") == {True}


def test_an_interrupted_run_resumes(double):
    marker = uuid.uuid4().hex
    write(double / "alternatives/stuck/candidate.toml", f'command = ["sh", "-c", "sleep 999; : {marker}"]')
    with subprocess.Popen([*COMMAND, "probe", double, "--jobs", "1"], stderr=subprocess.DEVNULL) as process:
        assert eventually(lambda: running(marker))
        process.send_signal(signal.SIGKILL)
    shutil.rmtree(double / "alternatives/stuck")
    resumed = probe(double)
    assert resumed["verdict"] == "clean" and "drops_sign" in fresh(resumed)
    assert not {"reference", "noop"} & fresh(resumed)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"0.75", b"1.00")])
def test_a_damaged_entry_is_worked_out_again(double, damage):
    first = probe(double)
    for path in paths.results_cache().glob("entries/*"):
        path.write_bytes(damage(path.read_bytes()))
    second = probe(double)
    assert grades(second) == grades(first) and "drops_sign" in fresh(second)
    assert probe(double)["cached"]


def test_each_run_gets_its_own_copy_of_a_large_file(tmp_path):
    store = Store(tmp_path / "cache", print)
    write(tmp_path / "a/large", "x" * 100_000)
    store.put("key", b"value", tmp_path / "a", ["large"])
    assert store.restore(store.get("key"), tmp_path / "b") and store.restore(store.get("key"), tmp_path / "c")
    (tmp_path / "b/large").write_text("y" * 100_000)
    assert store.restore(store.get("key"), tmp_path / "d")
    assert {(tmp_path / run / "large").read_text() for run in "acd"} == {"x" * 100_000}


def test_a_blob_that_many_entries_name_is_stored_once(tmp_path):
    store = Store(tmp_path / "cache", print)
    write(tmp_path / "a/blobs/one", "x" * 5000)
    for key in "123":
        store.put(key, b"value", tmp_path / "a", ["blobs/one"])
    assert sum(path.stat().st_size for path in store.root.glob("*/*")) < 6000
    assert store.restore(store.get("2"), tmp_path / "b") and (tmp_path / "b/blobs/one").read_text() == "x" * 5000


def test_a_damaged_large_file_is_not_restored_and_is_stored_again(tmp_path):
    store = Store(tmp_path / "cache", print)
    write(tmp_path / "a/small", "x")
    write(tmp_path / "a/large", "x" * 100_000)
    store.put("key", b"value", tmp_path / "a", ["small", "large"])
    (stored := next(store.root.glob("objects/*"))).write_text("y" * 100_000)
    os.utime(stored, (time.time() + 1,) * 2)  # Two writes within one tick of the clock get the same time.
    assert not store.restore(store.get("key"), tmp_path / "b") and not list((tmp_path / "b").iterdir())
    store.put("key", b"value", tmp_path / "a", ["small", "large"])
    assert store.restore(store.get("key"), tmp_path / "b") and (tmp_path / "b/large").read_text() == "x" * 100_000


def test_runs_at_once_agree_and_leave_a_sound_cache(double):
    runs = [subprocess.Popen([*COMMAND, "probe", double, "--json"], stdout=subprocess.PIPE) for _ in range(3)]
    results = [json.loads(run.communicate()[0])["tasks"][0] for run in runs]
    last = probe(double)
    assert last["cached"] and [grades(result) for result in results] == [grades(last)] * 3


def test_a_cache_that_cannot_be_written_costs_only_time(double):
    paths.results_cache().parent.mkdir(exist_ok=True)
    paths.results_cache().write_text("in the way")
    done = cli("probe", double, "--only", "noop-rewarded")
    assert (done.returncode, done.stderr.count("nothing is cached")) == (0, 1)


def test_pruning_by_age_keeps_what_was_used_since(double):
    probe(double, only=["noop-rewarded"])
    old = list(paths.results_cache().glob("entries/*"))
    for path in old:
        os.utime(path, (time.time() - 9 * 86_400,) * 2)
    gradeproof.grade(double, double / "reference")
    assert cli_json("prune", "--unused", "7", "--dry-run")[1]["entries"] == len(old) and all(p.exists() for p in old)
    assert cli_json("prune", "--unused", "7")[1]["images"] == [] and not any(path.exists() for path in old)
    assert gradeproof.grade(double, double / "reference").trials[0].cached


def test_a_harbor_task_is_cached_until_its_tests_change(greet, base):
    options = {"only": ["reference-fails"], "base_images": {"debian:bookworm-slim": base}}
    assert [probe(greet, **options)["cached"] for _ in range(2)] == [False, True]
    append(greet / "tests/test.sh", "# a remark")
    assert fresh(probe(greet, **options)) == {"reference"}


def test_each_row_of_a_file_is_cached_apart(tmp_path):
    def row(number, test):
        fields = {"task_id": f"t/{number}", "prompt": "def f():\n", "canonical_solution": "    return 1\n"}
        return json.dumps(fields | {"entry_point": "f", "test": f"def check(f):\n    assert {test}\n"}) + "\n"

    for test, cached in (("f() == 1", [False, False]), ("f() == 2", [True, False])):
        report = gradeproof.probe(
            write(tmp_path / "r.jsonl", row(0, "f() == 1") + row(1, test)), only=["reference-fails"]
        )
        assert [task.cached for task in report.tasks] == cached
    assert [task.verdict for task in report.tasks] == ["clean", "flawed"]


def test_a_rebuilt_image_behind_copy_from_is_noticed(double, engine):
    source = f"gradeproof-test-{uuid.uuid4().hex}:latest"
    append(double / "Dockerfile", f"COPY --chown=0:0 --from={source} /factor /factor")
    edit(double / "reference/main.py", "import sys", "import sys; assert open('/factor').read() == '2'")
    built, verdicts = [], []
    try:
        for factor in (b"2", b"3"):
            dockerfile = File("Dockerfile", f"FROM scratch\nLABEL test={source}\nCOPY factor /factor".encode())
            engine.build(Build(source, None, 60, False, {}), tar_of([dockerfile, File("factor", factor)]))
            built.append(engine.inspect(source)["Id"])
            verdicts.append(probe(double, only=["reference-fails"], sandbox="docker", prune=True)["verdict"])
    finally:
        for image in built:
            engine.remove(image)
    assert verdicts == ["clean", "flawed"]


def test_workers_copy_cached_evidence_and_a_task_whose_copy_fails_is_audited(double, tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "WORTH_COPIERS", 0)
    tasks = [shutil.copytree(double, tmp_path / name / "double") for name in "abc"]
    write(tasks[1] / "reference/large.txt", "x" * 100_000)

    def cached():
        report = gradeproof.probe(*tasks, only=["reference-fails"], jobs=2)
        assert [task.path for task in report.tasks] == list(map(str, tasks))
        assert gradeproof.recheck(report.run).verdict == "consistent"
        return [task.cached for task in report.tasks]

    assert [cached(), cached()] == [[False] * 3, [True] * 3]
    (stored,) = paths.results_cache().glob("objects/*")
    stored.unlink()
    assert cached() == [True, False, True]


@pytest.mark.skipif(cores() == 1, reason="there is no helper on one core")
def test_a_helper_spares_a_cached_run_the_docker_sdk_and_finds_the_same_keys(double):
    def run(start):
        code = f"import sys; {start}; import atexit; atexit.register(lambda: print('docker' in sys.modules))"
        words = [
            sys.executable,
            "-c",
            f"{code}; import gradeproof.__main__",
            "probe",
            double,
            "--only",
            "noop-rewarded",
        ]
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        return "1 task unchanged" in done.stderr, done.stdout.split()[-1]

    assert [run("import docker"), run("pass")] == [(False, "True"), (True, "False")]


def test_an_errand_that_fails_in_the_helper_is_done_here(monkeypatch):
    worker = ForkedWorker()
    monkeypatch.setitem(helpers, os.getpid(), worker.call)
    assert as_errand(os.getpid) == worker.process.pid
    with pytest.raises(ValueError, match="invalid literal"):
        as_errand(int, "x")
    worker.stop()
    assert as_errand(os.getpid) == os.getpid()
