"""The task set, under the real verifiers."""

import json
import os
import subprocess
import sys

from support import ROOT, lacking


def test_vf_validate_passes(tmp_path):
    if not (os.environ.get("GRADEPROOF_TEST_EVERYTHING") or (ROOT / ".venv/verifiers").exists()):
        lacking("this test needs verifiers; run `python3 ci/environment.py verifiers`")
    subprocess.run([sys.executable, ROOT / "ci/environment.py", "verifiers"], check=True)
    command = [
        ROOT / ".venv/verifiers/bin/vf-validate",
        "gradeproof-functions",
        "--runtime.type",
        "subprocess",
        "-n",
        "4",
    ]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT / "shared")}, check=True)
    checks = json.loads(next(tmp_path.rglob("summary.json")).read_text())["checks"]
    assert (checks["gold"]["valid"], checks["noop"]["valid"]) == (4, 4)
