"""The probe for claims. One that holds is a question, since its check may demand what the prompt does not."""

from dataclasses import replace

from gradeproof.audit.context import Probe, ProbeContext
from gradeproof.audit.expectations import Contradiction, Expectation
from gradeproof.model.claims import Claim
from gradeproof.model.grade import Grade
from gradeproof.probes.claims.facts import examined
from gradeproof.probes.claims.questions import ask_about_claim

FIXES = {
    "wrong": "Add a test of that requirement. The claim's check or input shows how.",
    "right": "Accept every solution that the prompt permits; or say in the prompt what the grader needs.",
}


async def _try(context: ProbeContext, claim: Claim) -> None:
    settings, candidate, is_right = claim.settings, claim.candidate, claim.settings.claimed == "right"
    grades = await context.together(context.grade(candidate, seed=seed) for seed in context.seeds)
    result, seen = await examined(context.call, context.task, claim, grades, context.given.claims)
    context.keep_claim(claim, result)
    if result.score is None and not result.holds:
        context.leave_untried(f"the claim {candidate.name}, since {result.reason}".partition("\n")[0])
    seed, worst = min(zip(context.seeds, grades, strict=True), key=lambda pair: pair[1].score or 0)
    found = None
    if result.holds:
        score = "no score" if result.score is None else f"{result.score:.4g}"
        opening = f"The candidate {candidate.name} gets {score}, and is claimed to {'meet' if is_right else 'break'}"
        lines = [f'{opening} "{" ".join(settings.requirement.split()) or "the prompt"}".', settings.why]
        found = Contradiction(
            "correct-rejected" if is_right else "blind-spot",
            "\n".join(filter(None, lines)),
            FIXES[settings.claimed],
            f"claim {candidate.name}",
            ask=ask_about_claim(claim, seen, worst, context.facts, await context.survey(), context.files),
            likelihood="high",
            witness=seen.witness,
        )

    def compare(grade: Grade) -> Contradiction | None:
        return found if grade.full_marks != is_right else None

    expectation = Expectation(candidate, compare, hostile=True)
    await context.expect([replace(expectation, broken=compare) if is_right else expectation], seeds=[seed])


async def _run(context: ProbeContext) -> None:
    await context.together(_try(context, claim) for claim in context.given.claims)


PROBE = Probe("claims", ("blind-spot", "correct-rejected"), _run, after=None, deep=True, given="claims")
