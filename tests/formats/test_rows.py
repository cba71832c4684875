"""HumanEval-style files: one task a row."""

import ast
import gzip
import json

import pytest

import gradeproof
from gradeproof.formats.code_rows.assertions import comparisons_in
from gradeproof.formats.contents import contents_of
from gradeproof.formats.registry import find_tasks
from support import cli, cli_json, codes, proven, reproduced, write


def row(name, *assertions, **fields):
    return {
        "task_id": name,
        "prompt": 'def clamp(n, top):\n    """n, but no more than top."""\n',
        "canonical_solution": "    if n > top:\n        return top\n    return n\n",
        "entry_point": "clamp",
        "contract": "    assert type(n) is int and type(top) is int and n >= 0 and top % 2 == 0\n",
        "test": "def check(candidate):\n" + "".join(f"    assert {each}\n" for each in assertions),
        **fields,
    }


WEAK = ["candidate(1, 4) == 1", "candidate(2, 6) == 2"]
SOUND = ["type(candidate(1, 4)) is int", *WEAK, "candidate(9, 4) == 4", "candidate(4, 4) == 4", "candidate(5, 4) == 4"]


def saved(folder, *rows):
    return write(folder / "rows.jsonl", "".join(json.dumps(each) + "\n" for each in rows))


def test_a_blind_spot_is_proven_only_within_a_contract_and_against_a_test_of_values(tmp_path, sandbox):
    rows = [
        row("set/weak", *WEAK, plus_input="never read"),
        row("set/sound", *SOUND),
        row("set/no contract", *WEAK, contract=""),
        row("set/property", "candidate(1, 4) <= 4", "candidate(2, 6) in (2, 3)"),
    ]
    status, document = cli_json("verify", saved(tmp_path, *rows), "--only", "blind-spot", "--sandbox", sandbox)
    weak, *others = document["tasks"]
    assert (status, [task["name"] for task in document["tasks"]]) == (1, [each["task_id"] for each in rows])
    assert (set(proven(weak)), [task["verdict"] for task in others]) == ({"blind-spot"}, ["clean", *["unknown"] * 2])
    for finding in (each for each in weak["findings"] if each["level"] == "proven"):
        n, top = finding["witness"]["data"]
        assert n >= 0 and top % 2 == 0 and finding["witness"]["expected"] == str(min(n, top))
        assert "which the contract allows, its answer differs from the reference's" in finding["message"]
    again = reproduced(weak["findings"][0])
    assert (again["score"], again["witness"]["holds"]) == (1, True)
    for task in others[1:]:
        assert proven(task) == [] and "input      clamp(" in task["findings"][0]["question"]["text"]
    assert "does not define valid inputs, and unlike here" in others[1]["findings"][0]["message"]
    assert "checks a property and not a value" in others[2]["findings"][0]["message"]
    assert gradeproof.recheck(document["run"]).verdict == "consistent"


def test_without_a_contract_a_witness_must_keep_the_invariants_of_the_tests_and_the_examples(tmp_path):
    tests = ["candidate(1, 4) == 1", "candidate(6, 8) == 6"]
    prompt = 'def clamp(n, top):\n    """n, but no more than top.\n    clamp(7, 2) == 2\n    """\n'
    never_above = row("never above", *tests, "candidate(2, 6) == 2", contract=None)
    rows = saved(tmp_path, row("example", *tests, contract=None, prompt=prompt), never_above)
    report = gradeproof.verify(rows, only=["blind-spot"])
    example, never_above = report.tasks
    assert [7, 2] in [finding.witness.data for finding in example.findings if finding.level == "proven"]
    assert (never_above.verdict, never_above.findings[0].likelihood) == ("unknown", "medium")
    assert "in all the tests argument 1 is at most argument 2" in never_above.findings[0].message
    gradeproof.review(report.run, answers={never_above.findings[0].question.id: "wrong"})
    ruled = gradeproof.verify(rows, only=["blind-spot"]).tasks[1]
    assert (ruled.verdict, ruled.findings[0].basis) == ("flawed", "ruling")
    tests.append("candidate(8, 2) == 2")
    solution = "    return top if n - top > 2 else n\n"
    rows = saved(tmp_path, row("inferred", *tests, contract=None, canonical_solution=solution))
    (inferred,) = gradeproof.verify(rows, only=["blind-spot"]).tasks
    assert inferred.verdict == "flawed" and "Its validity is inferred" in inferred.findings[0].message
    witnesses = [finding.witness.data for finding in inferred.findings if finding.level == "proven"]
    assert all(n > 0 and top > 0 and top % 2 == 0 for n, top in witnesses)
    assert inferred.coverage.budget_seconds == 300


