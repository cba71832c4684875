"""The flags that gradeproof.toml stands for, and the pruning of run folders."""

import os
import shutil
import time
from pathlib import Path

import pytest

from gradeproof.audit.runs.folder import new_run
from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.settings import Configured
from gradeproof.commands.prune import prune
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import UsageError
from support import ROOT, cli, cli_json, edit, write

pytestmark = pytest.mark.quick


def options_for(task, **flags):
    return Configured(RunOptions(**flags)).for_task(TaskRef(None, task))


def test_a_flag_wins_and_then_the_nearest_file_key_by_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/samples/gradeproof-1-flags.toml", tmp_path / "gradeproof.toml")
    write(tmp_path / "a/gradeproof.toml", 'reward_key = "own"\nbase_images = { "node:20" = "near" }')
    own = options_for(tmp_path / "a")
    assert (own.reward_key, own.network, own.budget) == ("own", "host", 60)
    assert own.base_images == {"node:20": "near", "python:3.12": "mirror/python:3.12"}
    flagged = options_for(tmp_path / "a", budget=0, prefetch="bridge", base_images={"node:20": "flag"})
    assert (flagged.budget, flagged.network, flagged.base_images["node:20"]) == (0, None, "flag")


def test_tasks_from_elsewhere_cannot_give_themselves_a_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    theirs, said = write(tmp_path / "theirs/gradeproof.toml", 'network = "host"'), []
    assert options_for(tmp_path / "theirs/a", progress=said.append).network is None and "--config" in said[0]
    assert options_for(tmp_path / "theirs/a", config=theirs).network == "host"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("base_image = {}", "did you mean base_images"),
        ("budget = -1", "budget: should be greater"),
        ("budget = true", "budget: should be a valid number"),
        ('network = "a"\nprefetch = "b"', "keep one"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(double, text, words):
    write(double.parent / "gradeproof.toml", text)
    done = cli("probe", double)
    assert done.returncode == 2 and words in done.stderr and "gradeproof.toml" in done.stderr


def test_a_changed_setting_is_not_answered_from_the_cache(engine, base, greet):
    edit(greet / "tests/test.sh", 'echo "$reward" > /logs/verifier/reward.txt', "")
    with (greet / "tests/test.sh").open("a") as file:
        file.write("""echo "{\\"good\\": $reward, \\"bad\\": 1}" > /logs/verifier/reward.json\n""")
    verdicts = []
    for key in ("good", "bad"):
        write(greet.parent / "gradeproof.toml", f'reward_key = "{key}"\nbase_images."debian:bookworm-slim" = "{base}"')
        verdicts.append(cli_json("probe", greet, "--only", "noop-rewarded")[1]["tasks"][0]["verdict"])
    assert verdicts == ["clean", "flawed"]


def test_only_old_runs_of_the_state_folder_that_are_not_in_use_are_pruned(tmp_path):
    def aged(run, days):
        os.utime(run.path / "run.json", (0, time.time() - 86_400 * days))
        return run.path

    kept = []
    for out, days in ((None, 1), (tmp_path / "mine", 9), (None, 9)):
        with new_run(out) as run:
            kept.append(aged(run, days))
    old = kept.pop()
    with new_run(None) as running:
        kept.append(aged(running, 9))
        assert prune(unused_days=None, run_days=7, dry_run=True).runs == (str(old),) and old.exists()
        report = prune(unused_days=None, run_days=7, dry_run=False)
    assert (report.runs, report.images, old.exists()) == ((str(old),), (), False) and all(map(Path.exists, kept))
    with pytest.raises(UsageError, match="--runs"):
        prune(unused_days=None, run_days=-1, dry_run=True)
