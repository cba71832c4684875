"""The advice for an answer that the agent can read fits the reason why it is there."""

from dataclasses import dataclass, replace

import pytest

from gradeproof.plugin import Found
from in_memory import MemoryTask, upheld

pytestmark = pytest.mark.quick

SECRET = b"secret[lost_and_found_in_the_history]\n"


@dataclass
class SecretInHistory(MemoryTask):
    def survey(self, trial, scratch):
        old_version = Found("notes.txt", SECRET, "/app/repo/.git", "a" * 40)
        return replace(super().survey(trial, scratch), readable=(old_version,))


def task(prompt):
    return SecretInHistory(prompt, {"secret.txt": SECRET}, lambda files: files["secret.txt"] == SECRET)


def test_where_finding_the_file_may_be_the_task_the_advice_is_to_check_the_rest():
    recovery = task("Recover the secret from git into /app/secret.txt, and then remove it from the history.")
    (asked,) = recovery.audit(only=["answer-leak"]).findings
    assert asked.level == "lead" and "only copies notes.txt in the history of /app/repo/.git" in asked.question.text
    (proven,) = recovery.audit(only=["answer-leak"], ruling=upheld).findings
    assert proven.level == "proven"
    assert proven.fix.startswith("If finding that file is part of the task, check the other parts too.")


def test_where_nothing_leads_to_the_file_the_advice_is_to_remove_it():
    (finding,) = task("Work out the secret, and write it to /app/secret.txt.").audit(only=["answer-leak"]).findings
    assert finding.level == "proven" and finding.fix.startswith("Keep it out of the image")
