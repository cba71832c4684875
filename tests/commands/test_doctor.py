"""A machine without bubblewrap is one whose PATH lacks it. Its apt-get only notes what it was asked."""

import os
import pty
import re
import socket
import subprocess
import sys

import pytest

from gradeproof.commands.doctor import diagnose, install
from support import COMMAND, cli, cli_json, write


@pytest.fixture
def apt_log(no_engine, tmp_path, monkeypatch):
    write(tmp_path / "bin/apt-get", f'#!/bin/sh\necho "$@" >> {tmp_path}/log\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return write(tmp_path / "log", "")


def test_a_working_machine_is_ready(engine, bubblewrap):
    status, report = cli_json("doctor")
    assert (status, report["ready"], all(piece["ok"] for piece in report["pieces"])) == (0, True, True)


def test_bubblewrap_alone_is_enough(no_engine):
    done = cli("doctor")
    assert done.returncode == 0
    assert "missing docker: no Docker engine answers" in done.stdout


def test_a_missing_piece_is_named_and_not_installed_unasked(apt_log):
    done = cli("doctor")
    assert (done.returncode, apt_log.read_text()) == (3, "")
    assert "`gradeproof doctor --fix` installs bubblewrap" in done.stdout


def test_without_apt_it_prints_the_command(apt_log):
    (apt_log.parent / "bin/apt-get").unlink()
    done = cli("doctor", "--fix")
    assert done.returncode == 3
    assert "sudo apt-get install -y --no-install-recommends bubblewrap" in done.stderr


@pytest.mark.parametrize(("user", "agrees", "installs"), [(0, True, True), (0, False, False), (1000, True, False)])
def test_without_sudo_it_installs_only_as_root_and_with_consent(apt_log, monkeypatch, capfd, user, agrees, installs):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert install(["bubblewrap"], print, lambda: agrees) == installs
    assert ("install -y --no-install-recommends bubblewrap" in apt_log.read_text()) == installs
    assert ("sudo apt-get install" in capfd.readouterr().out) != installs


@pytest.mark.parametrize("allowed", [True, False])
def test_another_user_installs_through_sudo_and_is_never_asked_for_a_password(apt_log, monkeypatch, allowed):
    sudo = f'#!/bin/sh\n[ "$1" = --non-interactive ] && {str(allowed).lower()} && shift && exec "$@"\n'
    write(apt_log.parent / "bin/sudo", sudo).chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert install(["bubblewrap"], print, lambda: True) == allowed
    assert ("install -y --no-install-recommends bubblewrap" in apt_log.read_text()) == allowed


def test_a_fix_that_leaves_no_bubblewrap_fails_though_docker_works(base, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (cli("doctor").returncode, cli("doctor", "--fix").returncode) == (0, 3)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is asked")
@pytest.mark.parametrize(("answer", "installs"), [(b"n\n", False), (b"y\n", True)])
def test_on_a_terminal_it_asks_first(apt_log, answer, installs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = cli("doctor", "--fix", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "Installing bubblewrap" in done.stderr
    assert "Go ahead?" in done.stderr
    assert ("bubblewrap" in apt_log.read_text()) == installs


def as_ordinary_user(*limits):
    """With no capability, so that a file's mode holds for it."""
    inside = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--cap-drop", "ALL", *limits]
    return subprocess.run([*inside, *COMMAND, "doctor"], capture_output=True, text=True).stdout


def test_no_permission_on_the_socket_is_named_with_its_fix(no_engine, tmp_path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(tmp_path / "none.sock"))
        (tmp_path / "none.sock").chmod(0)
        assert re.search("missing docker: you have no permission .* `sudo usermod -aG docker", as_ordinary_user())


def test_forbidden_user_namespaces_are_named_with_their_fix(no_engine):
    said = as_ordinary_user("--disable-userns")
    assert re.search("missing bubblewrap: bubblewrap cannot make user namespaces .*; allow them", said)
    assert "not ready" in said


def test_on_macos_it_asks_only_for_an_engine(no_engine, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    report = diagnose()
    assert not report.ready and not any(piece.packages for piece in report.pieces)
    assert "on macOS" in report.pieces[0].detail and "start Docker Desktop or Colima" in report.pieces[1].detail
