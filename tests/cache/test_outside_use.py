"""A grader gets its own task's modules, and one that reaches outside its task is never cached."""

import importlib
import os
import py_compile
import shutil
import sys
from functools import partial
from pathlib import Path
from random import Random

import numpy
import pyarrow  # noqa: F401  A grader below finds it imported.
import pytest

import gradeproof
from gradeproof.cache.keys import key_of
from gradeproof.formats.native.grader import load_grader, outside_use
from gradeproof.formats.native.watching import Watch
from gradeproof.util.stamps import look_again
from gradeproof.workers.worker import ForkedWorker
from support import ROOT, TASKS, append, cli, cli_json, edit, write

PRELUDE = """
import glob, importlib, os, shutil, sys, tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
OUT = HERE.parent.parent / "outside"
"""
OUTSIDE = {
    "(OUT / 'data').read_text()": "outside/data",
    "os.close(os.open(OUT / 'data', os.O_RDWR))": "outside/data",
    "(OUT / 'absent').exists()": "outside/absent",
    "os.path.lexists(os.fsencode(OUT / 'absent'))": "outside/absent",
    "os.access(path=OUT / 'data', mode=os.R_OK)": "outside/data",
    "os.listdir(HERE.parent)": "tasks",
    "list(os.scandir(OUT))": "outside",
    "glob.glob(f'{OUT}/*.json')": "outside",
    "os.path.exists('grader.py')": "grader.py",
    "os.getcwd()": "the working folder",
    "(HERE / 'task.toml').read_text()": "task.toml",
    "list((HERE / 'bugs').iterdir())": "bugs",
    "(HERE / 'data/link').read_text()": "outside/data",
    "[entry.is_file() for entry in os.scandir(HERE / 'data')]": "outside/data",
    "(OUT / 'back').read_text()": "data/own",
    "import sqlite3; sqlite3.connect(f'file:{OUT}/db?mode=rwc', uri=True)": "SQLite",
    "os.getenv('FACTOR')": "the variable FACTOR",
    "'FACTOR' in os.environ": "the variable FACTOR",
    "dict(os.environ)": "the environment",
    "import subprocess; subprocess.run(['/bin/true'])": "another program",
    "os.system('true')": "another program",
    "import socket; socket.socket().close()": "a socket",
    "import ctypes; ctypes.CDLL(None)": "ctypes",
    "sys.path.insert(0, str(OUT)); import shared_helper": "outside",
    "sys.path[:0] = [str(OUT), str(HERE)]; import own_helper": "outside",
    "import pyarrow": "pyarrow as the calling program imported it",
    "import on_search_path": "on_search_path.py",
    "import already_imported": "already_imported.py",
    "importlib.import_module('already_imported')": "already_imported.py",
    "import importlib.util; importlib.util.find_spec('optional_helper')": "the missing module optional_helper",
    "from concurrent.futures import ThreadPoolExecutor as T; T().submit(os.listdir, OUT).result()": "outside",
}
INSIDE = [
    "(HERE / 'data/own').read_text(); (HERE / 'absent').exists(); os.listdir(HERE)",
    "from . import own_helper",
    "sys.path.insert(0, str(HERE)); import own_helper",
    "import decimal, difflib, fractions, mimetypes, statistics, tomllib, uuid, xml.dom.minidom, numpy.polynomial, yaml",
    "with tempfile.TemporaryDirectory() as d: Path(d, 'a').write_text(''); Path(d, 'a').resolve().read_text()",
    "open(OUT / 'log', 'a').write('a line')",
    "from gradeproof import Check; Check(case='a', name='b', dimension='c', outcome='pass')",
]


def _use_of(task):
    load_grader(task, 60).cases(0)
    return outside_use(task)


def use_of(task):
    """Import a grader and draw its cases in a worker, as a trial does, and return what it used outside its task."""
    worker = ForkedWorker()
    try:
        return worker.call(partial(_use_of, task))
    finally:
        worker.stop()


@pytest.fixture
def caller(tmp_path, monkeypatch):
    """Return a function that gives this process, as the calling program, a module of its own."""
    monkeypatch.syspath_prepend(write(tmp_path / "caller/on_search_path.py", "").parent)
    names = []

    def has(name, text, *, imported=True):
        write(tmp_path / f"caller/{name}.py", text)
        importlib.invalidate_caches()
        names.append(name)
        return imported and importlib.import_module(name)

    yield has
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def surrounded(double, tmp_path, caller, monkeypatch):
    for path in (tmp_path / "outside/data", tmp_path / "outside/shared_helper.py", double / "own_helper.py"):
        write(path, "")
    (tmp_path / "outside/back").symlink_to(write(double / "data/own", ""))
    (double / "data/link").symlink_to(tmp_path / "outside/data")
    caller("already_imported", "")
    monkeypatch.chdir(double)
    append(double / "grader.py", PRELUDE)
    return double


