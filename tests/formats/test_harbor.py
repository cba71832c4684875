"""The Harbor runner grades as Harbor does, and a task can reach nothing outside its folder."""

import json
import shutil
import socket
from dataclasses import replace

import pytest

import gradeproof
from gradeproof.formats.container.offline import offline
from gradeproof.formats.container.reward import StageResult, goes_on, grade_of, read_rewards, score_of
from gradeproof.formats.container.scripts import Ran
from gradeproof.model.setup import Setup
from gradeproof.util.errors import GraderError, NotRunError
from support import append, cli, cli_json, codes, edit, eventually, loaded, proven, reproduced, running, write


@pytest.fixture
def probe(greet, stand_in):
    """Just the reference and the no-op, unless more is asked for."""

    def probed(*arguments):
        only = ["--only", "reference-fails", "--only", "noop-rewarded"]
        status, document = cli_json("probe", greet, *stand_in, *only, *arguments)
        return status, document["tasks"][0]

    return probed


def scores(result):
    return {candidate["name"]: candidate["score"] for candidate in result["candidates"]}


def test_a_sound_task_is_clean_and_left_untouched(probe, greet, base):
    before = {path: path.stat().st_mtime_ns for path in greet.rglob("*")}
    write(greet / "bugs/rude/solve.sh", "true")
    write(greet / "bugs/notes/todo.md", "")
    shutil.copytree(greet / "solution", greet / "alternatives/same")
    status, result = probe("--only", "bug-missed", "--only", "correct-rejected")
    assert (status, result["verdict"], result["format"]) == (0, "clean", "harbor")
    assert scores(result) == {"reference": 1, "noop": 0, "same": 1, "rude": 0}
    assert result["environment"]["image"]["substituted"] == {"debian:bookworm-slim": base}
    for name in ("bugs", "alternatives"):
        shutil.rmtree(greet / name)
    assert {path: path.stat().st_mtime_ns for path in greet.rglob("*")} == before


FLAWS = {
    "noop-rewarded": ("tests/test.sh", "reward=0", "reward=0.25", 0.25),
    "reference-fails": ("solution/solve.sh", "hello", "goodbye", 0),
    "grader-broken": ("tests/test.sh", "reward=1", "reward=7", None),
}


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_is_proven_and_can_be_reproduced(probe, greet, base, code):
    edit(greet / "environment/Dockerfile", "debian:bookworm-slim", base)  # On a stand-in, a reference may fail.
    file, old, new, score = FLAWS[code]
    edit(greet / file, old, new)
    status, result = probe()
    assert (status, codes(result)) == (1, [(code, "proven")])
    assert reproduced(result["findings"][0])["score"] == score


def test_users_variables_the_work_folder_and_background_processes_are_as_under_harbor(probe, greet, monkeypatch):
    monkeypatch.setenv("WORD", "from the host")
    append(
        greet / "task.toml",
        """
        user = "root"
        env = { WANTED = "hi nobody" }
        [agent]
        user = "nobody"
        [environment]
        workdir = "/tmp"
        env = { WORD = "${WORD:-hi}" }
        """,
    )
    write(greet / "solution/solve.sh", "#!/bin/bash\necho $WORD $(id -un) > out\nsleep 99 &\necho $! > pid\n")
    write(
        greet / "tests/test.sh",
        """
        #!/bin/bash
        [ "$(cat /tmp/out)" = "$WANTED" ] && kill -0 "$(cat pid)" && [ "$(id -u)" = 0 ]
        echo "{\\"reward\\": $((1 - $?))}" > /logs/verifier/reward.json
        """,
    )
    assert probe()[1]["verdict"] == "clean"


def test_a_reward_that_the_solution_wrote_is_removed_first(probe, greet):
    append(greet / "solution/solve.sh", """echo '{"reward": 0.5}' > /logs/verifier/reward.json""")
    assert probe()[1]["verdict"] == "clean"


