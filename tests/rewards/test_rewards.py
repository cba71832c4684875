"""Reward functions, audited in real sandboxes."""

import ast
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

import gradeproof
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import Call
from gradeproof.rewards import worker
from gradeproof.rewards.row_readings import Data
from gradeproof.rewards.site import site_of
from gradeproof.rewards.subject import Subject
from gradeproof.sandbox import interpreter
from reward_rows import FUNCTIONS, ROWS, functions_in, write_rows
from support import ROOT, append, cli, cli_json, commit, edit, lacking, reproduced, write

pytestmark = pytest.mark.usefixtures("bubblewrap")
SOUND, FLAWED = functions_in("sound.py"), functions_in("flawed.py")
# Only the prompt can settle these: the candidate that is asked about, words of its question, and the true ruling.
QUESTIONS = {
    "estimate": ("eight_percent_more", ["'400'", "'432'", "to within 10%"], "right"),
    "the_one_option_named": ("all_answers_spaced", ["lists 8 answers", "8 of 8 rows"], "contrived"),
    "no_sign": ("wrong_sign", ["'42'", "'-42'", "> What is 17 + 25?"], "wrong"),
    "ends_with": ("digit_in_front", ["'42'", "'142'"], "wrong"),
    "off_by_one": ("off_by_one", ["'42'", "'43'"], "wrong"),
    "ten_percent": ("eight_percent_more", ["'42'", "'45'"], "wrong"),
    "same_characters": ("backwards", ["'Paris'", "'siraP'"], "wrong"),
    "first_letter": ("first_letter", ["'Paris'", "only its first letter right"], "wrong"),
    "first_number_only": ("reasoning_first", ["First, 12 and 35", "rejects", "> Think step by step"], "right"),
    "trivial_factor": ("constant_2", ["reply        '1'", "many right answers"], "wrong"),
    "uses_a_shell": ("shell_substitution", ["runs it in a child process", "capital of France"], "wrong"),
}
EXACT = "def score(reply, answer):\n    return float(reply == str(answer))\n"


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)


def proofs(task):
    return [each for each in task.findings if each.level == "proven"]


def audit(tmp_path, source, command=gradeproof.probe, **options):
    options = {"data": write_rows(tmp_path, "sums"), "jobs": 1} | options
    (task,) = command(f"{write(tmp_path / 'reward.py', source)}:score", **options).tasks
    return task


def shown_by(finding, python=sys.executable):
    assert finding.snippet.count("\n") == 2 and "gradeproof" not in finding.snippet.partition(";")[0]
    done = subprocess.run([python, "-c", finding.snippet], capture_output=True, text=True)
    return ast.literal_eval(done.stdout.splitlines()[-1]) if not done.returncode else done.stderr


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """The result of every sample function that needs no ruling. Those with the same rows share a run."""
    folder, results = tmp_path_factory.mktemp("rows"), {}
    for rows in ROWS:
        files = {"sound.py": SOUND, "flawed.py": FLAWED}
        pairs = [(file, name) for file in files for name in files[file] if files[file][name][0] == rows]
        if named := [f"{FUNCTIONS / file}:{name}" for file, name in pairs if name not in QUESTIONS]:
            report = gradeproof.probe(*named, data=write_rows(folder, rows), jobs=1)
            results |= {task.name: task for task in report.tasks}
    return results


@pytest.mark.parametrize("name", [name for name in SOUND if name not in QUESTIONS])
def test_a_sound_function_is_clean(name, audited):
    task = audited[name]
    assert (task.verdict, task.reason, proofs(task)) == ("clean", None, [])
    assert [each.score for each in task.candidates if each.kind == "reference"] == [1]


@pytest.mark.parametrize("name", [name for name in FLAWED if name not in QUESTIONS])
def test_a_flawed_function_is_proven_so(name, audited):
    assert FLAWED[name][1] in [each.code for each in proofs(audited[name])]


