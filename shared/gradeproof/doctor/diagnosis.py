"""Tries each thing that a sandbox needs."""

import shutil
import sys

from gradeproof.images.base import present_base
from gradeproof.images.engine import Engine
from gradeproof.images.names import DEBIAN
from gradeproof.model.results import DoctorReport, Piece
from gradeproof.sandbox import bwrap
from gradeproof.sandbox.protocol import ENVIRONMENT
from gradeproof.util.errors import HarnessError


def diagnose() -> DoctorReport:
    problem = bwrap.unavailable()
    absent = sys.platform == "linux" and not shutil.which("bwrap")
    embedded = Piece(
        name="bubblewrap",
        ok=not problem,
        detail=problem or "makes sandboxes",
        packages=("bubblewrap",) * absent,
    )
    try:
        with Engine() as engine:
            docker, base = Piece(name="docker", ok=True, detail=f"engine {engine.version()}"), _base(engine)
        return DoctorReport(ready=base.ok, pieces=(embedded, docker, base))
    except HarnessError as error:
        detail = f"{error}" + ". Without one, results are unpinned and Harbor tasks cannot run" * embedded.ok
        docker = Piece(name="docker", ok=False, detail=detail)
    if sys.platform != "linux":
        return DoctorReport(ready=False, pieces=(embedded, docker))
    python, node = _interpreter("python3", "python3"), _interpreter("node", "nodejs")
    return DoctorReport(
        ready=embedded.ok and python.ok, pieces=(embedded, docker, python, node, _interpreter("strace", "strace"))
    )


def _base(engine: Engine) -> Piece:
    if name := present_base(engine):
        return Piece(name="base image", ok=True, detail=name)
    if shutil.which("mmdebstrap") or engine.can_pull(DEBIAN):
        return Piece(name="base image", ok=True, detail="the first build will get one")
    return Piece(
        name="base image",
        ok=False,
        detail="no registry answers, and mmdebstrap is not installed to make one",
        packages=("mmdebstrap", "debian-archive-keyring"),
    )


def _interpreter(name: str, package: str) -> Piece:
    """Without an image, a sandbox sees only the system's own programs."""
    if path := bwrap.host_program(name):
        return Piece(name=name, ok=True, detail=path)
    return Piece(name=name, ok=False, detail=f"not in {ENVIRONMENT['PATH']}", packages=(package,))