def test_a_test_of_only_the_prompts_examples_rewards_a_replay_of_them(tmp_path):
    prompt = (
        'def clamp(n, top):\n    """n, but no more than top.\n    clamp(1, 4) -> 1\n    clamp(2, 6) -> 2\n    """\n'
    )
    rows = saved(tmp_path, row("same", *WEAK, prompt=prompt), row("more", *SOUND, prompt=prompt))
    same, more = gradeproof.probe(rows).tasks
    assert ("replays_examples", "proven") in [(each.candidate, each.level) for each in same.findings]
    assert more.verdict == "clean" and "replays_examples" in [each.name for each in more.candidates]


def test_the_pasted_cases_fix_the_test(tmp_path):
    (task,) = gradeproof.verify(saved(tmp_path, row("weak", *WEAK)), only=["blind-spot"]).tasks
    pasted = [finding.witness.paste.removeprefix("assert ") for finding in task.findings if finding.level == "proven"]
    (fixed,) = gradeproof.verify(saved(tmp_path, row("weak", *WEAK, *pasted)), only=["blind-spot"]).tasks
    assert (task.verdict, fixed.verdict) == ("flawed", "clean")


def mbpp_row(name, function, solution, example, *assertions):
    """A row as MBPP+ has them: the prompt is a docstring, and `assertion` calls the function by its name."""
    return {
        "task_id": name,
        "prompt": f'"""\nWrite a function.\nassert {example}\n"""\n',
        "canonical_solution": f"\n{solution}\n",
        "entry_point": function,
        "contract": '\n  assert type(n) is int and 0 <= n < 50, "invalid inputs"\n',
        "atol": 0,
        "assertion": "\nimport re\n"
        + "".join(f"assert {each}\n" for each in (example, *assertions)[bool(assertions) :]),
    }


def test_rows_whose_assertions_call_the_function_by_name(tmp_path):
    rows = [
        mbpp_row("weak", "half", "def half(n):\n  return n // 2", "math.isclose(half(4), 2)"),
        mbpp_row("clash", "check", "def check(n):\n  return n and check(n - 1) + 2", "check(3) == 6"),
        mbpp_row("any order", "f", "def f(n):\n  return sorted([n, 3])", "set(f(1)) == {1, 3}", "f(1) == [1, 3]"),
        mbpp_row("wrong", "f", "def f(n):\n  return n", "f(1) == 2"),
    ]
    weak, clash, any_order, wrong = gradeproof.verify(
        saved(tmp_path, *rows), only=["blind-spot", "reference-fails"]
    ).tasks
    assert (weak.verdict, weak.findings[0].witness.paste.startswith("assert half(")) == ("flawed", True)
    assert "reference-fails" not in {finding.code for finding in clash.findings} and clash.mutants
    assert (any_order.verdict, "checks a property" in any_order.findings[0].message) == ("unknown", True)
    assert "+  return [n, 3]" in any_order.findings[0].question.text
    assert (wrong.findings[0].code, "assert f(1) == 2" in wrong.findings[0].message) == ("reference-fails", True)


