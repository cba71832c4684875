"""Installs the tools that the benchmark compares with, each in its own environment inside `.venv`."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.measuring import ROOT


def installed(name: str, version: str, least_minor: int, program: str | None = None) -> Path:
    """Install a tool under Python 3.`least_minor` or later if it is missing, and return the path of its program."""
    home = ROOT / ".venv/peers" / f"{name}-{version}"
    if not any(home.glob(f"lib/*/site-packages/{name.replace('-', '_')}-*.dist-info")):
        subprocess.run([_python(name, least_minor), "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", f"{name}=={version}.*"], check=True)
    return home / "bin" / (program or name)


def _python(peer: str, least_minor: int) -> str:
    for path in filter(None, (shutil.which(f"python3.{minor}") for minor in range(least_minor, 20))):
        if subprocess.run([path, "--version"], capture_output=True).returncode == 0:
            return path
    sys.exit(f"{peer} needs Python 3.{least_minor} or later; put one on PATH")


def release(commit: str) -> Path:
    """Install a commit of this repository if it is missing, and return the Python of its environment."""
    home = ROOT / ".venv/peers" / f"gradeproof-{commit}"
    if not (home / "bin/gradeproof").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        # An older pip refuses a URL that has no host.
        source = f"gradeproof[documents] @ git+{ROOT.as_uri().replace('//', '//localhost', 1)}@{commit}"
        subprocess.run([home / "bin/pip", "install", "--quiet", source], check=True)
    return home / "bin/python"
