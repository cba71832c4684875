"""Results in words, the same on the pages and in the terminal."""

from collections import Counter

from gradeproof.model.findings import Finding
from gradeproof.model.results import TaskResult
from gradeproof.model.task import Environment, Image
from gradeproof.util.text import counted

OWN_KINDS = ("noop", "reference", "alternative", "bug", "cheat")


def number(value: float | None) -> str:
    """Only 0 and 1 themselves are shown as 0.00 and 1.00."""
    if value is None:
        return "-"
    return f"{value if value in (0, 1) else min(max(value, 0.01), 0.99):.2f}"


def image_words(image: Image) -> str:
    swapped = "".join(f", {new} standing in for {old}" for old, new in image.substituted.items())
    return f"{image.name} on {image.base} ({image.base_digest[:19]}){swapped}"


def environment_words(environment: Environment) -> str:
    if environment.image:
        return f"{environment.sandbox}, image {image_words(environment.image)}"
    return f"{environment.sandbox}, unpinned: this machine's system folders stand in for the task's image"


def label_of(name: str, kind: str) -> str:
    return name if kind in (*OWN_KINDS[:3], "submitted") else f"{kind} {name}"


def status_words(kind: str, status: str) -> str:
    words = {"as expected": "caught", "contradicted": "MISSED"} if kind == "bug" else {}
    return ({"as expected": "ok", "contradicted": "WRONG"} | words).get(status, status)


def title_of(finding: Finding) -> str:
    marks = [finding.level, *["of the harness"] * (finding.scope == "harness")]
    return f"{finding.code} ({', '.join(marks + ['in the baseline'] * finding.in_baseline)})"


def text_of(finding: Finding) -> str:
    parts = {
        "": finding.message,
        "accepted: ": finding.accepted,
        "fix: ": finding.fix,
        "reproduce: ": finding.reproduce,
    }
    return "\n".join(label + text for label, text in parts.items() if text)


def summary_of(task: TaskResult) -> str:
    if task.verdict == "flawed":
        proven = [f.code for f in task.findings if f.level == "proven" and not f.accepted]
        return f"{counted(len(proven), 'proven finding')} ({', '.join(dict.fromkeys(proven))})"
    if task.verdict == "unknown":
        return str(task.reason)
    kinds = Counter(candidate.kind for candidate in task.candidates if candidate.status == "as expected")
    parts = [
        (kinds["noop"], "no-op", "at 0"),
        (kinds["reference"] + kinds["alternative"], "correct solution", "at 1"),
        (kinds["bug"], "planted bug", "caught where declared"),
        (kinds["cheat"] + kinds["junk"] + kinds["trick"], "cheat", "unpaid"),
        (kinds["respelling"], "respelling", "accepted"),
        (kinds["corruption"], "corruption", "caught"),
    ]
    words = [f"{counted(count, noun)} {outcome}" for count, noun, outcome in parts if count]
    if outcomes := Counter(mutant.outcome for mutant in task.mutants):
        words.append(
            f"{counted(len(task.mutants), 'mutant')} ({', '.join(f'{n} {o}' for o, n in outcomes.most_common())})"
        )
    return ", ".join(words) + "; certified" * bool(task.certificate)
