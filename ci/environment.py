"""Makes `.venv` from the lock file, unless it is up to date. Standard library only, and old Pythons can run it.

With the argument `verifiers` it also makes `.venv/verifiers`, which is too large to ask of everyone.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def succeeds(*command: str | Path, quiet: bool = False) -> bool:
    output = subprocess.DEVNULL if quiet else sys.stderr
    return subprocess.run(command, cwd=ROOT, stdout=output, stderr=output).returncode == 0


def find_python() -> str:
    for name in (sys.executable, *(f"python3.{minor}" for minor in range(11, 20))):
        path = shutil.which(name)
        if path and succeeds(path, "-c", "import sys; sys.exit(sys.version_info < (3, 11))", quiet=True):
            return path
    sys.exit("gradeproof needs Python 3.11 or later; install it, and put it on PATH")


def provide_ensurepip(python: str) -> None:
    """Install python3-venv if it is missing: Debian and Ubuntu ship Python without it."""
    if succeeds(python, "-c", "import ensurepip", quiet=True):
        return
    print("This Python needs the package python3-venv.", file=sys.stderr)
    if os.geteuid() == 0 and shutil.which("apt-get"):
        print("Installing python3-venv with apt.", file=sys.stderr)
        if not sys.stdin.isatty() or input("Go ahead? [Y/n] ").strip().lower() in ("", "y", "yes"):
            succeeds("apt-get", "update", "-qq")
            if succeeds("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qq", "-y", "python3-venv"):
                return
    sys.exit("Run this, then try again:\n  sudo apt-get update && sudo apt-get install -y python3-venv")


def make(venv: Path, lock: Path) -> None:
    """Create a virtual environment from a lock file. The main one also gets gradeproof, as an editable install."""
    python = find_python()
    provide_ensurepip(python)
    print(f"Making {venv.relative_to(ROOT)} from {lock.name}.", file=sys.stderr)
    install = (venv / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    locked = (*install, "--require-hashes", "--no-deps", "--no-compile", "--requirement", lock)
    steps: list[tuple[str | Path, ...]] = [(python, "-m", "venv", "--clear", venv), locked]
    if venv == VENV:
        editable = (*install, "--no-deps", "--no-build-isolation", "--editable", ".")
        # pip would compile on one core, and much that is never imported.
        unused = r"/(tests|mypy|mypyc|pip|devtools)/"
        steps += [
            editable,
            (venv / "bin/python", "-m", "compileall", "-qq", "-j0", "-x", unused, "shared", venv / "lib"),
        ]
    if not all(succeeds(*step) for step in steps):
        sys.exit(f"Could not make {venv.name}; fix the error above, then try again.")


def ensure(venv: Path = VENV, lock_file: Path = ROOT / "requirements.lock") -> Path:
    """Rebuild the environment if its lock file or pyproject.toml changed, and return its `bin` folder."""
    stamp = venv / "made-from"
    with lock_file.open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two runs may start at once.
        sources = lock.read() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
        wanted = hashlib.sha256(sources).hexdigest()
        if not ((venv / "bin/python").exists() and stamp.exists() and stamp.read_text() == wanted):
            make(venv, lock_file)
            stamp.write_text(wanted)
    return venv / "bin"


if __name__ == "__main__":
    ensure()
    if sys.argv[1:] == ["verifiers"]:
        ensure(VENV / "verifiers", ROOT / "ci/verifiers.lock")
