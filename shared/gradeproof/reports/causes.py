"""Groups a run's findings by their cause and ranks those, so that a report can open with what to fix first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from gradeproof.model.findings import Finding
from gradeproof.reports.meanings import MEANINGS, fix_of, gist_of, meaning_of, rank_of
from gradeproof.reports.sections import Section
from gradeproof.reports.words import sentence
from gradeproof.util.text import counted

# The fix of such a finding is for its own task, and says nothing about the others.
OWN_FIXES = ("blind-spot", "bug-missed", "needs-network")
MOST_COMMON_GAPS = 4
Standing = Literal["fault", "question", "unchecked", "baseline", "harness", "lead"]
# The parts of a report, in their order: the heading of each, and what it means.
HEADINGS: dict[Standing, tuple[str, str]] = {
    "fault": (
        "Proven faults, worst first",
        "A candidate is a solution that gradeproof submitted. The grader mishandled each of these twice.",
    ),
    "question": (
        "Questions",
        "Each candidate got its score twice. You decide whether the prompt permits what it did.",
    ),
    "unchecked": ("Could not be checked", "These tasks may have faults too. Remove the obstacle, and run again."),
    "baseline": ("Known from the baseline", "These are proven, but do not fail this run."),
    "harness": (
        "Faults of the harness",
        "The harness is the program that runs a task, such as Terminal-Bench or its successor Harbor. These cheats "
        "are proven, but beat nearly any tests that run in the agent's container, so they count only under --strict.",
    ),
    "lead": ("Leads", "A lead is a suspicion with no proof. It does not count towards a verdict."),
}


class Cause(NamedTuple):
    standing: Standing
    title: str
    fix: str
    tasks: list[Section]
    example: Finding | None  # of the first task; None for an obstacle
    findings: int = 0  # in all its tasks

    @property
    def reach(self) -> str:
        """Its number of tasks, and of questions if it has any, since a task may have several."""
        asked = f"{counted(self.findings, 'question')} " if self.standing == "question" else ""
        return f"{asked}in {counted(len(self.tasks), 'task')}"


def _standings(section: Section) -> Iterator[tuple[Standing, Finding]]:
    found = section.found
    for finding in found.faults:
        yield "baseline" if finding.in_baseline else "fault", finding
    yield from (("question", finding) for finding in found.questions)
    yield from (("harness", finding) for finding in found.harness)
    yield from (("lead", finding) for finding in found.leads)


def causes_of(sections: Sequence[Section]) -> list[Cause]:
    """Return the causes, worst first: by whether they fail the run, by what they allow, then by their tasks' number."""
    groups = defaultdict[tuple[Standing, int, str], dict[int, Finding]](dict)
    counts = Counter[tuple[Standing, int, str]]()
    unchecked = defaultdict[str, list[Section]](list)
    for number, section in enumerate(sections):
        if section.obstacle:
            reason = section.obstacle.partition("\n")[0].replace(section.name, "TASK")
            unchecked[re.sub(r"^(/\S*)?/TASK/", "", reason)].append(section)
        for standing, finding in _standings(section):
            is_usual = standing in ("lead", "question") or finding.code in OWN_FIXES
            fix = meaning_of(finding).fix if is_usual else fix_of(finding)
            key = standing, rank_of(finding), fix
            groups[key].setdefault(number, finding)
            counts[key] += 1
    causes = [Cause("unchecked", reason, "", tasks, None) for reason, tasks in unchecked.items()]
    for key, found in groups.items():
        (standing, _, fix), example, tasks = key, next(iter(found.values())), [sections[n] for n in found]
        causes.append(Cause(standing, sentence(gist_of(example)), fix, tasks, example, counts[key]))

    def rank(cause: Cause) -> tuple[int, int, int]:
        harm = rank_of(cause.example) if cause.example else len(MEANINGS)
        return list(HEADINGS).index(cause.standing), harm, -len(cause.tasks)

    return sorted(causes, key=rank)


def outlook_of(causes: Sequence[Cause], sections: Sequence[Section]) -> str:
    """Return what follows a suite's verdicts in its first line: its worst fault, and its number of questions."""
    parts = []
    if causes and (worst := causes[0]).standing == "fault" and worst.example:
        where = "each" if len(worst.tasks) == len(sections) else counted(len(worst.tasks), "task")
        parts.append(f"in {where}, {gist_of(worst.example)}")
    if questions := sum(len(section.found.questions) for section in sections):
        parts.append(counted(questions, "open question"))
    return "".join(f"; {part}" for part in parts)


def gaps_of(sections: Sequence[Section]) -> tuple[list[tuple[str, str]], list[tuple[Section, list[str]]]]:
    """Return what was not checked: the common gaps, each after the words for its tasks, and each task's others."""
    counts = Counter(gap for section in sections for gap in dict.fromkeys(section.gaps))
    common = {gap: count for gap, count in counts.most_common(MOST_COMMON_GAPS) if count > 1}
    where = {gap: "every task" if n == len(sections) else counted(n, "task") for gap, n in common.items()}
    own = ((section, [gap for gap in section.gaps if gap not in common]) for section in sections)
    return [(words, gap) for gap, words in where.items()], [(section, gaps) for section, gaps in own if gaps]