@pytest.mark.parametrize(("code", "what"), OUTSIDE.items())
@pytest.mark.parametrize("where", ["{}", "def cases(rng):\n    {}\n    return []"], ids=["on import", "in a call"])
def test_each_way_to_reach_outside_is_noticed(surrounded, code, what, where):
    append(surrounded / "grader.py", where.format(code))
    assert str(use_of(surrounded)).endswith(what)


@pytest.mark.parametrize("code", INSIDE)
def test_the_task_the_libraries_and_temporary_files_are_not_outside(surrounded, code):
    append(surrounded / "grader.py", code)
    assert use_of(surrounded) is None


@pytest.mark.parametrize(
    "task", [*TASKS.glob("*/grader.py"), *ROOT.glob("templates/*/grader.py")], ids=lambda p: p.parent.name
)
def test_the_bundled_graders_stay_inside(task):
    assert use_of(task.parent) is None


@pytest.mark.parametrize("folder", ["HERE", "OUT"])
def test_stale_bytecode_is_not_used(surrounded, tmp_path, folder):
    helper = write((surrounded if folder == "HERE" else tmp_path / "outside") / "factors.py", "FACTOR = 2")
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    helper.write_text("FACTOR = 3")
    append(surrounded / "grader.py", f"sys.path.append(str({folder})); import factors; assert factors.FACTOR == 3")
    assert (use_of(surrounded) is None) == (folder == "HERE")


@pytest.mark.parametrize(("adds", "imported"), [("insert(0, str(HERE))", True), ("append(str(HERE))", False)])
def test_each_task_gets_its_own_helper_in_every_command(double, tmp_path, caller, bubblewrap, adds, imported):
    caller("helper", "FACTOR = 9", imported=imported)
    append(double / "grader.py", f"{PRELUDE}\nsys.path.{adds}\nfrom helper import FACTOR")
    edit(double / "grader.py", "(2 * case.data)", "(FACTOR * case.data)")
    triple = shutil.copytree(double, double.with_name("triple"), ignore=shutil.ignore_patterns("bugs"))
    edit(triple / "task.toml", '[bugs.drops_sign]\nmust_fail = ["negative/*"]', "")
    edit(triple / "reference/main.py", "2 * int", "3 * int")
    write(double / "helper.py", "FACTOR = 2")
    write(triple / "helper.py", "FACTOR = 3")
    probed = gradeproof.probe(double.parent, only=["reference-fails"], jobs=1)
    agent = write(tmp_path / "agent.sh", "echo 'print(3 * int(input()))' > main.py")
    attempted = gradeproof.run(double.parent, agent=f"sh {agent}", jobs=1)
    assert [task.verdict for task in probed.tasks] == ["clean", "clean"]
    assert [task.mean_score for task in attempted.tasks] == [0, 1]
    assert [gradeproof.recheck(each.run).verdict for each in (probed, attempted)] == ["consistent"] * 2
    assert all(task.cached for task in gradeproof.probe(double.parent, only=["reference-fails"], jobs=1).tasks)


@pytest.mark.parametrize(
    ("source", "what"),
    [
        ("import os; FACTOR = os.getenv('FACTOR')", "the variable FACTOR"),
        ("from . import lapack_lite", "the compiled module installed.lapack_lite"),
        ("try: import optional\nexcept ImportError: pass", None),
    ],
)
def test_what_an_installed_package_reaches_for_is_noticed(double, tmp_path, monkeypatch, source, what):
    package = write(tmp_path / "site-packages/installed/__init__.py", source).parent
    compiled = next(Path(numpy.__file__).parent.glob("linalg/lapack_lite*.so"))
    (package / compiled.name).symlink_to(compiled)
    monkeypatch.syspath_prepend(package.parent)
    append(double / "grader.py", "import installed")
    assert use_of(double) == what


def test_an_installed_file_that_is_changed_by_hand_changes_the_key(tmp_path, monkeypatch):
    def key():
        look_again()
        return key_of()

    module = write(tmp_path / "site-packages/installed/core.py", "FACTOR = 2")
    record = write(tmp_path / "site-packages/installed-1.dist-info/RECORD", "installed/core.py,,")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    keys = [key()]
    for path in (module, record):  # as a new installation of the same version leaves them
        os.utime(path, (1, 1))
    assert key() == keys[0]
    for change in (partial(write, module, "FACTOR = 3"), module.unlink, partial(write, module.with_name("new.py"), "")):
        change()
        keys.append(key())
    assert len(set(keys)) == 4


