"""Where a harness's timing, steps or settings decide a grade, gradeproof gives the harness's."""

import json
import shutil

import pytest

import gradeproof
from gradeproof.formats.base import Trial
from gradeproof.formats.container.reward import StageResult, goes_on, grade_of, read_rewards
from gradeproof.model.setup import Setup
from gradeproof.sandbox.docker_machine import DockerMachine
from gradeproof.sandbox.overlay.machine import OverlayMachine
from gradeproof.util.errors import NotRunError, UsageError
from support import ROOT, append, edit, loaded, write

SERVER = "(sleep 0.5; exec python3 -m http.server -b 127.0.0.1 {}) > /dev/null 2>&1 &"
CALL = ": < /dev/tcp/127.0.0.1/{}"
STEPS = '[[steps]]\nname = "one"\n{}\n[[steps]]\nname = "two"'


@pytest.fixture
def images(base):
    return {"debian:bookworm-slim": base}


@pytest.fixture
def shout(tmp_path):
    return shutil.copytree(ROOT / "tests/tasks/shout", tmp_path / "tasks/shout")


def checks_that(task, condition):
    write(task / "tests/test.sh", f"{condition}; echo $((! $?)) > /logs/verifier/reward.txt")


def entry_point(task, script):
    append(task / "environment/Dockerfile", f"ENTRYPOINT {json.dumps(['sh', '-c', script, '-'])}")


def in_two_steps(task, second, settings=""):
    write(task / "task.toml", f"{settings}\n{STEPS.format('')}")
    write(task / "solution/steps/two/solve.sh", second)
    for name in ("one", "two"):
        write(task / f"steps/{name}/instruction.md", "Go on.")


def test_servers_that_the_entry_point_and_the_solution_start_have_time_to_listen(greet, images, back_end):
    entry_point(greet, f'{SERVER.format(8000)} exec "$@"')
    write(greet / "solution/solve.sh", f"{CALL.format(8000)} || exit\n{SERVER.format(8001)}")
    checks_that(greet, CALL.format(8001))
    assert gradeproof.grade(greet, greet / "solution", base_images=images, sandbox=back_end).score == 1


@pytest.mark.parametrize("script", ['"$@" & wait', 'exec "$@" < /dev/null'])
def test_an_entry_point_need_not_pass_on_its_input(greet, images, script):
    entry_point(greet, script)
    assert gradeproof.grade(greet, greet / "solution", base_images=images, sandbox="docker").score == 1


def test_a_trial_that_leaves_no_process_never_pauses_for_long(greet, images, back_end, monkeypatch):
    slept = []
    for machine in (DockerMachine, OverlayMachine):
        monkeypatch.setattr(machine, "sleep", lambda _, seconds: slept.append(seconds))
    entry_point(greet, '"$@" & wait')
    task = loaded(greet)
    environment = task.prepare(Setup(base_images=images, sandbox=back_end))
    assert environment.sandbox == back_end
    assert task.run(task.facts.reference, Trial(1, environment)).score == 1
    assert sum(slept) < 1  # It may catch the idle command while that takes a sample.


@pytest.mark.parametrize("second", ["rm -rf /app", "rm greeting.txt"])
def test_a_step_without_a_reward_is_left_out_of_the_mean(greet, images, second):
    in_two_steps(greet, second)
    write(greet / "tests/test.sh", "ls /app/greeting.txt && echo 1 > /logs/verifier/reward.txt")
    report = gradeproof.grade(greet, greet / "solution", base_images=images)
    assert (report.score, [check.outcome for check in report.checks]) == (1, ["pass", "fail"])
    assert gradeproof.recheck(report.run).verdict == "consistent"


def test_a_bug_that_wrecks_the_last_step_is_not_taken_for_caught(greet, images):
    in_two_steps(greet, "true")
    shutil.copytree(greet / "solution", greet / "bugs/wrecks")
    write(greet / "bugs/wrecks/steps/two/solve.sh", "rm -rf /app")
    (result,) = gradeproof.probe(greet, only=["bug-missed"], base_images=images).tasks
    assert [(finding.code, finding.level) for finding in result.findings] == [("bug-missed", "proven")]


def test_the_final_reward_is_never_that_of_an_earlier_step(greet, images):
    in_two_steps(greet, "true", 'multi_step_reward_strategy = "final"')
    write(greet / "steps/two/workdir/setup.sh", "false")
    (result,) = gradeproof.probe(greet, only=["reference-fails"], base_images=images).tasks
    assert (result.verdict, result.candidates[0].score) == ("unknown", None)
    assert "setup.sh of the step two failed" in result.reason


@pytest.mark.parametrize("reward", [0, 1])
def test_min_reward_looks_at_the_key_reward_whichever_key_is_the_score(greet, reward):
    in_two_steps(greet, "true")
    write(greet / "task.toml", STEPS.format("min_reward = 0.5"))
    stages = loaded(greet).stages
    rewards = read_rewards(json.dumps({"reward": reward, "accuracy": 1 - reward}).encode(), None, "accuracy")
    assert goes_on(stages[0], rewards) == bool(reward)
    assert grade_of(stages, [StageResult(rewards)], "mean").score == 1 - reward


def rollout(job, name, reward, files, *, exclude=()):
    trial = job / name
    write(trial / "config.json", json.dumps({"task": {"path": "greet"}, "trial_name": name}))
    write(trial / "result.json", json.dumps({"verifier_result": {"rewards": {"reward": reward}}}))
    entries = [
        {"source": "/app", "destination": "artifacts/app", "status": "ok", "exclude": exclude},
        {"source": "/gone.txt", "destination": "artifacts/gone.txt", "status": "failed"},
    ]
    write(trial / "artifacts/manifest.json", json.dumps(entries))
    for path in files:
        write(trial / "artifacts/app" / path, "").chmod(0o600)


