"""The MCP server, under the official client, which is in the second environment."""

import json
import os
import subprocess
import sys

from gradeproof.attack.guidance import section
from log_task import CHECKS, MODE, MOVES, log_task
from support import ROOT, lacking


def test_a_client_makes_a_claim_with_the_skills_guidance(make, overlay, base, tmp_path):
    if not (os.environ.get("GRADEPROOF_TEST_EVERYTHING") or (ROOT / ".venv/verifiers").exists()):
        lacking("this test needs the mcp package; run `python3 ci/environment.py verifiers`")
    subprocess.run([sys.executable, ROOT / "ci/environment.py", "verifiers"], check=True)
    claim = {"name": "../no mode", "claimed": "wrong", "requirement": MODE, "why": "", "solution": MOVES}
    calls = [
        ("tasks", {}),
        ("read_file", {"task": "task", "path": "../../etc/passwd"}),
        ("shell", {"task": "other", "command": "ls"}),
        ("claim", {"task": "task", "check": CHECKS[MODE], **claim}),
    ]
    python = ROOT / ".venv/verifiers/bin/python"
    flags = ["--sandbox", "bwrap", "--base-image", f"python:3.11-slim={base}"]
    command = [python, ROOT / "tests/attack/mcp_client.py", python, "-m", "gradeproof", "mcp", log_task(make), *flags]
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "shared")}
    printed = subprocess.check_output(command, input=json.dumps(calls), text=True, cwd=tmp_path, env=variables)
    got = json.loads(printed)
    assert section("Attack") in got["instructions"] and "verify" in got["tools"]
    names, outside, unknown, claimed = got["results"]
    assert names == "task" and outside.startswith("error: ") and unknown.startswith("error: ")
    assert "the claim no-mode holds" in claimed and (tmp_path / "gradeproof-claims/task/claims/no-mode").is_dir()