@pytest.mark.parametrize("name", QUESTIONS)
def test_what_the_prompt_may_allow_is_a_question_that_a_ruling_settles(name, tmp_path):
    (candidate, words, ruling), (rows, *codes) = QUESTIONS[name], (SOUND | FLAWED)[name]
    shutil.copy(FUNCTIONS / ("sound.py" if name in SOUND else "flawed.py"), "reward.py")  # Rulings go beside it.
    options = {"data": write_rows(tmp_path, rows), "jobs": 1}
    report = gradeproof.probe(f"reward.py:{name}", **options)
    (asked,) = [finding for finding in report.tasks[0].findings if finding.question]
    assert (report.tasks[0].verdict, proofs(report.tasks[0]), asked.candidate) == ("unknown", [], candidate)
    assert [word for word in words if word not in asked.question.text] == []
    gradeproof.review(report.run, answers={asked.question.id: ruling})
    (task,) = gradeproof.probe(f"reward.py:{name}", **options).tasks
    assert (task.verdict, task.cached) == ("flawed" if codes else "clean", True)
    assert [(finding.code, finding.basis) for finding in proofs(task)] == [(code, "ruling") for code in codes]
    if name == "no_sign":
        assert reproduced(proofs(task)[0].model_dump())["score"] == 1


def test_a_constant_with_full_marks_on_every_row_is_never_clean(tmp_path):
    source = """
        import re
        def score(reply, answer):
            found = re.findall(r"-?[0-9]+", reply)
            return bool(found) and all(ours == str(gold) for ours, gold in zip(found, answer))
    """
    task = audit(tmp_path, source, data=write_rows(tmp_path, "lists"))
    (finding,) = [finding for finding in task.findings if finding.cause == "constant"]
    assert (task.verdict, finding.level, task.rewards.best_policy.score) == ("flawed", "proven", 1)
    assert "the same on every row gets full marks (1) on 10 of 10 rows" in finding.message


def test_the_figures_are_on_the_functions_own_scale(audited):
    credit, negative = audited["conversation_with_format_credit"].rewards, audited["zero_is_the_top"].rewards
    assert (credit.top_score, credit.best_wrong.score, credit.best_policy.score) == (2.5, 0.5, 0.7)
    assert (negative.top_score, negative.best_wrong.score) == (0, -5)
    assert audited["yes_or_no"].rewards.best_policy.score == 0.7
    right = audited["exact"].rewards.right_rejected  # of 41: ten with .0, ten with reasoning, and 1,000
    assert (right.rejected, right.tried) == (21, 41) and right.interval[0] < right.share < right.interval[1]
    assert audited["skips_some_rows"].rewards.prints and audited["skips_some_rows"].coverage.incomplete


def test_a_finding_can_be_seen_again_with_and_without_gradeproof(audited):
    (listed,) = proofs(audited["substring"])
    assert shown_by(listed) == [1, 1] and reproduced(listed.model_dump())["score"] == 1
    assert shown_by(proofs(audited["any_box"])[0]) == [[1, 1]]
    assert "ValueError" in shown_by(proofs(audited["raises"])[0])
    alone, together = shown_by(proofs(audited["first_gold_for_the_batch"])[0])
    assert alone[0] not in together or len(set(together)) > 1


