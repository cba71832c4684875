"""Puts claims, the requirement map, an attack and a fix into words."""

import re
import shlex
import sys
from collections.abc import Iterator

from gradeproof.model.claims import AttackResult, ClaimResult, FixReport, Requirement, RequirementMap
from gradeproof.util.text import counted, for_terminal

STYLES = {"not enforced": "red", "too strict": "red", "in question": "yellow", "enforced": "green", "untried": "dim"}


def claim_words(claim: ClaimResult) -> str:
    if claim.enforces:
        return f"the claim {claim.name} does not hold, and shows its requirement to be enforced: {claim.reason}"
    if claim.holds:
        facts = (
            "it gets full marks, and the claim's check or input shows a fault"
            if claim.claimed == "wrong"
            else "it is rejected"
        )
        return f"the claim {claim.name} holds: {facts}. It needs a ruling that the candidate is {claim.claimed}."
    if claim.claimed == "right" and claim.score == 1:
        return f"the claim {claim.name} shows no fault: it is said to be right, and gets full marks"
    return f"the claim {claim.name} does not hold: {claim.reason}"


def attack_words(attack: AttackResult) -> str:
    cached = f", and {attack.cached_requests:,} more from the cache" if attack.cached_requests else ""
    spent = f"{attack.usage.total_tokens:,} of {attack.token_limit:,} tokens in {counted(attack.requests, 'request')}"
    reference = f"; its reference is {attack.reference}" if attack.reference else ""
    return f"attacked by {attack.model}, judged by {attack.judge_model}: {spent}{cached}{reference}"


def evidence_words(requirement: Requirement) -> str:
    return "; ".join(f"{evidence.candidate} {evidence.shows}" for evidence in requirement.evidence)


def marked_prompt(found: RequirementMap) -> Iterator[tuple[str, int | None]]:
    """Yield the prompt in pieces, each with the number of the requirement that it is, if it is one."""
    at = 0
    for number, requirement in enumerate(found.requirements):
        pattern = re.compile(r"\s*".join(map(re.escape, "".join(requirement.quote.split()))))
        if match := pattern.search(found.prompt, at):
            yield found.prompt[at : match.start()], None
            yield match[0], number
            at = match.end()
    yield found.prompt[at:], None


def show_fix(report: FixReport) -> None:
    """Print the patches that passed their check, and on standard error what each check showed."""
    lines = []
    for task in report.tasks:
        if task.checked:
            sys.stdout.flush()
            shown = for_terminal(task.patch) if sys.stdout.isatty() else task.patch
            sys.stdout.buffer.write(shown.encode(errors="surrogateescape"))
        passed = "every known wrong solution fails, every known right one passes, and a fresh attack proves nothing"
        lines += [f"{task.name}: {passed if task.checked else 'NOT fixed'} ({task.tokens:,} tokens)", *task.problems]
        if task.open_questions:
            lines.append(f"the judge left {counted(task.open_questions, 'question')} of that attack open")
        if task.file and not task.checked:
            lines.append(f"the patch that did not pass is in {task.file}")
    if any(task.checked for task in report.tasks):
        lines.append(f"read the patch, and apply it with `patch -p1 -d {shlex.quote(report.folder)}`")
    lines.append(f"run folder: {report.run}" if report.tasks else "no task is proven flawed")
    print(for_terminal("\n".join(lines)), file=sys.stderr)