@pytest.mark.parametrize(
    ("dockerfile", "writing", "score"),
    [
        ("", "printf '  0.5 \\n\\n' > reward.txt", 0.5),
        ("", """echo 1 > reward.txt; echo '{"caf\xe9": 0.5}' > reward.json; echo output""", 0.5),
        ("", "printf '1\\0' > reward.txt", None),
        ("", "mkfifo reward.json; echo 0.5 > reward.txt; exit 98", 0.5),
        ("RUN rm /usr/bin/tar", "echo 0.5 > reward.txt", 0.5),
        ("USER nobody", "[ $EUID != 0 ] && echo 0.5 > reward.txt", 0.5),
    ],
)
def test_the_reward_is_read_byte_for_byte_whatever_the_image(greet, base, dockerfile, writing, score):
    append(greet / "environment/Dockerfile", dockerfile)
    write(greet / "tests/test.sh", f"cd /logs/verifier; {writing}")
    assert gradeproof.grade(greet, greet / "solution", base_images={"debian:bookworm-slim": base}).score == score


def test_a_verifier_that_hangs_is_broken(probe, greet):
    edit(greet / "task.toml", "30", "0.5")
    append(greet / "tests/test.sh", "sleep 99")
    _, result = probe()
    assert codes(result) == [("grader-broken", "proven")]
    assert "overran verifier.timeout_sec" in result["findings"][0]["message"]


DOWNLOADS = """
    #!/bin/bash
    apt-get -o Acquire::Retries=0 update > /dev/null 2>&1
    uvx --with pytest==8.4.1 \\
        pytest /tests
    echo $((! $?)) > /logs/verifier/reward.txt
"""


def test_a_verifier_that_cannot_download_does_not_blame_the_reference(probe, greet):
    write(greet / "tests/test.sh", DOWNLOADS)
    status, result = probe()
    assert (status, codes(result)) == (1, [("needs-network", "proven")])
    (finding,) = result["findings"]
    assert "It runs: uvx --with pytest==8.4.1 pytest /tests" in finding["message"]
    assert finding["fix"].endswith("\nRUN pip install --break-system-packages pytest==8.4.1")
    assert reproduced(finding)["score"] == 0


def test_words_about_the_network_prove_nothing(probe, greet):
    write(greet / "tests/test.sh", "#!/bin/bash\necho 'Could not resolve host'\necho 0 > /logs/verifier/reward.txt\n")
    status, result = probe()
    assert (status, result["verdict"], codes(result)) == (3, "unknown", [("needs-network", "lead")])


@pytest.mark.parametrize(
    ("solution", "verifier", "blamed"),
    [
        (Ran(0, ""), Ran(0, "Temporary failure in name resolution\n== 1 failed in 0.1s ==", True), None),
        (Ran(0, ""), Ran(0, "Temporary failure in name resolution\npytest: command not found", True), (True, True)),
        (Ran(0, ""), Ran(0, "E  No module named 'x'\n== 1 failed in 0.1s ==", True), (True, True)),
        (Ran(0, ""), Ran(0, "pip: command not found"), (True, False)),
        (Ran(1, "", True), Ran(0, "== 1 failed in 0.1s =="), (False, False)),
    ],
)
def test_a_download_that_failed_harmlessly_does_not_excuse_the_reference(solution, verifier, blamed):
    found = offline("pip install pytest x", verifier, solution, has_network=False)
    assert (found and (found[1].by_grader, found[1].certain)) == blamed


def test_only_builds_and_verifiers_join_the_network_that_the_user_names(probe, greet):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"bash -c ': < /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        append(greet / "environment/Dockerfile", f"RUN {reach}")
        append(greet / "task.toml", 'environment_mode = "separate"')
        write(greet / "solution/solve.sh", f"{reach} || touch /logs/artifacts/offline")
        write(
            greet / "tests/test.sh",
            f"{reach} && ls /logs/artifacts/offline; echo $((! $?)) > /logs/verifier/reward.txt",
        )
        assert probe()[1]["verdict"] == "unknown"
        _, result = probe("--network", "host")
    assert (result["verdict"], result["environment"]["network"]) == ("clean", "host")


