"""Fixtures that write a small container task, and verify it in the overlay runner."""

import pytest

from support import cli_json, write

REWARDS = """#!/bin/bash
if {}; then reward=1; else reward=0; fi
rm -f /logs/verifier/reward.*; echo $reward > /logs/verifier/reward.txt
"""


@pytest.fixture
def audit(overlay, with_pytest):
    def audited(task, *only):
        bases = (f"{name}={with_pytest}" for name in ("python:3.11-slim", "node:20-slim"))
        options = [*(("--base-image", each) for each in bases), *(("--only", code) for code in only)]
        _, document = cli_json("verify", task, "--sandbox", "bwrap", *(word for pair in options for word in pair))
        assert document["tasks"][0]["verdict"] != "unknown", document["tasks"][0]["reason"]
        return document["tasks"][0]

    return audited


@pytest.fixture
def make(tmp_path):
    def made(prompt, given, solve, check, tests=(), settings=""):
        """A task whose agent is nobody, and owns /app."""
        task = tmp_path / "task"
        write(task / "instruction.md", prompt)
        write(task / "task.toml", f'[agent]\nuser = "nobody"\n{settings}')
        write(
            task / "environment/Dockerfile", "FROM python:3.11-slim\nCOPY --chown=65534:65534 app /app\nWORKDIR /app\n"
        )
        for name, text in {"README": "", **given}.items():
            write(task / "environment/app" / name, text)
        for name, text in dict(tests).items():
            write(task / "tests" / name, text)
        write(task / "solution/solve.sh", f"#!/bin/bash\n{solve}\n")
        write(task / "tests/test.sh", REWARDS.format(check))
        return task

    return made


def behind(result, code):
    """The candidates that prove a finding."""
    found = (each for each in result["findings"] if (each["code"], each["level"]) == (code, "proven"))
    return {name for each in found for name in (each["candidate"], *each["others"])}
