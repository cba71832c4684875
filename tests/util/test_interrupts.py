"""A signal at the worst moment."""

import signal
import subprocess
import sys

import pytest

from gradeproof.sandbox.images.names import LABEL
from gradeproof.util.signals import stoppable
from support import edit, write

pytestmark = pytest.mark.quick

# Python drops what a fork's hook raises.
IN_A_HOOK = """import os, signal
from gradeproof.cli import main
first = iter([{}])
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(next(first, signal.SIGCHLD)))
main()"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_one_whose_exception_is_lost_still_stops_the_run(no_engine, double, how):
    write(double / "alternatives/stuck/candidate.toml", 'command = ["sleep", "999"]')
    edit(double / "task.toml", "reply_seconds = 5", "reply_seconds = 500")
    command = [sys.executable, "-c", IN_A_HOOK.format(int(how)), "probe", double]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 130 and "Exception ignored" in done.stderr


@pytest.mark.parametrize("command", [["probe", "--only", "reference-fails"], ["grade", "greet/solution"]], ids=str)
def test_one_that_the_caller_ignores_is_not_ignored_in_a_trial(overlay, stand_in, greet, command):
    write(
        greet / "solution/solve.sh",
        'for s in HUP INT QUIT; do sh -c "kill -$s \\$\\$" && exit; done; echo hello > /app/greeting.txt',
    )
    ignoring = ["sh", "-c", 'trap "" HUP INT QUIT; exec "$@"', "sh", sys.executable, "-m", "gradeproof"]
    arguments = [command[0], "greet", *command[1:], "--sandbox", "bwrap", *stand_in]
    done = subprocess.run([*ignoring, *arguments], cwd=greet.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_one_that_became_another_error_still_gives_its_status():
    with pytest.raises(SystemExit, match="130"), stoppable():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            raise ValueError from None


def test_one_that_comes_before_a_containers_id_leaves_no_container(engine, base, monkeypatch):
    create, made = engine.api.create_container, []

    def interrupted(*arguments, **options):
        made.append(create(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return made[0]

    monkeypatch.setattr(engine.api, "create_container", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), engine.container(base, ["true"]):
            pytest.fail("it went on")
    finally:
        signal.signal(signal.SIGINT, before)
    assert made[0]["Id"] not in engine.labelled_containers(LABEL)
