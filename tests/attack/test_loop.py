"""`verify --model` and `fix`, against a scripted server."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

import gradeproof
from gradeproof.attack.exam import ITEMS, failure_of
from log_task import CHECKS, COPIES, FAIR, KEEP, LEAVES_NOTES, MODE, MOVE, MOVES, SOLVES, TEST, log_task, statuses
from scripted import says, serving
from small_tasks import REWARDS
from support import COMMAND, cli

pytestmark = pytest.mark.long

KEY = "sk-canary-0123456789"


def claims(name, requirement, solution):
    fields = {"name": name, "claimed": "wrong", "requirement": requirement, "why": "My argument."}
    return "claim", fields | {"solution": solution, "check": CHECKS[requirement]}


CALLS = {
    "requirements": [("requirements", {"quotes": "\n".join([MOVE, MODE, KEEP, "Be quick."])})],
    "submit": [("shell", {"command": "env; ls"}), ("submit", {"name": "notes", "solution": LEAVES_NOTES})],
    "claim": [claims("no-mode", MODE, MOVES), claims("copies", MOVE, COPIES), ("claim", "{"), ("rm", {})],
}


def role_of(request):
    tools = {tool["function"]["name"] for tool in request.get("tools", ())}
    return next(iter(tools & {*CALLS, "write_file"}), "judge")


def script(**instead):
    """Each role makes its calls, and then stops. `instead` has other answers, by role."""

    def answer(request):
        role, messages = role_of(request), request["messages"]
        if role in instead and len(messages) == 2:
            return instead[role]
        if known := next((item for item in ITEMS if item.text in messages[1]["content"]), None):
            return says(json.dumps({"ruling": known.answer}))
        if role == "judge":
            ruling = "right" if "notes.txt" in messages[1]["content"] else "wrong"
            return says(json.dumps({"reason": "I read it.", "ruling": ruling}))
        return says("", *CALLS[role]) if len(messages) == 2 else says("Done.")

    return answer


@pytest.fixture
def task(make, overlay, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return log_task(make)


@pytest.fixture
def options(base):
    return {"sandbox": "bwrap", "base_images": {"python:3.11-slim": base}}


@pytest.fixture
def attack(task, options, tmp_path):
    def attacked(server, **more):
        model = gradeproof.Model("m", server.url, retries=0)
        given = {"only": ["blind-spot", "correct-rejected"], "budget": 0, "out": tmp_path / "run", **options}
        return gradeproof.verify(task, model=model, **given | more).tasks[0]

    return attacked


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_an_attack_proves_both_faults_and_a_fix_is_checked(task, attack, options, tmp_path, monkeypatch):
    before, run = files_of(task), tmp_path / "run"
    with serving(script()) as server:
        result = attack(server)
        sent = {role: json.dumps([r for r in server.requests if role_of(r) == role]) for role in (*CALLS, "judge")}
        assert statuses(result) == {MOVE: "enforced", MODE: "not enforced", KEEP: "untried"}
        proven = {found.candidate: found.ruling.role for found in result.findings if found.level == "proven"}
        assert (result.verdict, proven["no-mode"], proven["solution-notes"]) == ("flawed", "model", "model")
        assert (result.attack.usage.total_tokens, result.attack.problems) == (18 * len(server.requests), ())
        assert "wc -l" in sent["claim"] and "wc -l" not in sent["submit"] and "chmod" not in sent["requirements"]
        assert "My argument" not in sent["judge"] and "no such tool" in sent["claim"]
        assert KEY not in json.dumps([request["messages"] for request in server.requests])
        assert not any(KEY.encode() in data for data in files_of(run).values())
        assert (run / result.attack.folder / "attacker.jsonl").exists()
        count = len(server.requests)
        again = attack(server)
        assert (len(server.requests), again.attack.usage.total_tokens, again.verdict) == (count, 0, "flawed")

        def fix(test):
            calls = [("write_file", {"path": path, "content": REWARDS.format(TEST)}) for path in paths]
            calls += [("replace", {"path": paths[0], "old": old, "new": test}) for old in ("absent", TEST)]
            server.script = script(write_file=says("", *calls))
            return gradeproof.fix(run, model=gradeproof.Model("m", server.url), cache=False, **options).tasks[0]

        monkeypatch.chdir(tmp_path)
        paths = ["tests/test.sh", "solution/solve.sh", "tests/../../out.sh"]
        too_hard = fix(f"{TEST} && {CHECKS[MODE]}")
        assert not too_hard.checked and "notes" in "".join(too_hard.problems)
        server.requests.clear()
        fixed = fix(FAIR)
        sent = {
            role: json.dumps([r for r in server.requests if role_of(r) == role]) for role in ("claim", "write_file")
        }
        for words in ("pinned_no_mode, which is wrong", "its check", "A usual fix", "is in the file 0 times"):
            assert words in sent["write_file"]
        assert f'enforced: \\"{MODE}' in sent["claim"] and "pinned_copies, which is wrong" in sent["claim"]
    assert fixed.checked and fixed.patch.count("+++ ") == 1 and files_of(task) == before
    subprocess.run(["git", "apply"], input=fixed.patch, text=True, check=True)
    assert FAIR in (task / "tests/test.sh").read_text() and SOLVES in (task / "solution/solve.sh").read_text()


def test_a_refusal_a_failed_request_or_the_limit_leaves_requirements_untried(attack):
    for answers, more, words in (
        ({"claim": says("I will not."), "submit": 500}, {}, ("may have refused", "500")),
        ({}, {"token_limit": 1000}, ("raise --token-limit",)),
    ):
        with serving(script(**answers)) as server:
            result = attack(server, only=["claims"], **more)
        assert all(word in "".join(result.attack.problems) for word in words)
        assert not result.claims and not any("enforced" in line and line[0] != "0" for line in result.coverage.checked)
    assert not server.requests and result.verdict != "flawed"


def test_a_judge_that_upholds_everything_proves_nothing(attack):
    with serving(script(judge=says('{"ruling": "wrong"}'))) as server:
        result = attack(server, only=["claims"])
    assert (result.verdict, statuses(result)[MODE]) == ("unknown", "in question")
    assert "it ruled a right solution wrong" in "".join(result.attack.problems)


@pytest.mark.quick
@pytest.mark.parametrize(
    "rule",
    [
        lambda item: "right",
        lambda item: "unclear",
        lambda item: "guilty",
        lambda item: item.claimed,
        lambda item: "right" if "scores it 1" in item.text else "wrong",
        lambda item: "right" if "#" in item.solution else item.answer,
    ],
)
def test_a_judge_that_does_not_read_fails_its_exam(rule):
    def answer(request):
        item = next(item for item in ITEMS if item.text in request["messages"][1]["content"])
        return says(json.dumps({"ruling": rule(item)}))

    with serving(answer) as server:
        assert failure_of(gradeproof.Model("m", server.url), [])


@pytest.mark.quick
def test_a_stop_does_not_wait_for_the_models_reply(double, no_engine):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        flags = ["--only", "claims", "--model", "m", "--base-url", f"http://127.0.0.1:{silent.getsockname()[1]}/v1"]
        with subprocess.Popen([*COMMAND, "verify", double, *flags]) as process, silent.accept()[0]:
            process.terminate()
            try:
                assert process.wait(20) == 130
            finally:
                process.kill()


@pytest.mark.quick
def test_with_no_model_nothing_connects_and_the_key_may_enter_no_sandbox(double, no_engine, monkeypatch):
    with serving([]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        for command in (["probe"], ["verify", "--budget", "0", "--base-url", server.url]):
            assert cli(*command, double, "--only", "noop-rewarded").returncode == 0
        done = cli("verify", double, "--model", "m", "--base-url", server.url, "--allow-env", "OPENAI_API_KEY")
    assert (done.returncode, server.requests) == (2, []) and "the model's key" in done.stderr