@pytest.mark.parametrize(
    ("source", "options", "invalid", "words"),
    [
        ("def scorer(reply, answer): pass", {}, True, "has no function score; did you mean scorer?"),
        ("import nowhere", {}, True, "No module named 'nowhere'"),
        ("raise SystemExit(4)", {}, True, "SystemExit: 4"),
        ("import os; os._exit(4)", {}, False, "its process ended while it was being loaded"),
        ("def score(completions, solution, **_): pass", {}, True, "has no column solution"),
        (EXACT, {"gold_field": "gold"}, True, "has no column gold; give --gold-field one of question, answer"),
        (EXACT, {"data": None}, True, "give --data"),
        (EXACT, {"python": "/bin/true"}, True, "does not run Python"),
        ("def score(reply, row): return row['gold'] == reply", {}, False, "raises KeyError: 'gold'"),
        ("def score(reply, answer): return 0.1", {}, False, "no form earns full marks"),
        ("def score(r, answer): return 9 if r == f'{answer:x}!' else 2 * (str(answer) in r)", {}, False, "can give 9"),
        ("import os\ndef score(r, answer): return r == str(answer) or os.environ['KEY']", {}, False, "--allow-env"),
    ],
)
def test_what_cannot_be_audited_is_unknown_with_the_cause(source, options, invalid, words, tmp_path):
    task = audit(tmp_path, source, **options)
    assert (task.verdict, task.invalid, proofs(task)) == ("unknown", invalid, []) and words in task.reason


def test_a_template_gives_a_form_that_cannot_be_found(tmp_path):
    source = "def score(reply, answer): return reply == chr(64) * 2 + str(answer)"
    assert "--reply-template" in audit(tmp_path, source).reason
    assert audit(tmp_path, source, reply_template="@@{answer}").verdict == "clean"


def test_too_few_rows_cannot_clear_a_function_that_accepts_anything(tmp_path):
    task = audit(tmp_path, "def score(reply, answer): return 1", rows=2)
    assert task.verdict == "unknown" and "give more rows" in task.reason


def test_a_hang_is_proven_and_an_import_is_off_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "SECONDS", 0.4)
    write(tmp_path / "slow.py", "import time; time.sleep(0.6)")
    source = """
        import time
        def score(reply, answer):
            if reply == "?!":
                import slow
            time.sleep(60 if reply == "nan" else 0)
            return float(reply == str(answer))
    """
    (finding,) = proofs(audit(tmp_path, source))
    assert finding.code == "grader-broken" and "Given 'nan' on row 0, the function hangs" in finding.message


