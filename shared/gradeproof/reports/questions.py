"""Takes a question's text apart, so that a report can show the prompt once and fold the data away."""

from typing import NamedTuple

from gradeproof.model.rulings import CHOICES_OPENING, PROMPT_OPENING, Question


class Parts(NamedTuple):
    facts: str  # what the candidate does, and its grade
    prompt: str
    data: str


def parts_of(question: Question) -> Parts:
    body = question.text.rpartition(f"\n\n{CHOICES_OPENING}")[0] or question.text
    facts, _, rest = body.partition(f"\n\n{PROMPT_OPENING}\n")
    quoted, _, data = rest.partition("\n\n")
    return Parts(facts.strip(), "\n".join(line.removeprefix("> ") for line in quoted.split("\n")), data)