def test_an_input_on_which_the_reference_overflows_is_no_witness(tmp_path):
    solution = "def f(n):\n  if n > 9:\n    return 1e308 * n\n  return 1"
    (task,) = gradeproof.verify(saved(tmp_path, mbpp_row("r", "f", solution, "f(9) == 1")), only=["blind-spot"]).tasks
    assert any(mutant.outcome == "survived" and "-    return 1e308" in mutant.diff for mutant in task.mutants)
    assert "inf" not in {finding.witness.expected for finding in task.findings if finding.witness}


def test_a_rows_digest_is_the_one_that_stored_runs_hold(tmp_path):
    (ref,) = find_tasks(saved(tmp_path, row("a", *WEAK, assertion="assert clamp(1, 4) == 1", atol=0)))
    assert contents_of(ref).sha256() == "cc10a2e0b68873be97079b4488aff7bd5409bfaef8043347f2f0519c5152562a"


def test_a_large_reference_with_no_budget_left_is_reported_as_incomplete(tmp_path):
    body = "".join(f"    if top is None and n < {i}:\n        n += 1\n" for i in range(150)) + "    return n\n"
    rows = saved(tmp_path, row("r", *WEAK, canonical_solution=body))
    (task,) = gradeproof.verify(rows, only=["blind-spot"], budget=0.001).tasks
    assert [mutant.outcome for mutant in task.mutants] == ["untried"] * 1001
    assert "the mutants of the rest of the reference" in task.untried


def test_the_quick_probes_apply_to_rows(tmp_path):
    rows = [
        row("sound", *SOUND),
        row("equal", *SOUND[1:]),
        row("idle", "not candidate(0, 4)"),
        row("wrong", "candidate(9, 4) == 9"),
        row("needs", *SOUND, prompt="import no_such_module\ndef clamp(n, top):\n"),
    ]
    _, document = cli_json("probe", saved(tmp_path, *rows))
    sound, equal, idle, wrong, needs = document["tasks"]
    assert (sound["findings"], proven(equal), proven(wrong)) == ([], ["junk-rewarded"], ["reference-fails"])
    assert (proven(idle), equal["findings"][0]["candidate"]) == (["noop-rewarded"], "always_equal")
    assert "assert candidate(9, 4) == 9" in wrong["findings"][0]["message"]
    assert (needs["verdict"], codes(needs), "needs the module no_such_module" in needs["reason"]) == (
        "unknown",
        [],
        True,
    )


@pytest.mark.parametrize(
    "runaway",
    [
        "while True: pass",
        "while True: kept.append(bytes(1 << 22) + b'x')",
        "while True: print('x' * 999)",
        "9 ** 9 ** 99",
    ],
)
def test_a_mutant_that_runs_away_does_not_disturb_the_others(tmp_path, runaway):
    body = f"    if top is None:\n        kept = []\n        {runaway}\n" + row("")["canonical_solution"]
    (task,) = gradeproof.verify(saved(tmp_path, row("r", *WEAK, canonical_solution=body)), only=["blind-spot"]).tasks
    outcomes = {mutant.diff.split("\n+")[-1].strip(): mutant.outcome for mutant in task.mutants}
    assert (task.verdict, outcomes["if top is not None:"] in ("timed out", "caught")) == ("flawed", True)


@pytest.mark.parametrize(
    ("name", "text", "score"),
    [
        ("whole.py", "def clamp(n, top): return min(n, top)", 1),
        ("rest.py", "    return min(n, top)\n", 1),
        ("reply.md", "Here:\n```python\ndef clamp(n, top):\n    return min(n, top)\n```", 1),
        ("leaves.py", "import sys\ndef clamp(n, top): sys.exit(0)", 0),
        ("imports.py", "import check", 0),
        ("pretends.py", "raise ModuleNotFoundError(\"No module named 'top'\")", 0),
        ("kills.py", "import os\nos.kill(os.getppid(), 9)", 0),
    ],
)
def test_one_row_grades_a_program_a_completion_or_a_reply(tmp_path, name, text, score):
    (tmp_path / name).write_text(text)
    rows = saved(tmp_path, row("set/0", *SOUND), row("set/1", "False"))
    assert gradeproof.grade(rows / "set/0", tmp_path / name).score == score