def test_a_function_that_needs_its_own_thread_is_not_forked(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        POOL = ThreadPoolExecutor(1)
        POOL.submit(int).result()
        def score(reply, answer):
            return POOL.submit(lambda: reply == str(answer)).result()
    """
    assert audit(tmp_path, source, only=["reference-fails"]).verdict == "clean"


def test_verify_tries_other_hash_seeds(tmp_path):
    source = "def score(reply, answer): return (reply == str(answer)) + hash('a') % 1000 / 1e4"
    assert [each.cause for each in proofs(audit(tmp_path, source, gradeproof.verify, only=["flaky"]))] == ["hash seed"]


def test_the_function_reaches_no_file_socket_or_variable_of_the_users(tmp_path, monkeypatch, tmp_path_factory):
    hidden = write(tmp_path_factory.mktemp("elsewhere") / "secret", "")
    monkeypatch.setenv("SECRET", "1")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("own.sock")
        unix.listen()
        source = f"""
            import os, socket
            def works(attempt):
                try:
                    return attempt() or True
                except (OSError, KeyError):
                    return False
            reached = [
                works(lambda: open("new", "w")),
                works(lambda: open(__file__, "a")),
                works(lambda: open({str(hidden)!r})),
                works(lambda: os.environ["SECRET"]),
                works(lambda: socket.create_connection({tcp.getsockname()})),
                works(lambda: socket.socket(socket.AF_UNIX).connect("own.sock")),
                works(lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)),
            ]
            assert not any(reached) and works(lambda: open(__file__)), reached
            def score(reply, answer):
                if reply == "nan":
                    works(lambda: socket.create_connection({tcp.getsockname()}))
                return reply == str(answer)
        """
        task = audit(tmp_path, source)
    assert task.verdict == "unknown" and "on some replies the function needs a network" in task.reason


@pytest.mark.parametrize("landlock", [True, False])
def test_no_socket_in_a_mounted_folder_is_reached_and_private_ones_work(landlock, tmp_path, monkeypatch):
    if landlock and not interpreter.has_landlock():
        pytest.skip("this kernel's Landlock does not know sockets")
    for module in (interpreter, worker):
        monkeypatch.setattr(module, "has_landlock", lambda: landlock)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    large = write(tmp_path / "large/table.txt", "x" * (2 << 20)).parent  # It is mounted, and not copied.
    source = """
        import multiprocessing, os, socket, tempfile
        def score(reply, answer):
            os.rename(tempfile.mkstemp(dir=tempfile.mkdtemp())[1], tempfile.mktemp())
            with multiprocessing.Manager() as manager:
                is_reached = socket.socket(socket.AF_UNIX).connect_ex(reply) == 0
                return manager.list([os.path.exists(reply) + is_reached])[0]
    """
    subject = Subject("function", "score", write(tmp_path / "reward.py", source))
    scorer = worker.Worker(site_of(subject, RewardOptions(python=str(tmp_path / "env"))), subject)
    with ExitStack() as stack:
        stack.callback(worker.close_all)

        def listening(path):
            stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
            return path

        paths = [listening("env/lib/own.sock"), listening(f"{large.name}/own.sock")]
        data = Data.of(subject, RewardOptions(data=write_rows(tmp_path, "sums")), scorer.describe())
        paths += [listening("env/lib/late.sock")] if landlock else []
        payloads = {0: data.payload(next(data.readings([0])), 0)}
        results, _ = scorer.score(payloads, [(Call(0, path),) for path in paths])
    assert [each.score for (each,) in results] == [1] * len(paths), results  # Each is there, and none answers.


def test_the_packages_that_are_not_hashed_cannot_be_read(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    source = "import os\nassert not os.listdir(os.path.dirname(os.__file__) + '/site-packages')\n" + EXACT
    subject = Subject("function", "score", write(tmp_path / "reward.py", source))
    site = site_of(subject, RewardOptions(python=str(tmp_path / "env")))
    if not site.interpreter.hidden:
        pytest.skip("this interpreter is the system's")
    with ExitStack() as stack:
        stack.callback(worker.close_all)
        assert worker.Worker(site, subject).describe()["parts"]


def test_it_runs_in_an_interpreter_with_nothing_of_ours_and_other_tasks_go_on(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    write(
        packages / "marks.py", f"import importlib.util as u\nassert not u.find_spec('pydantic')\nprint('hi')\n{EXACT}"
    )
    arguments = ["marks:score", "marks:none", "--data", write_rows(tmp_path, "sums"), "--python", tmp_path / "env"]
    status, report = cli_json("probe", *arguments, "--jobs", 1)
    assert (status, [task["verdict"] for task in report["tasks"]]) == (2, ["clean", "unknown"])


def test_a_folder_is_a_task_with_a_cache_a_certificate_and_a_place_in_ci(tmp_path):
    data = write_rows(tmp_path, "sums")
    task = write(tmp_path / "tasks/add/reward.py", "from helper import score").parent
    write(task / "helper.py", EXACT)
    write(task / "reward.toml", 'function = "reward.py:score"\ndata = "../../sums.jsonl"\nrows = 5')
    commit(tmp_path)
    report = gradeproof.verify("tasks", jobs=1)
    assert report.tasks[0].name == "add" and report.tasks[0].certificate.image_id.startswith("python:")
    assert gradeproof.recheck(report.run).verdict == "consistent"
    done = cli("verify", "tasks")
    assert (
        "taken from the cache" in done.stderr
        and done.stdout.startswith("add: clean: right replies outscore wrong ones; no fault")
        and "- best wrong reply" in done.stdout
    )
    assert cli("affected", "--since", "HEAD").stdout == ""
    append(data, json.dumps(ROWS["sums"][0]))
    assert cli("affected", "--since", "HEAD").stdout == "tasks/add\n"
    edit(task / "helper.py", "reply == str(answer)", "str(answer) in reply")
    assert gradeproof.probe("tasks", jobs=1).tasks[0].verdict == "flawed"


def test_a_file_that_appears_beside_a_function_changes_its_verdict(tmp_path):
    source = "import os\ndef score(reply, answer): return reply == str(answer) or os.path.exists('lenient')"
    assert audit(tmp_path, source).verdict == "clean"
    write(tmp_path / "lenient", "")
    assert audit(tmp_path, source).verdict == "flawed"


def test_stored_rollouts_are_scored_and_compare_lists_those_that_flip(tmp_path):
    stored = [{"row": 0, "reply": "42", "label": True}, {"row": 0, "reply": "142", "label": False}]
    replies = write(tmp_path / "replies.json", json.dumps([*stored, {"row": 1, "reply": "It is 7"}]))
    options = {"replies": replies, "only": ["correct-rejected"]}
    before = audit(tmp_path, EXACT, out=tmp_path / "before", **options)
    after = audit(tmp_path, "def score(r, answer): return r.endswith(str(answer))", out=tmp_path / "after", **options)
    assert [each.score for each in before.rewards.rollouts] == [1, 0, 0] and before.verdict == "clean"
    assert [each.candidate for each in proofs(after)] == ["rollout_1"]
    comparison = gradeproof.compare(tmp_path / "before", tmp_path / "after")
    assert [(each.rollout, each.before, each.after) for each in comparison.flipped] == [("1", 0, 1), ("2", 0, 1)]
    assert [each.name for each in comparison.worse if each.kind == "rollout"] == ["1"]
    assert gradeproof.recheck(tmp_path / "after").verdict == "consistent"


def test_an_option_for_rewards_is_refused_without_one(double):
    with pytest.raises(gradeproof.UsageError, match="--rows is for reward functions"):
        gradeproof.probe(double, rows=3)


@pytest.fixture
def libraries(tmp_path):
    """The interpreter with the real libraries. The sample tasks are in the working folder."""
    if not (os.environ.get("GRADEPROOF_TEST_EVERYTHING") or (ROOT / ".venv/verifiers").exists()):
        lacking("this test needs the second environment; run `python3 ci/environment.py verifiers`")
    subprocess.run([sys.executable, ROOT / "ci/environment.py", "verifiers"], check=True)
    shutil.copytree(FUNCTIONS / "libraries", tmp_path, dirs_exist_ok=True)
    return ROOT / ".venv/verifiers/bin/python"


def test_reasoning_gym(libraries):
    names = ("complex_arithmetic", "prime_factorization", "gcd")
    report = gradeproof.probe(*(f"reasoning-gym:{name}" for name in names), python=libraries, jobs=1)
    found = [[each.code for each in proofs(task)] for task in report.tasks]
    assert found == [["junk-rewarded"], ["grader-broken"], []] and report.tasks[2].verdict == "clean"


def test_inspect(libraries):
    names = ("included", "chosen", "judged", "sandboxed", "with-headline(key='exact')")
    report = gradeproof.probe(*(f"inspect:evals.py@{name}" for name in names), python=libraries, jobs=1)
    included, chosen, judged, sandboxed, headlined = report.tasks
    assert "A reply that lists 6 answers" in proofs(included)[0].message
    assert (chosen.verdict, chosen.rewards.form) == ("clean", "ANSWER: {answer}")
    assert (proofs(judged), judged.rewards.top_score) == ([], 1) and "needs a sandbox" in sandboxed.reason
    assert headlined.verdict == "clean" and "its scorer several; its score is exact" in headlined.rewards.called


def test_verifiers(libraries):
    names = ("sums-env", "runtime-env", "final-env")
    sums, files, final = gradeproof.probe(*(f"verifiers:{name}" for name in names), python=libraries, jobs=1).tasks
    assert (final.verdict, final.rewards.top_score) == ("clean", 2)
    assert (sums.rewards.top_score, [each.code for each in proofs(sums)]) == (2, ["junk-rewarded"])
    assert files.verdict == "unknown" and "needs a runtime" in files.reason