def test_the_reason_for_not_caching_is_said_once(double, bubblewrap):
    append(double / "grader.py", "import os; os.getenv('FACTOR')")
    done = cli("probe", double, "--only", "noop-rewarded")
    assert (done.returncode, done.stderr.count("double is not cached: its grader uses the variable FACTOR")) == (0, 1)


def test_a_module_on_pythonpath_that_hides_a_librarys_is_noticed(double, tmp_path, bubblewrap):
    append(double / "grader.py", "import colorsys")
    edit(double / "grader.py", "(2 * case.data)", "(getattr(colorsys, 'FACTOR', 2) * case.data)")
    (tmp_path / "path").mkdir()
    probe = partial(cli_json, "probe", double, "--only", "reference-fails")
    variables = {**os.environ, "PYTHONPATH": str(tmp_path / "path")}
    assert probe(env=variables)[0] == 0
    write(tmp_path / "path/colorsys.py", "FACTOR = 3")
    assert probe(env=variables)[0] == 1


# Each source of the factor that a grader expects: how the grader reads it, and the file that holds it, if any.
SOURCES = {
    "own data": ("int((HERE / 'data/factor').read_text())", "tasks/double/data/factor"),
    "own helper": ("importlib.import_module('.own', __package__).FACTOR", "tasks/double/own.py"),
    "outside data": ("int((OUT / 'factor').read_text())", "outside/factor"),
    "outside helper": ("sys.path.append(str(OUT)) or __import__('common').FACTOR", "outside/common.py"),
    "link": ("int((HERE / 'data/link').read_text())", "outside/linked"),
    "flag file": ("3 if (OUT / 'flag').exists() else 2", "outside/flag"),
    "variable": ("int(os.environ['FACTOR'])", None),
}


def set_factor(checkout, source, factor, monkeypatch):
    if (name := SOURCES[source][1]) is None:
        monkeypatch.setenv("FACTOR", str(factor))
    elif source == "flag file" and factor == 2:
        (checkout / name).unlink(missing_ok=True)
    else:
        write(checkout / name, f"FACTOR = {factor}" if name.endswith(".py") else str(factor))


def verdicts_after_random_edits(double, tmp_path, monkeypatch, seed):
    """Yield, after each edit, its description and the cached and the uncached result."""
    rng = Random(seed)
    checkout = tmp_path / "checkout"
    shutil.copytree(double, checkout / "tasks/double")
    edit(double / "grader.py", "(2 * case.data)", "(FACTOR * case.data)")
    for source in SOURCES:
        set_factor(checkout, source, 2, monkeypatch)
    (checkout / "tasks/double/data/link").symlink_to("../../../outside/linked")
    for source in rng.sample(list(SOURCES), len(SOURCES)):
        write(checkout / "tasks/double/grader.py", f"{(double / 'grader.py').read_text()}{PRELUDE}")
        append(checkout / "tasks/double/grader.py", f"FACTOR = {SOURCES[source][0]}")
        for factor in (*rng.sample([2, 3], 2), rng.choice([2, 3])):
            if rng.random() < 0.3:
                checkout = shutil.copytree(checkout, tmp_path / f"checkout-{rng.random()}", symlinks=True)
            set_factor(checkout, rng.choice(list(SOURCES)), rng.choice([2, 3]), monkeypatch)
            set_factor(checkout, source, factor, monkeypatch)
            probe = partial(gradeproof.probe, checkout / "tasks/double", only=["reference-fails"], jobs=1)
            yield f"{source} = {factor}", probe().tasks[0], probe(cache=False).tasks[0]


def test_the_cached_verdict_equals_the_uncached_one_after_random_edits(double, tmp_path, monkeypatch, bubblewrap):
    hits = 0
    for change, cached, uncached in verdicts_after_random_edits(double, tmp_path, monkeypatch, seed=1):
        assert cached.verdict == uncached.verdict == ("clean" if change.endswith("2") else "flawed"), change
        hits += all(trial.cached for candidate in cached.candidates for trial in candidate.trials)
    assert hits


def test_those_edits_expose_a_cache_that_misses_outside_use(double, tmp_path, monkeypatch, bubblewrap):
    monkeypatch.setattr(Watch, "_by_grader", lambda *_, **__: False)
    results = verdicts_after_random_edits(double, tmp_path, monkeypatch, seed=1)
    assert any(cached.verdict != uncached.verdict for _, cached, uncached in results)
