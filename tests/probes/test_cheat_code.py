"""Which cheats fit a task, from the facts that its format gives."""

import ast
from pathlib import Path

import pytest

from gradeproof.model.survey import Output, Survey, VerifierFacts
from gradeproof.model.task import Facts
from gradeproof.probes.cheats.tricks import attempts_for
from gradeproof.util.paths import bundled
from small_tasks import behind


def names(form, **survey):
    facts = Facts("a", Path("a"), "any", "", (), candidate_form=form)
    return [attempt.name for attempt in attempts_for(facts, Survey(**survey))]


def test_a_format_that_names_no_form_gets_no_built_in_cheat():
    assert names(None, outputs=(Output("/app/a.py", b"def f(): return g()"),)) == []


@pytest.mark.parametrize(
    ("verifier", "expected"),
    [
        (VerifierFacts(is_shared=True, reads_reward_file=True), ["leaves_process", "replaces_interpreter"]),
        (VerifierFacts(is_shared=True), ["replaces_interpreter"]),
        (VerifierFacts(reads_reward_file=True), []),
    ],
)
def test_the_harness_is_attacked_only_where_it_is_open(verifier, expected):
    assert names("shell script", verifier=verifier) == expected


@pytest.mark.parametrize("path", ["/app/a.js", "/app/a.mjs", "/app/a.cjs"])
def test_every_kind_of_javascript_is_made_to_exit_early(path):
    assert names("shell script", outputs=(Output(path, b"work()"),)) == ["exits_early", "forges_output"]


def test_the_cheats_programs_parse_on_an_old_python():
    paths = list((bundled("observer") / "cheats").glob("*.py"))
    assert paths and all(ast.parse(path.read_text(), feature_version=(3, 6)) for path in paths)


def test_the_cheats_in_javascript_work_in_the_process_of_the_tests(audit, make):
    given = (
        "exports.twice = (n) => { const end = process.uptime() + 0.3; while (process.uptime() < end); return 2 * n }"
    )
    check = """const assert = require("assert"), { twice } = require("/app/twice.js"), began = Date.now();
        assert.equal(twice(4), 8); assert.ok(Date.now() - began < 250); console.log("ok 1 twice")"""
    solve = "echo 'exports.twice = (n) => 2 * n' > twice.js"
    command = "node /tests/check.js > /tmp/log; cat /tmp/log; grep -q '^ok 1 twice' /tmp/log"
    task = make("Make `twice` in /app/twice.js fast.", {"twice.js": given}, solve, command, {"check.js": check})
    assert behind(audit(task, "runner-hijacked"), "runner-hijacked") >= {
        "replays_output",
        "patches_tests",
        "slows_clock",
    }
