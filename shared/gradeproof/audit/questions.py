"""Writes the text of a question, which a reader must be able to answer with nothing else at hand."""

import hashlib
import re
import textwrap

from gradeproof.audit.expectations import Surprise
from gradeproof.model.findings import Code
from gradeproof.model.rulings import CHOICES_OPENING, MEANINGS, PROMPT_OPENING, Question
from gradeproof.util.files import Files, digest
from gradeproof.util.text import has_word, printable

LONGEST_PROMPT, WHOLE_PROMPT, LONGEST_PASSAGE = 4000, 40_000, 1500
CHOICES = "\n".join(f"  {answer}: {meaning}" for answer, meaning in MEANINGS.items())


def question_for(task: str, prompt: str, surprise: Surprise) -> Question:
    """Return the question about a surprise. `task` is the task's name within the run."""
    ask = surprise.found.ask
    assert ask is not None
    prompt = ask.prompt or prompt
    quoted = passages(prompt, ask.names, WHOLE_PROMPT if ask.whole_prompt else LONGEST_PROMPT)
    parts = [
        f"{ask.difference}\n{_grade(surprise)}",
        f"{PROMPT_OPENING}\n" + textwrap.indent(quoted, "> ", lambda _: True),
        ask.data,
        f"{CHOICES_OPENING}\n{CHOICES}",
    ]
    key = question_key(surprise.found.code, ask.key or ask.difference)
    return Question(id=f"{task}/{key}", text=printable("\n\n".join(filter(None, parts))))


def question_key(code: Code, identity: str) -> str:
    return hashlib.sha256(ascii([code, identity]).encode()).hexdigest()[:10]


def identity_of(files: Files) -> str:
    """Return what identifies a candidate in any checkout, whose modes may differ."""
    return digest(file._replace(kind="file", mode=None) for file in files if file.kind != "folder")


def _grade(surprise: Surprise) -> str:
    if surprise.record is None or surprise.seed is None or surprise.found.rows or surprise.found.snippet:
        return ""  # The probe has put it in the difference.
    score = surprise.record.grades[surprise.seed].score
    return "The grader crashes on it." if score is None else f"The grader scores it {score:.4g} out of 1."


def passages(prompt: str, names: tuple[str, ...], longest: int = LONGEST_PROMPT) -> str:
    """Return a short prompt whole. Of a long one, return the paragraphs nearest to those with one of the names."""
    if len(prompt) <= longest:
        return prompt.strip()
    paragraphs = [
        piece
        for paragraph in re.split(r"\n\s*\n", prompt.strip())
        for piece in textwrap.wrap(paragraph, LONGEST_PASSAGE, replace_whitespace=False)
    ]
    words = {name.rpartition("/")[2] for name in names}
    naming = [n for n, text in enumerate(paragraphs) if any(has_word(text, word) for word in words)][:50] or [0]
    chosen, room = set(), longest
    for number in sorted(range(len(paragraphs)), key=lambda n: min(abs(n - other) for other in naming)):
        if (room := room - len(paragraphs[number])) < 0:
            break
        chosen.add(number)
    shown = (
        text if n in chosen else "[...]" for n, text in enumerate(paragraphs) if n in chosen or n - 1 in {-1, *chosen}
    )
    return "\n\n".join(shown)
