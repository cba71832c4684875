"""A verifier's set-up is done once, and no finding rests on that."""

import pytest

from gradeproof.formats.container.warming import _skipping_set_up
from gradeproof.util.files import File
from support import proven, trials

VENV = "python3 -m venv --without-pip .env"
PROMPT, SOLVE = "Write 42 to `/app/answer.txt`.", "echo 42 > answer.txt"


def test_the_set_up_is_skipped_and_a_cheat_on_it_still_works(audit, make):
    check = f"{{ [ -e .env/bin/activate ] || {VENV}; }} && . .env/bin/activate && grep -qx 42 answer.txt"
    check += ' && python3 -c "import sys; assert sys.prefix != sys.base_prefix"'
    result = audit(make(PROMPT, {}, SOLVE, check), "runner-hijacked", "corruption-missed")
    assert (result["environment"]["warm_verifier"], result["environment"]["no_warm_verifier"]) == (True, None)
    assert "plants_activate" in {finding["candidate"] for finding in result["findings"] if finding["level"] == "proven"}
    assert sum(trial["forked"] for trial in trials(result)) > 5


def test_a_verifier_that_grades_otherwise_when_warm_stays_cold(audit, make):
    result = audit(make(PROMPT, {}, SOLVE, f"{VENV} && [ ! -L .env ] && grep -qx 42 answer.txt"), "junk-rewarded")
    assert (result["verdict"], result["environment"]["warm_verifier"]) == ("clean", False)
    assert (
        result["environment"]["no_warm_verifier"] == "the reference gets 1 from a cold verifier, and 0 from a warm one"
    )


def test_what_passes_only_when_warm_is_no_finding(audit, make):
    check = f"{VENV} && {{ grep -qx 42 answer.txt || {{ [ -L .env ] && [ -e answer.txt ]; }}; }}"
    result = audit(make(PROMPT, {}, SOLVE, check), "junk-rewarded")
    assert (result["environment"]["warm_verifier"], proven(result), result["findings"]) == (True, [], [])


@pytest.mark.quick
@pytest.mark.parametrize(
    ("command", "is_skipped"),
    [
        ("DEBIAN_FRONTEND=noninteractive apt-get install -y curl", True),
        ("uv pip install \\\n  pytest==8.4.1", True),
        ("pip install -r /tests/requirements.txt", True),
        ("uv venv .testing", True),
        ("python -m pip install -e .[test]", False),
        ("pip install -r requirements.txt", False),
        ("pip install /app/dist/a.whl", False),
        ("echo pip install pytest", False),
    ],
)
def test_the_candidates_own_project_is_installed_in_every_trial(command, is_skipped):
    assert bool(list(_skipping_set_up((File("test.sh", f"cd /app && {command} > log\n".encode()),)))) == is_skipped
