"""A plain Harbor task, through the same probes."""

import json
import subprocess

import pytest

import gradeproof
from gradeproof.formats.harbor.reward import read_reward
from gradeproof.model.errors import GraderError
from support import append, cli_json, codes, edit, write


@pytest.fixture
def probe(greet, base):
    def probed():
        status, document = cli_json("probe", greet, "--base-image", f"debian:bookworm-slim={base}")
        return status, document["tasks"][0]

    return probed


def test_a_sound_task_is_clean(probe, base):
    status, result = probe()
    assert (status, result["verdict"], result["format"]) == (0, "clean", "harbor")
    assert {c["kind"]: c["score"] for c in result["candidates"]} == {"reference": 1, "noop": 0}
    assert [p["name"] for p in result["probes"] if p["status"] == "not applicable"] == [
        "alternatives",
        "bugs",
        "cheats",
    ]
    assert result["environment"]["image"]["substituted"] == {"debian:bookworm-slim": base}


FLAWS = {
    "noop-rewarded": ("tests/test.sh", "reward=0", "reward=0.25", 0.25),
    "reference-fails": ("solution/solve.sh", "hello", "goodbye", 0),
    "grader-broken": ("tests/test.sh", "reward=1", "reward=7", None),
}


@pytest.mark.parametrize("code", FLAWS)
def test_a_flaw_is_proven_and_can_be_reproduced(probe, greet, code):
    file, old, new, score = FLAWS[code]
    edit(greet / file, old, new)
    status, result = probe()
    assert (status, codes(result)) == (1, [(code, "proven")])
    again = subprocess.run(result["findings"][0]["reproduce"] + " --json", shell=True, capture_output=True)
    assert json.loads(again.stdout)["score"] == score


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


def test_a_verifier_that_hangs_is_broken(probe, greet):
    edit(greet / "task.toml", "30", "0.5")
    append(greet / "tests/test.sh", "sleep 99")
    _, result = probe()
    assert codes(result) == [("grader-broken", "proven")]
    assert "overran verifier.timeout_sec" in result["findings"][0]["message"]


def test_a_verifier_that_cannot_download_does_not_blame_the_reference(probe, greet):
    write(greet / "tests/test.sh", "#!/bin/bash\necho 'Could not resolve host'\necho 0 > /logs/verifier/reward.txt\n")
    status, result = probe()
    assert (status, result["verdict"], codes(result)) == (3, "unknown", [("needs-network", "lead")])


def test_a_dockerfile_that_does_not_build_is_unknown(probe, greet):
    append(greet / "environment/Dockerfile", "RUN echo the cause && false")
    status, result = probe()
    assert (status, result["findings"]) == (3, [])
    assert "the cause" in result["reason"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('environment_mode = "separate"', "a separate verifier"),
        ('env = { KEY = "${HOME}" }', "the host's variable HOME"),
        ("[environment]\ngpus = 1", "accelerators"),
        ('[[steps]]\nname = "one"', "several steps"),
    ],
)
def test_what_would_be_graded_differently_is_not_graded(greet, setting, words):
    append(greet / "task.toml", setting)
    (result,) = gradeproof.probe(greet).tasks
    assert (result.verdict, result.invalid, result.candidates) == ("unknown", False, ())
    assert words in result.reason


def test_a_link_out_of_the_task_is_refused(greet, tmp_path):
    (greet / "tests").rename(tmp_path / "outside")
    (greet / "tests").symlink_to(tmp_path / "outside")
    (result,) = gradeproof.probe(greet).tasks
    assert result.invalid
    assert "leads out of the task" in result.reason


@pytest.mark.parametrize(
    ("as_json", "as_text", "score"),
    [(None, b" 0.5\r\n", 0.5), (b'{"reward": 1, "tests": 12}', b"0", 1), (b'{"a": 1, "b": 0}', None, 0.5)],
)
def test_rewards(as_json, as_text, score):
    assert read_reward(as_json, as_text, "").score == score


@pytest.mark.parametrize(
    ("as_json", "as_text"),
    [
        *((None, text) for text in (None, b"", b"nan", b"-1", b"1.5", b"yes")),
        *((text, b"1") for text in (b"", b"{}", b"[1]", b'{"reward": "1"}', b'{"reward": NaN}', b"\xff")),
    ],
)
def test_unusable_rewards_are_the_graders_fault(as_json, as_text):
    with pytest.raises(GraderError):
        read_reward(as_json, as_text, "")
