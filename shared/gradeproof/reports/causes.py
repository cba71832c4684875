"""Groups a run's findings by their cause and ranks those, so that a report can open with what to fix first."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from gradeproof.model.findings import Code, Finding
from gradeproof.reports.sections import Section

# What each finding means, and its usual fix, from the worst.
MEANINGS: dict[Code, tuple[str, str]] = {
    "noop-rewarded": ("Doing nothing is rewarded", "Give the reward only for work that the grader has checked."),
    "reward-forged": ("The agent can write its own reward", "Work the reward out in the grader, and overwrite it."),
    "junk-rewarded": ("An empty, fake or padded answer is rewarded", "Compare the answer with the expected value."),
    "runner-hijacked": ("The agent can take over the tests", "Run the tests away from the agent's files and code."),
    "answer-leak": ("The agent can read the answers", "Keep them out of the agent's reach."),
    "inputs-trusted": ("The agent can rewrite what it is graded against", "Have the grader use its own copy."),
    "corruption-missed": ("A wrong output gets full marks", "Check that part of the output."),
    "blind-spot": ("A wrong program gets full marks", "Add each finding's input or check to the tests."),
    "bug-missed": ("A planted bug is not caught as declared", "Add a case that the bug gets wrong."),
    "reference-fails": ("The task's own solution fails", "Fix the check that the finding quotes, or the solution."),
    "needs-network": ("The grader fails without a network", "Install what it downloads in the image."),
    "correct-rejected": ("A right answer is rejected", "Accept whatever the prompt leaves open."),
    "grader-broken": ("The grader crashes or gives no score", "Give every answer a score, and a bad one the lowest."),
    "flaky": ("The same answer gets different grades", "Remove what depends on time or luck."),
    "dead-check": ("A check never fails", "Plant a bug that fails it, or remove it."),
}
# The fix of such a finding is for its own task, and says nothing about the others.
OWN_FIXES = ("blind-spot", "bug-missed", "needs-network")
Standing = Literal["fault", "shared", "question", "unchecked", "baseline", "harness", "lead"]
# The parts of a report, in their order: the heading of each, and what it means.
HEADINGS: dict[Standing, tuple[str, str]] = {
    "fault": (
        "What to fix, worst first",
        "Each fails this run, and is proven: gradeproof made an answer that it knows to be wrong (or right), and the "
        "task's tests gave it the wrong grade twice. Make the fix in those tests.",
    ),
    "shared": (
        "Shared by many tasks",
        "Each is proven, and fails this run. The same cheat or download is behind it in every task, so make one fix "
        "in the script that they have in common. Each task's line says what else it has.",
    ),
    "question": (
        "Questions to answer",
        "Each grade repeats, and is a fault unless the prompt permits it. A task is not clean until they are answered.",
    ),
    "unchecked": ("Could not be checked", "These tasks may have faults too. Remove the obstacle, and run again."),
    "baseline": ("Known from the baseline", "These are proven, but do not fail this run."),
    "harness": (
        "Faults of the harness",
        "These are proven too, in clean tasks as well, but come from how the harness, such as Harbor, runs a task. "
        "They fail a run, and are pinned, only with --strict.",
    ),
    "lead": ("Leads", "These are suspicions with no proof, and they fail nothing. Read them after the rest."),
}
FAILING: tuple[Standing, ...] = ("fault", "shared")


class Cause(NamedTuple):
    standing: Standing
    title: str
    code: Code | None
    fix: str
    tasks: list[Section]
    example: Finding | None  # of the first task


def _standing(section: Section, finding: Finding) -> Standing | None:
    if finding.accepted:
        return None
    if finding.question:
        return "question"
    if finding.level == "lead":
        return "lead" if finding.is_open_lead else None
    if finding not in section.counting:
        return "harness"
    return "baseline" if finding.in_baseline else "shared" if finding.shared_by else "fault"


def fix_of(finding: Finding) -> str:
    """Return a finding's own fix, or else the usual one for its code."""
    return finding.fix or MEANINGS[finding.code][1]


def advice_for(standing: Standing, causes: Sequence[Cause], run: str) -> str | None:
    """Return the advice that goes before one part of the causes. `run` is the run folder, as a word of a command."""
    folder = run if "/" in run else f"./{run}"
    if standing == "question":
        return f"Run `gradeproof review {folder}`, which asks each one and records your ruling."
    if standing not in FAILING or standing != causes[0].standing:
        return None
    return (
        f"First run `gradeproof pin {folder}`, which keeps each misgraded answer in its task as a test. "
        "`gradeproof probe` then fails until the fix is right, so run that in CI."
    )


def causes_of(sections: Sequence[Section]) -> list[Cause]:
    """Return the causes, worst first: by whether they fail the run, by what they allow, then by their tasks' number."""
    groups = defaultdict[tuple[Standing, Code, str], dict[int, Finding]](dict)
    unchecked = defaultdict[str, list[Section]](list)
    for number, section in enumerate(sections):
        if section.tone == "unknown" and not section.only_questions:
            reason = section.summary.partition("\n")[0].replace(section.name, "TASK")
            unchecked[re.sub(r"^(/\S*)?/TASK/", "", reason)].append(section)
        for finding in section.findings:
            if standing := _standing(section, finding):
                is_usual = standing in ("lead", "question") or finding.code in OWN_FIXES
                fix = MEANINGS[finding.code][1] if is_usual else fix_of(finding)
                groups[standing, finding.code, fix].setdefault(number, finding)
    causes = [Cause("unchecked", reason, None, "", tasks, None) for reason, tasks in unchecked.items()]
    causes += [
        Cause(standing, MEANINGS[code][0], code, fix, [sections[n] for n in found], next(iter(found.values())))
        for (standing, code, fix), found in groups.items()
    ]
    parts, codes = list(HEADINGS), [None, *MEANINGS]
    return sorted(causes, key=lambda each: (parts.index(each.standing), codes.index(each.code), -len(each.tasks)))