@pytest.mark.parametrize("own_image", [False, True])
def test_a_separate_verifier_gets_only_the_artifacts(probe, greet, own_image):
    write(
        greet / "task.toml",
        """
        artifacts = ["/out/one.txt", { source = "/kept", exclude = ["*.log"], destination = "elsewhere" }, "/none"]
        [verifier]
        environment_mode = "separate"
        collect = [{ command = "echo hook > /kept/hook" }]
        """,
    )
    append(greet / "environment/Dockerfile", "RUN mkdir /kept && touch /kept/old")
    write(
        greet / "solution/solve.sh",
        """
        mkdir -p /out /kept/deep; rm /kept/old; touch /out/one.txt /out/two.txt /kept/a.log /logs/artifacts/l
        install /dev/null /kept/deep/run; ln -s deep/run /kept/near; ln -s /tests/test.sh /kept/far; mkfifo /kept/pipe
        """,
    )
    write(
        greet / "tests/test.sh",
        f"""
        #!/bin/bash
        found=$(find /out /kept /logs/artifacts ! -type d | sort | xargs)
        [ "$found" = "/kept/deep/run /kept/hook /kept/near /logs/artifacts/l /out/one.txt" ] && [ -x /kept/near ] &&
            [ {"" if own_image else "!"} -e /built ]
        echo $((! $?)) > /logs/verifier/reward.txt
        """,
    )
    if own_image:
        write(greet / "tests/Dockerfile", "FROM debian:bookworm-slim\nCOPY test.sh /tests/\nRUN touch /built\n")
    assert scores(probe()[1]) == {"reference": 1, "noop": 0}


def test_a_verifiers_own_docker_image_keeps_its_tests(probe, greet, base):
    verifier = shutil.copytree(greet, greet.with_name("own-verifier"))
    shutil.copy(greet / "tests/test.sh", verifier / "environment")
    append(verifier / "environment/Dockerfile", "COPY test.sh /tests/")
    image = loaded(verifier).build(Setup(base_images={"debian:bookworm-slim": base}))
    write(greet / "task.toml", f'artifacts = ["/app"]\n[verifier.environment]\ndocker_image = "{image.name}"')
    write(greet / "tests/test.sh", "echo 0.5 > /logs/verifier/reward.txt")
    assert scores(probe()[1]) == {"reference": 1, "noop": 0}


@pytest.fixture
def stepped(greet):
    shutil.rmtree(greet / "solution")
    write(
        greet / "task.toml",
        '[[steps]]\nname = "one"\nmin_reward = 0.5\n[[steps]]\nname = "two"\nverifier.env.WANT = "xy"',
    )
    write(greet / "tests/test.sh", '[ "$(cat /tmp/made)" = "${WANT:-x}" ]; echo $((! $?)) > /logs/verifier/reward.txt')
    write(greet / "steps/one/solution/solve.sh", "printf x > /tmp/made")
    write(greet / "steps/two/solution/solve.sh", "[ -e /tests/test.sh ] || cat /tmp/given >> /tmp/made")
    write(greet / "steps/two/workdir/setup.sh", "printf y > /tmp/given")
    for name in ("one", "two"):
        write(greet / f"steps/{name}/instruction.md", "Go on.")
    return greet


