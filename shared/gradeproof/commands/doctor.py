"""The `doctor` command: says what this machine lacks, and installs the missing system packages."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence

from gradeproof.model.reports import DoctorReport, Piece
from gradeproof.model.setup import Say
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.images.build import present_base
from gradeproof.sandbox.images.engine import Engine
from gradeproof.sandbox.images.names import DEBIAN
from gradeproof.sandbox.overlay import namespace
from gradeproof.sandbox.protocol import ENVIRONMENT
from gradeproof.util.errors import HarnessError


def diagnose() -> DoctorReport:
    """Report whether this machine can run sandboxes. The host's programs matter only if there is no engine."""
    problem = bwrap.unavailable()
    absent = sys.platform == "linux" and not shutil.which("bwrap")
    packages = ("bubblewrap",) if absent else ()
    bubblewrap = Piece(name="bubblewrap", ok=not problem, detail=problem or "makes sandboxes", packages=packages)
    try:
        with Engine() as engine:
            docker = Piece(name="docker", ok=True, detail=f"engine {engine.version()}")
            base = _base(engine)
        return DoctorReport(ready=base.ok, pieces=(bubblewrap, docker, base, _overlay()))
    except HarnessError as error:
        effect = ". Without one, results are unpinned and Harbor tasks cannot run" if bubblewrap.ok else ""
        docker = Piece(name="docker", ok=False, detail=f"{error}{effect}")
    if sys.platform != "linux":
        return DoctorReport(ready=False, pieces=(bubblewrap, docker))
    python = _host_program("python3", "python3")
    optional = (_host_program("node", "nodejs"), _host_program("strace", "strace"))
    return DoctorReport(ready=bubblewrap.ok and python.ok, pieces=(bubblewrap, docker, python, *optional))


def is_fixed(report: DoctorReport) -> bool:
    """Return whether no package is missing, and on Linux bubblewrap works: reward functions run in nothing else."""
    needed = (
        piece for piece in report.pieces if piece.packages or (piece.name, sys.platform) == ("bubblewrap", "linux")
    )
    return report.ready and all(piece.ok for piece in needed)


def _base(engine: Engine) -> Piece:
    if name := present_base(engine):
        return Piece(name="base image", ok=True, detail=name)
    if shutil.which("mmdebstrap") or engine.can_pull(DEBIAN):
        return Piece(name="base image", ok=True, detail="the first build will get one")
    detail = "no registry answers, and mmdebstrap is not installed to make one"
    return Piece(name="base image", ok=False, detail=detail, packages=("mmdebstrap", "debian-archive-keyring"))


def _overlay() -> Piece:
    if problem := namespace.unavailable():
        return Piece(name="overlay runner", ok=False, detail=f"{problem}. Container tasks run on Docker alone")
    users = "" if namespace.has_users() else " whose only user is root; for others, install uidmap and set /etc/subuid"
    return Piece(name="overlay runner", ok=True, detail=f"screens the candidates of container tasks{users}")


def _host_program(name: str, package: str) -> Piece:
    """Check for a system program, which a sandbox without an image must take from the host."""
    if path := bwrap.host_program(name):
        return Piece(name=name, ok=True, detail=path)
    return Piece(name=name, ok=False, detail=f"not in {ENVIRONMENT['PATH']}", packages=(package,))


def install(packages: Sequence[str], say: Say, agrees: Callable[[], bool]) -> bool:
    """Install the packages if the user agrees, as root or through sudo. Return whether they were installed."""
    command = ["apt-get", "install", "-y", "--no-install-recommends", *packages]
    manual = f"sudo apt-get update && sudo {shlex.join(command)}"
    if not shutil.which("apt-get"):
        say(f"This system has no apt. Install the equivalent of these Debian packages:\n  {manual}")
        return False
    # With no terminal, nobody can type a password.
    sudo = [] if os.geteuid() == 0 else ["sudo"] if sys.stdin.isatty() else ["sudo", "--non-interactive"]
    if sudo and not shutil.which("sudo"):
        say(f"Installing needs root. Run:\n  {manual}")
        return False
    say(f"Installing {', '.join(packages)} with {'sudo and ' if sudo else ''}apt.")
    if not agrees():
        say(f"Nothing was installed. To do it yourself:\n  {manual}")
        return False
    as_root = [*sudo, "/usr/bin/env", "DEBIAN_FRONTEND=noninteractive"]
    # One unreachable source fails the update, and the install may work all the same.
    for step in (["apt-get", "update"], command):
        done = subprocess.run([*as_root, *step, "-qq"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if done.returncode:
        say(f"Installing failed. Fix the error above, then run:\n  {manual}")
    return done.returncode == 0
