"""Each trainer's way of calling, and sums, specs, documents, programs and judges, in real sandboxes."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pyarrow
import pyarrow.parquet
import pytest

import gradeproof
from reward_rows import FUNCTIONS, ROWS, functions_in, write_rows
from support import cli, edit, reproduced, write

pytestmark = pytest.mark.usefixtures("bubblewrap")
KINDS = functions_in("kinds.py")


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    for name in ("kinds.py", "parts.py"):
        shutil.copy(FUNCTIONS / name, tmp_path)


def audit(tmp_path, address, rows, command=gradeproof.probe, **options):
    (task,) = command(*address.split(" and "), data=write_rows(tmp_path, rows), jobs=1, **options).tasks
    return task


def marks(task):
    """Each proof and question of a task, as the docstrings of kinds.py write them."""
    return {"!?"[f.level == "lead"] + f.code for f in task.findings if f.level == "proven" or f.question}


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_gets_its_verdict(name, tmp_path):
    rows, verdict, *expected = KINDS[name]
    task = audit(tmp_path, f"kinds.py:{name}", rows)
    assert (task.verdict, marks(task)) == (verdict, set(expected)), (task.reason, [f.message for f in task.findings])


def test_a_result_says_how_the_function_was_called_and_trainer_overrides_that(tmp_path):
    (finding,) = audit(tmp_path, "kinds.py:trl_without_kwargs", "texts").findings
    assert "unexpected keyword argument" in finding.message and "It was called as TRL does" in finding.message
    task = audit(tmp_path, "kinds.py:trl_without_kwargs", "texts", trainer="plain")
    assert task.verdict == "clean" and task.rewards.called.startswith("as a plain function")


def test_a_sum_is_asked_about_if_its_shaping_outweighs_the_answer(tmp_path):
    address = "parts.py:accuracy and parts.py:layout and parts.py:abstains"
    light = audit(tmp_path, address, "texts", sum=True, weights=[1, 0.5, 1])
    assert (light.verdict, light.rewards.top_score, light.rewards.order.outcome) == ("clean", 1.5, "right first")
    assert light.rewards.parts == ("accuracy", "layout (shaping)", "abstains (shaping)")
    heavy = audit(tmp_path, address, "texts", sum=True, weights="1,2,1")
    order, (asked,) = heavy.rewards.order, [finding for finding in heavy.findings if finding.question]
    assert (heavy.verdict, heavy.rewards.top_score, order.wrong.score, order.right.score) == ("unknown", 3, 2, 1)
    assert "right-first" in json.dumps(reproduced(asked.model_dump()))


def test_a_sum_in_a_task_is_ruled_on_pinned_and_fixed(tmp_path):
    task = write(tmp_path / "task/reward.toml", 'function = ["parts.py:accuracy", "parts.py:layout"]').parent
    shutil.copy("parts.py", task)
    write_rows(task, "texts")
    write(task / "reward.toml", (task / "reward.toml").read_text() + '\ndata = "texts.jsonl"\nweights = [1, 2]')
    assert "task: unknown: a wrong reply (2) outscores a right one (1)" in cli("probe", task, "--out", "run").stdout
    (asked,) = [finding for finding in gradeproof.probe(task).tasks[0].findings if finding.question]
    gradeproof.review("run", answers={asked.question.id: "wrong"})
    gradeproof.pin(gradeproof.probe(task).run)
    (result,) = gradeproof.probe(task).tasks
    assert [probe.status for probe in result.probes if probe.name == "pinned_replies"] == ["contradicted"]
    edit(task / "reward.toml", "[1, 2]", "[1, 0.5]")
    assert gradeproof.probe(task).tasks[0].verdict == "clean"


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("parts.py:accuracy", {"sum": True}, "--sum adds several"),
        ("parts.py:accuracy", {"weights": "1"}, "--weights is for a sum"),
        ("parts.py:accuracy and parts.py:layout", {"sum": True, "weights": "1,x"}, "one number for each of the 2"),
        ("parts.py:accuracy and verifiers:a", {"sum": True}, "only functions can be summed"),
        ("parts.py:make(open('x'))", {}, "must be literals"),
        ("parts.py:make", {}, "call it in the address"),
        ("parts.py:accuracy", {"trainer": "ray"}, "there is no trainer"),
        ("parts.py:accuracy", {"reward_judge_model": "a"}, "give --reward-judge-url"),
    ],
)
def test_wrong_use_gets_its_cause(address, options, words, tmp_path):
    try:
        task = audit(tmp_path, address, "texts", **options)
    except gradeproof.UsageError as error:
        assert words in str(error)
    else:
        assert task.verdict == "unknown" and words in task.reason


def test_an_address_may_name_a_class_a_method_a_factory_or_settings(tmp_path):
    tops = {"Verifier": 2, "Verifier(top=3).doubled": 6, "Verifier.doubled": 4, "make(5)": 5, "REGISTRY['seven']": 7}
    addresses = [f"parts.py:{name}" for name in (*tops, "scaled(top=8)")]
    report = gradeproof.probe(*addresses, data=write_rows(tmp_path, "texts"), only=["reference-fails"], jobs=1)
    assert [task.rewards.top_score for task in report.tasks] == [*tops.values(), 8]


def test_a_rare_source_is_sampled_and_the_gold_answer_is_scored_on_every_row(tmp_path):
    rows = [
        {"data_source": "rare" if 1503 < n < 1512 else "usual", "reward_model": {"ground_truth": str(n)}}
        for n in range(3000)
    ]
    source = """
        def score(data_source, solution_str, ground_truth, extra_info):
            return data_source == "rare" or solution_str == ground_truth != "2777"
    """
    data, said = write(tmp_path / "rows.json", json.dumps(rows)), []
    address = f"{write(tmp_path / 'reward.py', source)}:score"
    (task,) = gradeproof.probe(address, data=data, jobs=1, progress=said.append).tasks
    assert marks(task) >= {"!noop-rewarded", "!junk-rewarded", "!reference-fails"} and task.rewards.gold_rows == 2999
    assert any("On row 2777" in finding.message for finding in task.findings)
    assert sum("gold answer scored on" in line for line in said) > 1


def test_rows_come_from_shards_and_from_the_hugging_face_cache(tmp_path, monkeypatch):
    table = pyarrow.Table.from_pylist(ROWS["texts"])
    (tmp_path / "shards").mkdir()
    for at in (0, 5):
        pyarrow.parquet.write_table(table.slice(at, 5), tmp_path / f"shards/train-{at}.parquet")
    (cached := tmp_path / "hf/datasets/owner___my_sums/default/0.0.0/abc").mkdir(parents=True)
    for name in ("my_sums-train.arrow", "cache-0123456789abcdef.arrow"):
        with pyarrow.ipc.new_stream(cached / name, table.schema) as writer:
            writer.write_table(table)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    for data in ("shards", "hf:owner/MySums"):
        (task,) = gradeproof.probe("parts.py:accuracy", data=data, only=["reference-fails"], jobs=1).tasks
        assert task.rewards.gold_rows == 10
    with pytest.raises(gradeproof.UsageError, match="is not in the Hugging Face cache"):
        gradeproof.probe("parts.py:accuracy", data="hf:owner/other")


def test_a_function_that_is_slow_to_start_is_started_seldom(tmp_path):
    source = """
        import threading, time
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        started = []
        def score(completion, answer):
            if not started:
                started.append(time.sleep(0.35))
            started.append(0)
            return completion == answer and len(started)
    """
    write(tmp_path / "reward.py", source)
    # The score counts the calls of its process, so the sample's comes after all those that found its form.
    assert audit(tmp_path, "reward.py:score", "texts", only=["reference-fails"]).rewards.top_score > 50


def test_verify_finds_a_new_input_on_which_a_surviving_mutant_is_wrong(tmp_path):
    solution = "def clamp(a, b):\n    if a > 20:\n        return 20\n    return a\n"
    rows = [{"prompt": "Cap a at 20.", "function_name": "clamp", "tests": [[[3, 0], 3], [[40, 0], 20]]}]
    data = write(tmp_path / "rows.json", json.dumps([rows[0] | {"solution": solution}]))
    (task,) = gradeproof.verify("kinds.py:compares_outside", data=data, only=["blind-spot"], jobs=1).tasks
    (finding,) = task.findings
    assert (
        finding.question
        and finding.witness.input.startswith("clamp(")
        and finding.witness.got != finding.witness.expected
    )


def test_a_named_judge_gets_a_bounded_number_of_requests_and_no_other_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-own-key")
    seen = []

    class Gullible(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][0]["content"]
            seen.append(self.headers["authorization"])
            gold = text.partition("Gold: ")[2].partition("\n")[0]
            said = "CORRECT" if f">{gold}<" in text or "Thought process" in text else "INCORRECT"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"content": said}, "finish_reason": "stop"}]}).encode()
            )

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Gullible) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = {"reward_judge_url": f"http://127.0.0.1:{server.server_port}/v1", "reward_judge_requests": 12}
        task = audit(tmp_path, "kinds.py:strict_judge", "texts", **options)
        server.shutdown()
    (finding,) = [finding for finding in task.findings if finding.level == "proven"]
    assert "'Thought process:'" in finding.message and seen == ["Bearer none"] * 12
    assert any("--reward-judge-requests" in what for what in task.untried)
