"""Volumes, health checks, modes and artifacts are as under Harbor, on both back ends."""

import os

import pytest

import gradeproof
from support import append, cli, cli_json, edit, proven, write

SEPARATE = """
    artifacts = {}
    [verifier]
    environment_mode = "separate"
"""


@pytest.fixture
def grade(greet, base, back_end):
    def graded(test=None):
        if test:
            write(greet / "tests/test.sh", f"#!/bin/bash\n{test}\necho $((! $?)) > /logs/verifier/reward.txt\n")
        result = gradeproof.grade(
            greet, greet / "solution", sandbox=back_end, base_images={"debian:bookworm-slim": base}
        )
        assert result.environment.sandbox == back_end
        return result

    return graded


def separate(greet, artifacts):
    write(greet / "task.toml", SEPARATE.format(artifacts))


def test_outputs_in_a_volume_are_found(greet, stand_in, back_end):
    append(greet / "environment/Dockerfile", "VOLUME /app")
    edit(greet / "tests/test.sh", '"$(cat /app/greeting.txt)" = hello', "-e /app/greeting.txt")
    _, document = cli_json("probe", greet, *stand_in, "--sandbox", back_end, "--only", "junk-rewarded")
    assert proven(document["tasks"][0]) == ["junk-rewarded"]


def test_the_images_health_check_is_awaited(grade, greet):
    append(
        greet / "environment/Dockerfile",
        """
        ENTRYPOINT ["sh", "-c", "(sleep 3.5; echo hello > /served) & exec \\"$@\\"", "-"]
        HEALTHCHECK --interval=1s --retries=9 CMD test -e /served
        """,
    )
    write(greet / "solution/solve.sh", "cp /served greeting.txt")
    assert grade().score == 1


def test_an_image_that_never_gets_healthy_has_no_score(greet, stand_in):
    append(greet / "environment/Dockerfile", 'HEALTHCHECK --interval=0.1s CMD ["false"]')
    done = cli("probe", greet, *stand_in, "--only", "reference-fails")
    assert done.returncode == 3
    assert "HEALTHCHECK never passed" in done.stdout


def test_the_tasks_files_keep_their_modes_and_times(grade, greet):
    append(greet / "environment/Dockerfile", "COPY key /key")
    for name in ("environment", "solution", "tests"):
        write(greet / name / "key", "private").chmod(0o600)
        os.utime(greet / name / "key", (10**9, 10**9))
    assert grade("""[ "$(stat -c '%a %Y' /key /solution/key /tests/key | uniq)" = '600 1000000000' ]""").score == 1


def test_an_artifact_keeps_its_mode_and_time_and_may_be_a_link_to_a_folder(grade, greet):
    separate(greet, '["/app/key", "/app/out", "/app/alias"]')
    write(
        greet / "solution/solve.sh",
        """
        mkdir real; ln -s real out; ln -s key alias; touch -d @1000000000 key real/run
        chmod 600 key; chmod 4777 real/run; ln real/run real/twin; ln -s run real/in; ln -s /etc/passwd real/away
        """,
    )
    listing = "cd /app; stat -c '%n %a %Y' key out/run out/twin; ls . out"
    expected = "key 600 1000000000 out/run 755 1000000000 out/twin 755 1000000000 .: key out out: in run twin"
    assert grade(f'[ "$(echo $({listing}))" = "{expected}" ]').score == 1


@pytest.mark.parametrize(
    ("artifacts", "delivered"),
    [
        ('["/app/out/a", "/app/out"]', "a"),
        ('[{ source = "/app/out", exclude = ["b"] }, "/app/out/b"]', "a"),
        ('["/app/out/a", { source = "/app/out", destination = "elsewhere" }]', "a b"),
    ],
)
def test_of_artifacts_that_overlap_only_the_first_is_collected(grade, greet, artifacts, delivered):
    separate(greet, artifacts)
    write(greet / "solution/solve.sh", "mkdir out; touch out/a out/b")
    assert grade(f'[ "$(echo $(ls /app/out))" = "{delivered}" ]').score == 1


def test_a_compose_working_dir_that_the_image_lacks_is_made(grade, greet):
    write(greet / "environment/docker-compose.yaml", "services:\n  main:\n    working_dir: /not/yet\n")
    assert grade("[ -e /not/yet/greeting.txt ]").score == 1


def test_cpus_are_compared_with_the_engines_count(greet, base, engine, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4096)
    append(greet / "task.toml", f"[environment]\ncpus = {engine.api.info()['NCPU'] + 1}")
    assert gradeproof.grade(greet, greet / "solution", base_images={"debian:bookworm-slim": base}).score == 1


def test_the_result_says_that_network_overrides_the_tasks_setting(greet, stand_in):
    append(greet / "task.toml", '[environment]\nnetwork_mode = "no-network"')
    done = cli("probe", greet, *stand_in, "--only", "reference-fails", "--network", "none")
    assert "task.toml gives its verifier no network, and --network none overrides that" in done.stdout