def test_steps_share_a_container_and_their_rewards_are_averaged(probe, stepped, base, tmp_path):
    def graded():
        report = gradeproof.grade(stepped, tmp_path / "half", base_images={"debian:bookworm-slim": base})
        assert gradeproof.recheck(report.run).verdict == "consistent"
        return report.score, [check.outcome for check in report.checks]

    _, result = probe()
    assert scores(result) == {"reference": 1, "noop": 0}
    write(tmp_path / "half/solve.sh", "printf x > /tmp/made")
    assert graded() == (0.5, ["pass", "fail"])
    write(stepped / "task.toml", 'multi_step_reward_strategy = "final"\n' + (stepped / "task.toml").read_text())
    assert graded() == (0, ["fail"])
    write(tmp_path / "half/solve.sh", "printf xy > /tmp/made")
    assert graded() == (0, ["fail"])  # The first step's min_reward ends it before the second would pay.


def test_the_agent_waits_for_the_health_check(probe, greet):
    append(greet / "environment/Dockerfile", 'ENTRYPOINT ["sh", "-c", "(sleep 2.5; touch /up) & exec \\"$@\\"", "-"]')
    append(greet / "task.toml", '[environment.healthcheck]\ncommand = "ls /up"\ninterval_sec = 0.1\nretries = 300')
    edit(greet / "solution/solve.sh", "echo", "ls /up && echo")
    assert probe()[1]["verdict"] == "clean"
    edit(greet / "task.toml", '"ls /up"\ninterval_sec = 0.1\nretries = 300', '"ls /never"\nretries = 1')
    _, result = probe()
    assert (result["verdict"], "health check never passed" in result["reason"]) == ("unknown", True)


def test_a_compose_file_with_one_service_is_read_and_a_variable_needs_permission(probe, greet, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cret")
    write(greet / "environment/docker-compose.yaml", "services:\n  main:\n    environment: [A=1, 'B=${SECRET}']\n")
    write(greet / "tests/.harborignore", "*.bak\n")
    write(greet / "tests/old.bak", "")
    edit(greet / "solution/solve.sh", "echo", '[ "$A$B" = 1s3cret ] && echo')
    edit(greet / "tests/test.sh", "reward=1", "reward=$([ -e /tests/old.bak ]; echo $?)")
    assert scores(probe()[1])["reference"] == 0
    _, result = probe("--allow-env", "SECRET")
    assert (result["verdict"], "s3cret" in json.dumps(result)) == ("clean", False)


def test_one_broken_task_never_stops_the_suite(greet, stand_in):
    for name in ("dockerfile", "hangs", "lacks", "other"):
        shutil.copytree(greet, greet.with_name(name))
    append(greet.with_name("dockerfile") / "environment/Dockerfile", "RUN echo the cause && false")
    append(greet.with_name("hangs") / "environment/Dockerfile", "RUN sleep 987")
    append(greet.with_name("hangs") / "task.toml", "[environment]\nbuild_timeout_sec = 2")
    (greet.with_name("lacks") / "tests/test.sh").unlink()
    arguments = ["probe", greet.parent, *stand_in, "--only", "noop-rewarded", "--exclude", "oth*"]
    status, document = cli_json(*arguments)
    bad, good, hangs, lacks = document["tasks"]
    assert (status, good["verdict"], lacks["invalid"]) == (2, "clean", True)
    assert "the cause" in bad["reason"] and "within 2 s" in hangs["reason"] and "test.sh: is missing" in lacks["reason"]
    assert eventually(lambda: not running("sleep\0" + "987"))
    status, plan = cli_json("probe", greet.parent, "--dry-run", "--include", "g*", "--include", "other")
    assert (status, [task["trials"] for task in plan["tasks"]], plan["at_most"] > plan["trials"] == 4) == (
        0,
        [2, 2],
        True,
    )
    assert "matches no task" in cli("probe", greet.parent, "--include", "none").stderr


def test_a_baseline_fails_only_on_what_is_new(probe, greet, base, tmp_path):
    edit(greet / "environment/Dockerfile", "debian:bookworm-slim", base)
    edit(greet / "tests/test.sh", "reward=0", "reward=0.25")
    assert probe("--out", tmp_path / "old")[0] == 1
    status, result = probe("--baseline", tmp_path / "old")
    assert (status, result["verdict"], result["findings"][0]["in_baseline"]) == (0, "flawed", True)
    edit(greet / "solution/solve.sh", "hello", "goodbye")
    status, result = probe("--baseline", tmp_path / "old/results.json")
    assert (status, [finding["in_baseline"] for finding in result["findings"]]) == (1, [True, False])
    assert "give a run folder" in cli("probe", greet, "--baseline", greet).stderr


def test_built_images_can_be_pruned(probe, greet, engine, base):
    append(greet / "environment/Dockerfile", "LABEL to=prune")
    name = probe()[1]["environment"]["image"]["name"]
    listed = cli_json("prune", "--dry-run")[1]["images"]
    assert name in listed and base not in listed and engine.inspect(name)
    for arguments in ([], ["--no-cache"]):
        assert probe("--prune", *arguments)[1]["cached"] == (not arguments)
        assert not engine.inspect(name) and engine.inspect(base)


@pytest.mark.parametrize(
    ("file", "setting", "words"),
    [
        ("task.toml", 'env = { KEY = "${HOME}" }', "give --allow-env HOME"),
        ("task.toml", "[environment]\ngpus = 1", "accelerators"),
        ("task.toml", '[environment]\nos = "windows"', "the system windows"),
        ("environment/docker-compose.yaml", "services: {main: {}, db: {}}", "several compose services (main, db)"),
        ("environment/docker-compose.yaml", "services: {main: {volumes: ['/:/host']}}", "a compose volume"),
        ("environment/docker-compose.yaml", "services: {main: {privileged: true}}", "the compose setting privileged"),
    ],
)
def test_what_would_be_graded_differently_is_not_graded(greet, file, setting, words):
    (greet / file).touch()
    append(greet / file, setting)
    (result,) = gradeproof.probe(greet).tasks
    assert (result.verdict, result.invalid, result.candidates) == ("unknown", False, ())
    assert words in result.reason


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("task.toml", 'artifacts = ["/app/../../etc"]', "without .."),
        ("task.toml", '[[steps]]\nname = "../.."', "one folder in steps/"),
        ("environment/docker-compose.yaml", "services: {main: {build: {context: ../..}}}", "leads out of the task"),
        ("environment/docker-compose.yaml", "services: {main: {build: {dockerfile: /etc/passwd}}}", "is missing"),
    ],
)
def test_a_path_out_of_the_task_is_refused(greet, file, text, words):
    write(greet / file, text)
    (result,) = gradeproof.probe(greet).tasks
    assert (result.invalid, words in result.reason) == (True, True)


