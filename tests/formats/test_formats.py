"""The conformance suite: what every task format must do. A new format adds one sample to SAMPLES."""

import json
import pickle
import shutil
import sys
from importlib import import_module

import pytest

import gradeproof
from gradeproof import plugin
from gradeproof.formats import registry
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_task, find_tasks, load_task
from gradeproof.probes.cheats.tricks import attempts_for
from gradeproof.util.files import write_folder
from plugin_example import write_package, write_quiz
from support import ROOT, in_a_fork, write

pytestmark = pytest.mark.quick


def rows(folder):
    row = {"task_id": "t/0", "prompt": "def f(x):\n", "canonical_solution": "    return x + 1\n", "entry_point": "f"}
    return write(folder / "rows.jsonl", json.dumps(row | {"test": "def check(f):\n    assert f(1) == 2\n"}))


def workspace(folder):
    write(folder / "task.yaml", "task_id: hello\n")
    write(folder / "prompt.txt", "Write hello to out/hello.txt.")
    grader = "def score_workspace(root):\n    return {'score': int((root / 'out/hello.txt').is_file())}\n"
    return write(folder / "oracle_grade.py", grader).parent


def reward(folder):
    write(folder / "reward.toml", 'function = "reward.py:score"\ndata = "rows.csv"\n')
    write(folder / "rows.csv", "question,answer\nWhat is 1 + 1?,2\nWhat is 2 + 2?,4\n")
    return write(folder / "reward.py", "def score(reply, answer):\n    return reply == answer\n").parent


SAMPLES = {
    "terminal-bench": lambda folder: shutil.copytree(ROOT / "tests/tasks/shout", folder),
    "native": lambda folder: shutil.copytree(ROOT / "tests/tasks/tally", folder),
    "harbor": lambda folder: shutil.copytree(ROOT / "tests/tasks/total", folder),
    "humaneval": rows,
    "harness-bench": workspace,
    "reward": reward,
    "quiz": write_quiz,
}


@pytest.fixture(params=SAMPLES)
def name(request, tmp_path, monkeypatch):
    if request.param == "quiz":
        monkeypatch.syspath_prepend(write_package(tmp_path / "package"))
        monkeypatch.delitem(sys.modules, "quiz", raising=False)
        monkeypatch.setitem(registry.formats(), "quiz", import_module("quiz").FORMAT)
    return request.param


@pytest.fixture
def source(name, tmp_path):
    return SAMPLES[name](tmp_path / "tasks/sample")


@pytest.fixture
def options(name, request):
    if name in ("harbor", "terminal-bench"):
        return {"base_images": {"debian:bookworm-slim": request.getfixturevalue("base")}}
    request.getfixturevalue("no_engine")
    return {}


def test_every_built_in_format_has_a_sample():
    assert registry.formats().keys() == SAMPLES.keys() - {"quiz"}


def test_it_alone_claims_its_tasks_and_their_references_lead_back(name, source):
    names = {path.name for path in source.iterdir()} if source.is_dir() else set()
    assert [each.name for each in registry.formats().values() if each.claims(source, names)] == [name]
    ref = find_task(source)
    facts = load_task(ref).facts
    assert (facts.format, facts.name, facts.path) == (name, ref.name, ref.path)
    assert ref.source.exists() and find_tasks(str(ref.path)) == [ref]
    assert facts.prompt and facts.noops and json.dumps(facts.configuration)


def test_a_task_survives_pickling_and_its_digest_follows_its_contents(source, tmp_path):
    task = load_task(ref := find_task(source))
    assert pickle.loads(pickle.dumps(task)).facts == task.facts
    copy = shutil.copytree(tmp_path / "tasks", tmp_path / "copy") / source.relative_to(tmp_path / "tasks")
    assert contents_of(find_task(copy)).digest == contents_of(ref).digest
    for file in [copy] if copy.is_file() else (path for path in copy.rglob("*") if path.is_file()):
        before = contents_of(find_task(copy)).digest
        file.write_text(file.read_text().replace("== 2", "== 22") + "\n")
        assert contents_of(find_task(copy)).digest != before, file


def test_a_missing_candidate_is_wrong_use(source, tmp_path):
    with pytest.raises(gradeproof.UsageError):
        load_task(find_task(source)).read_candidate(tmp_path / "none")


def test_known_candidates_get_their_grades_also_when_read_back(source, options, tmp_path):
    before = contents_of(ref := find_task(source))
    task = load_task(ref)
    known = [(task.facts.noops[0], 0), *([(task.facts.reference, 1)] if task.facts.reference else [])]
    for candidate, score in known:
        write_folder(kept := tmp_path / candidate.name, candidate.files)
        report = gradeproof.grade(source, kept, out=tmp_path / f"run-{score}", **options)
        assert (report.score, report.resolved, report.fault) == (score, score == 1, None)
    rechecked = gradeproof.recheck(report.run)
    assert rechecked.verdict == ("consistent" if isinstance(task, plugin.Rejudgeable) else "unknown")
    assert before.is_current()  # Nothing was written to the task.


def test_each_optional_protocol_that_it_has_really_works(source, options, tmp_path):
    in_a_fork(lambda: _use_each_protocol(source, options, tmp_path))


def _use_each_protocol(source, options, tmp_path):
    task = load_task(find_task(source))
    trial = plugin.Trial((*task.facts.seeds, 0)[0], task.prepare(plugin.Setup(**options)))
    survey = plugin.Survey()
    if isinstance(task, plugin.Surveyable):
        survey = task.survey(trial, tmp_path)
        paths = [output.path for output in survey.outputs] or survey.asked_for
        script = plugin.Script(after=tuple(plugin.FileChange(path, b"junk") for path in paths))
        assert paths and task.derive("junk", "junk", script, survey).files
    if isinstance(task, plugin.HasTricks):
        tricks = task.tricks(survey)
        assert len({trick.candidate.name for trick in tricks}) == len(tricks)
        assert all(trick.candidate != trick.control and trick.fix for trick in tricks)
    attempts = list(attempts_for(task.facts, survey))
    assert len({attempt.name for attempt in attempts}) == len(attempts)
    assert all(attempt.scripts[0] not in attempt.scripts[1:] and attempt.fix for attempt in attempts)
    if isinstance(task, plugin.Mutable):
        with task.oracle(trial, [trial.seed], survey, hurried=True) as screen:
            for each in screen.sources:
                assert screen.screen(screen.mutant("same", each.path, each.text)).outcome == "survived"
                assert screen.screen(screen.mutant("empty", each.path, "")).outcome != "survived"
    assert task.run(task.facts.noops[0], trial).score == 0


@pytest.mark.parametrize("keys", ["instruction: Say hello\n", "instance_id: a\nrepo: b\n"])
def test_another_benchmarks_task_yaml_is_not_misread(tmp_path, keys):
    (task,) = gradeproof.probe(write(tmp_path / "other/task.yaml", keys).parent).tasks
    assert task.invalid and "is not a task of any installed format" in task.reason


def test_rows_are_recognized_under_any_name_and_harbor_beside_a_grader_py(tmp_path, greet):
    assert find_task(rows(tmp_path).rename(tmp_path / "rows.txt")).format == "humaneval"
    write(greet / "grader.py", "")
    assert find_task(greet).format == "harbor"
