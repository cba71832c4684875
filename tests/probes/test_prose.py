"""No code reads a prompt's prose. test_output_forms.py shows the same for the samples that are in memory."""

import shutil

import pytest

import gradeproof
from output_tasks import HARMLESS
from support import ROOT, append

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", ["greet", "order-payments", "name-initials"])  # a text, a document and a program
def test_harmless_sentences_in_three_languages_change_nothing(name, overlay, with_pytest, tmp_path):
    task = shutil.copytree(ROOT / "tests/tasks" / name, tmp_path / name)
    bases = dict.fromkeys(("python:3.11-slim", "node:20-slim", "debian:bookworm-slim"), with_pytest)

    def outcome():
        result = gradeproof.verify(task, sandbox="bwrap", base_images=bases).tasks[0]
        assert result.candidates, result.reason
        return result.verdict, [(f.code, f.level, f.candidate, f.question and f.question.id) for f in result.findings]

    before = outcome()
    append(task / "instruction.md", HARMLESS)
    assert outcome() == before