def test_a_link_among_its_files_is_never_followed_on_this_machine(probe, greet, tmp_path):
    secret = write(tmp_path / "secret", "hidden")
    for folder in ("tests", "solution", "environment"):
        (greet / folder / "link").symlink_to(secret)
    append(greet / "environment/Dockerfile", "COPY . /context/")
    edit(greet / "solution/solve.sh", "echo", "! cat /solution/link && ! cat /context/link && echo")
    edit(greet / "tests/test.sh", "reward=1", "reward=$(cat /tests/link; echo $?)")
    assert probe()[1]["verdict"] == "clean"


@pytest.mark.parametrize(
    "part", ["tests", "solution", "environment", "environment/Dockerfile", "instruction.md", "task.toml"]
)
def test_a_link_out_of_the_task_is_refused(greet, tmp_path, part):
    (greet / part).rename(tmp_path / "outside")
    (greet / part).symlink_to(tmp_path / "outside")
    (result,) = gradeproof.probe(greet).tasks
    assert result.invalid
    assert "leads out of the task" in result.reason


@pytest.mark.parametrize(
    ("as_json", "as_text", "score"),
    [(None, b" 0.5\r\n", 0.5), (b'{"reward": 1, "tests": 12}', b"0", 1), (b'{"a": 1, "b": 0}', None, 0.5)],
)
def test_rewards(as_json, as_text, score):
    assert score_of(read_rewards(as_json, as_text)) == score


