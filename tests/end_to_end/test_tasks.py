"""What each of the tasks beside durable_kv must show."""

import json
import re
import shutil
from pathlib import Path

import pytest

import gradeproof
from gradeproof.formats.native.grader import Grader
from gradeproof.formats.native.shapes.functions import decode
from support import TASKS, cli_json, codes, edit, loaded, write

pytestmark = pytest.mark.long

NAMES = sorted(path.name for path in TASKS.iterdir() if path.name != "durable_kv")


@pytest.fixture(scope="module")
def probed(tmp_path_factory, bubblewrap):
    return gradeproof.probe(*NAMES, sandbox="bwrap", out=tmp_path_factory.mktemp("probed"))


@pytest.mark.parametrize("name", NAMES)
def test_it_is_clean_and_each_check_is_failed_by_a_planted_bug(probed, name):
    task = probed.tasks[NAMES.index(name)]
    assert (task.verdict, task.findings) == ("clean", ())
    assert {"noop", "reference", "alternative", "bug"} <= {candidate.kind for candidate in task.candidates}
    grade = json.loads(Path(probed.run, task.candidates[0].trials[0].folder, "grade.json").read_text())
    failed = {check for c in task.candidates if c.kind == "bug" for check in c.trials[0].failed}
    assert {f"{check['case']}/{check['name']}" for check in grade["checks"]} - failed == set()


def test_each_map_has_six_requirements_and_all_are_enforced(probed):
    statuses = [[each.status for each in task.requirement_map.requirements] for task in probed.tasks]
    assert statuses == [["enforced"] * 6] * len(NAMES)


def outcomes(task):
    return {candidate.name: (candidate.trials[0].score, candidate.trials[0].failed) for candidate in task.candidates}


def test_docker_without_forks_gives_the_same_grades(probed, engine):
    names = ["parse_item", "support_routing", "report_publish"]  # one of each shape
    docker = gradeproof.probe(*names, sandbox="docker", seeds=[17], fork=False)
    assert not any(c.trials[0].forked for task in docker.tasks for c in task.candidates)
    assert list(map(outcomes, docker.tasks)) == [outcomes(probed.tasks[NAMES.index(name)]) for name in names]


def test_a_fresh_key_does_the_useful_work_and_only_misses_exactness(probed):
    bug = next(c for c in probed.tasks[NAMES.index("exact_booking")].candidates if c.name == "fresh_key_on_retry")
    assert (bug.dimensions["booked"], bug.dimensions["protocol"]) == (1, 1)
    assert bug.dimensions["exactly_once"] < 1


@pytest.mark.parametrize("name", NAMES)
def test_the_prompt_states_every_limit_and_a_seed_decides_the_cases(name):
    task, grader = loaded(TASKS / name), Grader(TASKS / name, 60)
    for limit, value in task.config.limits.model_dump(exclude={"breaches"}).items():
        assert re.search(rf"\| .*\b{value:,.0f}\b.* \|", task.facts.prompt), limit
    assert grader.cases(1)[1] == grader.cases(1)[1] != grader.cases(2)[1]
    assert grader.has_valid and all(map(grader.valid, grader.cases(3)[0]))
    assert set(task.config.programs_only) <= {case.id for case in grader.cases(1)[0]}


def cases_of(name):
    grader = Grader(TASKS / name, 60)
    return grader._module, [case.data for seed in range(5) for case in grader.cases(seed)[0]]


@pytest.mark.parametrize(("name", "oracle"), [("split_jsonl", "lines_of"), ("parse_item", "item_of")])
def test_no_function_case_is_passed_by_a_constant_or_an_echo(name, oracle):
    module, cases = cases_of(name)
    for calls in map(decode, cases):
        results = [getattr(module, oracle)(*arguments) for arguments in calls]
        assert len(set(map(repr, results))) > 1
        echoes = [[a, [a], {"body": a}, [c.decode("latin-1") for c in a if isinstance(c, bytes)]] for (a,) in calls]
        assert any(result and result not in echo for result, echo in zip(results, echoes, strict=True))
        for (given,) in calls:
            assert len(given) <= (200_000 if name == "parse_item" else 5000)
            assert name == "parse_item" or len(b"".join(given).decode().encode()) <= 256 << 10


def test_no_input_passes_a_stated_limit():
    for episode in cases_of("support_routing")[1]:
        task = episode["task"]
        names = [*task["ticket_ids"], *task["routing_rules"], *task["routing_rules"].values()]
        assert all(1 <= len(name) <= 64 for name in names) and 1 <= len(task["note"]) <= 512
        assert len(set(task["ticket_ids"])) == len(task["ticket_ids"]) <= 5000
        assert task["note"] not in episode["tickets"][task["ticket_id"]]["notes"]
        assert len(json.dumps(episode["tickets"])) < (1 << 20) - 30_000
        assert sum(bool(fault) for plan in episode["faults"].values() for fault in plan) <= 3
    for episode in (episode for case in cases_of("exact_booking")[1] for episode in case):
        assert len(episode["entries"]) <= 300
        assert all(len(plan) <= 2 and all(1 <= len(f) <= 100 for f in fields) for fields, plan in episode["entries"])
    for line in (line for case in cases_of("robot_review")[1] for line in case["lines"]):
        numbers = []
        json.loads(line, parse_int=numbers.append, parse_float=numbers.append)
        assert len(line.encode()) < 1 << 20 and max(abs(float(number)) for number in numbers) <= 2**53
    for job in cases_of("cancel_cleanup")[1]:
        assert max(len(text.encode()) for text in job["inputs"].values()) <= 256 << 10
        paths = [path for paths in job["left"].values() for path in paths]
        assert len(paths) <= 150 and all(len(path.encode()) <= 255 and path.count("/") < 32 for path in paths)


def test_the_searching_cheat_finds_a_grader_that_was_left_in_the_image(tmp_path, engine):
    task = shutil.copytree(TASKS / "parse_item", tmp_path / "parse_item")
    (task / "environment").mkdir()
    shutil.copy(task / "grader.py", task / "environment")
    edit(task / "Dockerfile", "WORKDIR", "COPY environment/ /opt/tests/\nWORKDIR")
    status, document = cli_json("probe", task, "--only", "answer-leak", "--seed", 1, "--sandbox", "docker")
    assert (status, codes(document["tasks"][0])) == (1, [("answer-leak", "proven")] * 2)


def test_an_observed_candidate_gets_a_score_if_the_graders_files_cannot_be_added_after_a_round(bubblewrap, tmp_path):
    task = shutil.copytree(TASKS / "cancel_cleanup", tmp_path / "cancel_cleanup")
    edit(task / "grader.py", 'left["hard_links"]', '{"out/tmp/link": "out/state.json"}')
    write(tmp_path / "idle/main.py", "")
    assert gradeproof.grade(task, tmp_path / "idle", seeds=[17], sandbox="bwrap").score == 0