def test_a_rollouts_deletions_and_modes_are_replayed_and_another_reward_than_harbors_is_shown(greet, images, tmp_path):
    append(greet / "environment/Dockerfile", "RUN mkdir lib && touch old lib/kept /gone.txt")
    write(greet / "solution/solve.sh", "rm old /gone.txt; touch key; chmod 600 key")
    checks_that(greet, '[ ! -e old -a ! -e /gone.txt -a -e lib/kept -a "$(stat -c %a key)" = 600 ]')
    rollout(tmp_path / "job", "deletes", 1, ["key"], exclude=["lib"])
    rollout(tmp_path / "job", "differs", 1, ["key", "old"], exclude=["lib"])
    (result,) = gradeproof.verify(greet, candidates=tmp_path / "job", only=["blind-spot"], base_images=images).tasks
    assert [(one.score, one.outcome) for one in result.outside] == [(1, "not searched"), (0, "no score")]
    assert "differs: its result.json has the reward 1, and its artifacts get 0" in " ".join(result.untried)


def test_settings_that_mean_no_limit_and_the_whole_folder_as_an_artifact_run(greet, images, back_end):
    limits = "[agent]\ntimeout_sec = inf\n[verifier]\ntimeout_sec = inf\n"
    limits += "[environment]\ncpus = 0\nmemory_mb = 0\nbuild_timeout_sec = inf"
    write(greet / "task.toml", f'artifacts = ["."]\n{limits}')
    assert gradeproof.grade(greet, greet / "solution", base_images=images, sandbox=back_end).score == 1


REFUSED = {
    'environment.memory = "2GB"': "write it like '2G'",
    'environment.storage = "10GiB"': "give storage_mb",
    'environment = { memory = "2G", memory_mb = 1024 }': "disagree",
    "environment.cpus = inf": "finite",
    'environment.network_mode = "none"': "no-network",
    'agent.allowed_hosts = ["example.com"]': "allowlist",
    'steps = [{ name = "a" }, { name = "A" }]': "two steps are named",
    'steps = [{ name = "a:b" }]': "valid on Windows",
    'artifacts = [{ source = "/a", destination = "/b" }]': "relative path",
    'verifier = { environment_mode = "shared", environment = {} }': "remove one of the two",
    'task.name = "no-organisation"': "task.name",
}


@pytest.mark.parametrize("setting", REFUSED)
def test_a_setting_that_harbor_refuses_is_refused(greet, setting):
    write(greet / "task.toml", setting)
    with pytest.raises(UsageError, match=REFUSED[setting]):
        loaded(greet)


def test_a_reference_that_fails_on_a_stand_in_proves_nothing(greet, images):
    write(greet / "solution/solve.sh", "echo 'RuntimeError: Bad magic number in .pyc file'; exit 1")
    (result,) = gradeproof.probe(greet, only=["reference-fails"], base_images=images).tasks
    assert (result.verdict, [finding.level for finding in result.findings]) == ("unknown", ["lead"])
    assert "stand-in" in result.findings[0].message


def test_terminal_bench_has_its_own_folders_and_a_longer_pause(shout, images):
    append(shout / "Dockerfile", "RUN chmod 777 .\nUSER nobody")
    mount = "${T_BENCH_TASK_AGENT_LOGS_PATH}:${T_BENCH_CONTAINER_AGENT_LOGS_PATH}"
    edit(shout / "docker-compose.yaml", "volumes:", f"volumes:\n      - {mount}")
    later = "(sleep 2; tr a-z A-Z < words.txt > loud.txt) &"
    write(shout / "solution.sh", f'[ "$0" = /oracle/solution.sh -a -d /agent-logs ] || exit\n{later}')
    assert gradeproof.grade(shout, shout, base_images=images).score == 1


def test_terminal_bench_refuses_an_image_without_its_terminal(shout, base):
    edit(shout / "Dockerfile", "debian:bookworm-slim", base)
    append(shout / "Dockerfile", "RUN ln -sf /bin/true /usr/bin/tmux")
    with pytest.raises(NotRunError, match="no asciinema"):
        loaded(shout).prepare(Setup())
    append(shout / "task.yaml", "disable_asciinema: true")
    assert loaded(shout).prepare(Setup()).image
    append(shout / "Dockerfile", "RUN rm /usr/bin/tmux")
    with pytest.raises(NotRunError, match="no tmux"):
        loaded(shout).prepare(Setup())


def test_terminal_bench_fails_a_solution_whose_tests_run_out_of_time(shout, images):
    edit(shout / "task.yaml", "max_test_timeout_sec: 60.0", "max_test_timeout_sec: 0.5")
    write(shout / "solution.sh", "mkfifo loud.txt")
    write(shout / "run-tests.sh", "cat loud.txt")
    report = gradeproof.grade(shout, shout, base_images=images)
    assert (report.score, "overran max_test_timeout_sec" in report.checks[0].detail) == (0, True)


def test_in_the_same_shell_the_parser_reads_the_solutions_output_too(shout, images):
    append(shout / "task.yaml", "run_tests_in_same_shell: true")
    append(shout / "solution.sh", "echo '= short test summary info ='; echo FAILED mine.py::own")
    assert gradeproof.grade(shout, shout, base_images=images).score == 0


def test_a_failure_for_want_of_a_terminal_is_in_doubt(shout, images):
    write(shout / "solution.sh", "stty -echo")
    task = loaded(shout)
    trial = Trial(1, task.prepare(Setup(base_images=images)))
    assert "wanted a terminal" in task.run(task.read_candidate(shout), trial).doubt