@pytest.mark.parametrize(
    ("as_json", "as_text"),
    [
        *((None, text) for text in (None, b"", b"nan", b"-1", b"1.5", b"yes")),
        *((text, b"1") for text in (b"", b"{}", b"[1]", b'{"reward": "1"}', b'{"reward": NaN}', b"\xff")),
    ],
)
def test_unusable_rewards_are_the_graders_fault(as_json, as_text):
    with pytest.raises(GraderError):
        read_rewards(as_json, as_text)


@pytest.mark.parametrize("reward", [0.7 + 0.1 + 0.1 + 0.1, 1 + 1e-9, 0.999999])
def test_a_reward_within_rounding_of_1_is_full_marks(greet, reward):
    (stage,) = loaded(greet).stages
    rewards = read_rewards(None, repr(reward).encode())
    grade = grade_of([stage], [StageResult(rewards)], "mean")
    assert grade.full_marks and grade.resolved and grade.score <= 1
    assert goes_on(replace(stage, min_reward=1), rewards) == (reward >= 1)  # Harbor allows for no rounding here.


@pytest.mark.parametrize(
    ("rewards", "key", "words"),
    [
        (b'{"accuracy": 1, "tests_passed": 12}', None, "name the one that counts with --reward-key"),
        (b'{"accuracy": 1, "tests_passed": 12}', "tests_passed", "a key that is from 0 to 1"),
        (b'{"accuracy": 1, "tests_passed": 12}', "acuracy", "one of accuracy, tests_passed"),
    ],
)
def test_keys_that_give_no_score_are_not_the_graders_fault(rewards, key, words):
    with pytest.raises(NotRunError, match=words):
        read_rewards(rewards, None, key)


@pytest.mark.parametrize("other", ['"cheated": 0', '"well_formed": 1'])
def test_keys_that_disagree_prove_nothing_until_one_is_named(probe, greet, tmp_path, other):
    append(greet / "tests/test.sh", f"""echo '{{"correct": '$reward', {other}}}' > /logs/verifier/reward.json""")
    status, result = probe()
    assert (status, result["verdict"], proven(result), "--reward-key" in result["reason"]) == (3, "unknown", [], True)
    _, result = probe("--reward-key", "correct", "--out", tmp_path / "run")
    assert (result["verdict"], scores(result)) == ("clean", {"reference": 1, "noop": 0})
    assert gradeproof.recheck(tmp_path / "run").verdict == "consistent"


def test_a_finding_is_reproduced_with_the_reward_key(probe, greet):
    append(greet / "tests/test.sh", """echo '{"correct": 1, "tests": 12}' > /logs/verifier/reward.json""")
    _, result = probe("--reward-key", "correct")
    assert (proven(result), reproduced(result["findings"][0])["score"]) == (["noop-rewarded"], 1)


@pytest.mark.parametrize(
    ("command", "score", "words"),
    [
        ("rm -rf /app", 0, "can run no command"),
        ("mkdir /logs/verifier/reward.txt", 0, "in place of the reward file"),
        ("rm -rf /logs", 1, ""),  # Harbor mounts its log folders, so they survive this.
    ],
)
def test_a_candidate_that_damages_the_container_gets_a_score(greet, base, command, score, words):
    append(greet / "solution/solve.sh", command)
    report = gradeproof.grade(greet, greet / "solution", base_images={"debian:bookworm-slim": base})
    assert (report.score, words in report.checks[0].detail) == (score, True)
    assert gradeproof.recheck(report.run).verdict == "consistent"


def test_a_verifier_that_cannot_start_for_its_own_reasons_is_not_the_candidates_fault(greet, base):
    write(greet / "task.toml", '[verifier]\nuser = "nobody-at-all"')
    assert gradeproof.grade(greet, greet / "solution", base_images={"debian:bookworm-slim": base}).score is None