@pytest.mark.parametrize(
    "save",
    [
        gzip.compress,
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").strip(),
        lambda data: json.dumps(list(map(json.loads, data.splitlines())), indent=2).encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_tasks(tmp_path, save):
    plain = saved(tmp_path, *(row(name, *WEAK) for name in ("a/0", "../up", "/root", "caf\xe9 \u2028", ".")))
    other = tmp_path / "d\xe9j\xe0 vu.jsonl.gz"
    other.write_bytes(save(plain.read_bytes()))
    refs = find_tasks(other)
    assert [contents_of(ref).digest for ref in refs] == [contents_of(ref).digest for ref in find_tasks(plain)]
    assert [ref.name for ref in refs] == ["a/0", "../up", "/root", "caf\xe9 \u2028", "."]
    assert all(find_tasks(str(ref.path)) == [ref] and other in ref.path.parents for ref in refs)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{", "line 2: is not JSON"),
        (json.dumps({"task_id": "b"}), "line 2: prompt: is missing"),
        (json.dumps(row("a", *SOUND)), "task_id a is used twice"),
        (json.dumps(row("b", test="def test(): pass")), "define check(candidate)"),
        (json.dumps(row("b", test="def (")), "test: is not Python"),
    ],
)
def test_one_bad_row_is_named_and_the_others_are_audited(tmp_path, line, words):
    rows = write(tmp_path / "rows.jsonl", f"{json.dumps(row('a', *SOUND))}\n{line}\n")
    good, bad = gradeproof.probe(rows, only=["reference-fails"]).tasks
    assert (good.verdict, bad.invalid, words in bad.reason) == ("clean", True, True)


def test_a_file_that_is_no_set_of_rows_is_refused(tmp_path):
    cut = tmp_path / "cut.jsonl.gz"
    cut.write_bytes(gzip.compress(json.dumps(row("a", *SOUND)).encode())[:-20])
    cases = {
        cut: "get a whole copy",
        write(tmp_path / "array.json", '[\n  {"task_id": "a"},\n  {"task_id" "b"}\n]'): "line 3 column 14",
        write(tmp_path / "none.jsonl", ""): "has no rows",
        saved(tmp_path, row("a")) / "b": "has no row b",
    }
    for path, words in cases.items():
        done = cli("probe", path)
        assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("body", "of_values", "tolerance"),
    [
        ("assert c(1) == 2, f'got {sorted(c(1))}'", True, 1e-6),
        ("got = c(1); assert isinstance(got, list); assert tuple(got) == (1,)", True, 1e-6),
        ("assert abs(c(1) - 0.5) < 0.01", True, 0.02),
        ("assert round(c(1), 2) == 0.5", True, 0.01),
        ("assert c(1) is True and c(2) is False", True, 1e-6),
        ("assert c(1) == 2; assert sorted(c(2)) == [1, 2]", False, 1e-6),
        ("assert c(1) == 2 or c(1) == 3", False, 1e-6),
        ("assert c(1) != 2", False, 1e-6),
        ("assert all(map(c, [1, 2]))", False, 1e-6),
        ("root = c([1, 2]); assert abs(poly(root)) < 1e-4", False, 1e-6),
        ("c(1)", False, 1e-6),
    ],
)
def test_a_test_of_values_is_told_from_a_test_of_a_property(body, of_values, tolerance):
    found = comparisons_in(ast.parse(f"def check(c):\n    {body}"))
    assert (found.other is None, found.tolerance) == (of_values, pytest.approx(tolerance))
