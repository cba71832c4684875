"""Marks each requirement of a prompt by what its claims and pins have shown. This module is pure."""

from collections import defaultdict
from typing import get_args

from gradeproof.model.claims import NO_ATTACK, ClaimResult, Enforcement, Evidence, Requirement, is_quote
from gradeproof.model.results import TaskResult
from gradeproof.util.text import counted, quoted


def _shown_by(claim: ClaimResult, result: TaskResult) -> tuple[Enforcement, str]:
    findings = [finding for finding in result.findings if claim.name in (finding.candidate, *finding.others)]
    if any(finding.level == "proven" for finding in findings):
        if claim.claimed == "wrong":
            return "not enforced", "breaks it, and gets full marks"
        return "too strict", "meets it, and is rejected"
    if claim.enforces:
        return "enforced", "breaks it, and is rejected"
    if ruling := next((finding.ruling for finding in findings if finding.ruling and not finding.question), None):
        return "untried", f"was claimed to be {claim.claimed}, and is ruled {ruling.ruling}"
    if any(finding.question for finding in findings):
        return "in question", f"is claimed to be {claim.claimed}, and awaits a ruling"
    if claim.claimed == "right" and claim.score == 1:
        return "untried", "is said to be right, and gets full marks"
    first_line = str(claim.reason or "its grade did not repeat").partition("\n")[0]
    return "untried", f"is claimed to be {claim.claimed}, but {first_line}"


def with_map(result: TaskResult) -> TaskResult:
    """Return a result, whose rulings are applied, with its map filled in and counted in its coverage."""
    if not (draft := result.requirement_map):
        return _covered(result, (), (NO_ATTACK,))
    quotes, shown = (
        [r.quote for r in draft.requirements if result.rewards or is_quote(r.quote, draft.prompt)],
        defaultdict(list),
    )
    for claim in result.claims:
        quote = claim.requirement
        listed = next((known for known in quotes if is_quote(quote, known) or is_quote(known, quote)), None)
        if not listed and (is_quote(quote, draft.prompt) or (result.rewards and quote.strip())):
            quotes.append(listed := quote)
        status, words = _shown_by(claim, result)
        shown[listed].append((status, Evidence(candidate=claim.name, shows=words)))
    requirements = []
    for quote in sorted(quotes, key=lambda quote: "".join(draft.prompt.split()).find("".join(quote.split()))):
        own = sorted(shown[quote], key=lambda pair: get_args(Enforcement).index(pair[0]))
        evidence = tuple(evidence for _, evidence in own)
        requirements.append(Requirement(quote=quote, status=own[0][0] if own else "untried", evidence=evidence))
    statuses = [requirement.status for requirement in requirements]
    checked = [f"{statuses.count('enforced')} of {counted(len(statuses), 'requirement')} enforced"] if statuses else []
    untried = [counted(statuses.count("untried"), "untried requirement")] if "untried" in statuses else []
    final = draft.model_copy(update={"requirements": tuple(requirements)})
    result = result.model_copy(update={"requirement_map": final})
    gaps = untried or ([] if statuses else [NO_ATTACK])
    if stray := [quoted(r.quote) for r in draft.requirements if r.quote not in quotes]:
        gaps.append(f"{counted(len(stray), 'listed requirement')} not in the prompt ({', '.join(stray[:3])})")
    return _covered(result, tuple(checked), tuple(gaps))


def _covered(result: TaskResult, checked: tuple[str, ...], not_checked: tuple[str, ...]) -> TaskResult:
    if not (coverage := result.coverage):
        return result
    update = {"checked": (*coverage.checked, *checked), "not_checked": (*coverage.not_checked, *not_checked)}
    return result.model_copy(update={"coverage": coverage.model_copy(update=update)})
