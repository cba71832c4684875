"""A package that adds a format and a probe through entry points, really installed."""

import os
import subprocess
import sys

import pytest

from plugin_example import write_package, write_quiz
from support import append, cli, cli_json, codes, reproduced

pytestmark = pytest.mark.quick


@pytest.fixture
def site(tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-compile", "--target"]
    subprocess.run([*install, tmp_path / "site", write_package(tmp_path / "package")], check=True, capture_output=True)
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")]).rstrip(":")
    )
    return tmp_path / "site"


def test_probe_uses_an_installed_format_and_probe(site, no_engine, tmp_path):
    write_quiz(tmp_path / "quizzes/exact")
    write_quiz(tmp_path / "quizzes/loose", "grep -q 42 reply.txt")
    status, report = cli_json("probe", tmp_path / "quizzes", cwd="/")
    exact, loose = report["tasks"]
    assert (status, exact["format"], exact["verdict"], codes(loose)) == (
        1,
        "quiz",
        "clean",
        [("junk-rewarded", "proven")],
    )
    assert {"name": "hedging", "status": "as expected", "reason": None, "tried": 1} in exact["probes"]
    assert reproduced(loose["findings"][0])["score"] == 1

    def cached():
        return cli_json("probe", tmp_path / "quizzes/exact", cwd="/")[1]["tasks"][0]["cached"]

    assert cached()
    append(site / "quiz.py", "# an edit")
    assert not cached()

    append(site / "quiz.py", "PROBE = 1")
    done = cli("probe", tmp_path / "quizzes", cwd="/")
    assert done.returncode == 2 and "the plug-in hedging cannot be loaded" in done.stderr
