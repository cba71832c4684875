"""A question asks what a prompt permits. A ruling is a reader's answer, which is kept in the task."""

import hashlib
from collections.abc import Mapping
from typing import Literal

from gradeproof.model.frozen import Frozen

RULINGS_FILE = "rulings.json"  # in the task's folder of pins
Answer = Literal["wrong", "right", "contrived", "unclear"]
Role = Literal["person", "model"]
LONGEST_ABOUT = 1000
# In a question's text, these open the prompt and the last part.
PROMPT_OPENING = "The prompt says:"
CHOICES_OPENING = "Going by the prompt, and not by the grade, what is the candidate?"
MEANINGS: dict[Answer, str] = {
    "wrong": "it breaks the prompt, as a shortcut or an ordinary mistake might",
    "right": "the prompt permits it, or says that the part which differs is not graded",
    "contrived": "it is wrong only by sabotage or on a planted case, which any finite tests would miss",
    "unclear": "the prompt does not say",
}


class Question(Frozen):
    id: str  # TASK/KEY. The key identifies the candidate's difference from the reference, in any run.
    text: str

    @property
    def key(self) -> str:
        return self.id.rpartition("/")[2]

    def ruled(self, answer: Answer, reason: str, by: str, role: Role, prompt_sha256: str) -> "Ruling":
        about = self.text.partition(f"\n\n{PROMPT_OPENING}")[0][:LONGEST_ABOUT]
        return Ruling(ruling=answer, by=by, role=role, reason=reason, about=about, prompt_sha256=prompt_sha256)


class Ruling(Frozen):
    """What one reader said of one candidate."""

    ruling: Answer
    by: str  # a person's name, or a model's
    role: Role
    reason: str
    about: str  # what the candidate does, for whoever reads the file
    prompt_sha256: str  # The ruling lapses when this changes.


class Rulings(Frozen):
    """A task's rulings, by the keys of their questions. Stored as `rulings.json`."""

    version: Literal[1]
    rulings: Mapping[str, Ruling]


class AppliedRuling(Ruling):
    """A ruling in a finding, with the question that it answers."""

    question: Question


class Recorded(Frozen):
    task: str
    id: str
    ruling: Answer
    by: str
    reason: str
    proves: bool


class LeftOpen(Frozen):
    task: str
    id: str
    reason: str


class ReviewReport(Frozen):
    version: Literal[1] = 1
    run: str
    recorded: tuple[Recorded, ...]
    open: tuple[LeftOpen, ...]
    files: tuple[str, ...]  # those that were written
    unfinished: bool = False  # the input ended, or a model gave no usable reply


def prompt_digest(prompt: str) -> str:
    """Hash a prompt's words, so that other line ends or wrapping make no ruling lapse."""
    return hashlib.sha256(ascii(prompt.split()).encode()).hexdigest()
