"""Fixtures that write a small container task, and verify it in the overlay runner."""

import json
from functools import partial

import pytest

from support import cli, cli_json, trials, write

REWARDS = """#!/bin/bash
if {}; then reward=1; else reward=0; fi
rm -f /logs/verifier/reward.*; echo $reward > /logs/verifier/reward.txt
"""


@pytest.fixture
def verify_small(overlay, with_pytest):
    def verified(task, only, *more):
        bases = (f"{name}={with_pytest}" for name in ("python:3.11-slim", "node:20-slim"))
        options = [*(("--base-image", base) for base in bases), *(("--only", code) for code in only)]
        words = (word for pair in options for word in pair)
        return cli_json("verify", task, "--sandbox", "bwrap", *words, *more)[1]["tasks"][0]

    return verified


@pytest.fixture
def audit(verify_small):
    """Verify a task whose verdict needs no ruling."""

    def audited(task, *only):
        result = verify_small(task, only)
        assert result["verdict"] != "unknown", result["reason"]
        return result

    return audited


class Asked:
    """An audit in which nothing is proven, and only questions keep the verdict open."""

    def __init__(self, verify, run):
        self.verify, self.run, self.result = verify, run, verify("--out", run)
        self.findings = [finding for finding in self.result["findings"] if finding["question"]]
        self.questions = {finding["candidate"]: finding["question"]["text"] for finding in self.findings}
        assert (self.result["verdict"], bool(self.findings)) == ("unknown", True), self.result["reason"]

    def ruled(self, ruling):
        """Give every question this ruling, and return the next audit, which must need no new trial."""
        answers = json.dumps({finding["question"]["id"]: ruling for finding in self.findings})
        done = cli("review", self.run, "--answers", write(self.run.parent / "answers.json", answers))
        assert done.returncode == 0, done.stderr
        result = self.verify()
        assert result["verdict"] != "unknown", result["reason"]
        assert all(trial["cached"] for trial in trials(result))
        return result


@pytest.fixture
def ask(verify_small, tmp_path):
    """Verify a task whose verdict needs a ruling. Rulings are written into the task, so pass a copy of a sample."""
    return lambda task, *only: Asked(partial(verify_small, task, only), tmp_path / "run")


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
