"""The report of `probe` and `verify` as text."""

from collections import Counter, defaultdict

from rich import box
from rich.table import Table
from rich.text import Text

from gradeproof.model.findings import Finding
from gradeproof.model.results import CandidateResult, Plan, ProbeReport, TaskResult
from gradeproof.model.text import counted, listed, printable
from gradeproof.reports.console import console, environment_words, number, say

VERDICT_STYLES = {"clean": "bold green", "flawed": "bold red", "unknown": "bold yellow"}
STATUS_STYLES = {"as expected": "green", "contradicted": "bold red"}
OWN_KINDS = ("noop", "reference", "alternative", "bug", "cheat")
MOST_TABLES = 12
# This many tasks with a finding of one cause make it the suite's, and it is shown once.
COMMON = 3


def show_probe(report: ProbeReport) -> None:
    shared = _shared_causes(report)
    elsewhere = {id(finding) for alike in shared for _, finding in alike}
    for task in report.tasks:
        own = [finding for finding in task.findings if id(finding) not in elsewhere]
        _show_task(task, own, in_full=len(report.tasks) <= MOST_TABLES)
    for (name, first), *rest in shared:
        names = list(dict.fromkeys([name, *(name for name, _ in rest)]))
        _show_finding(first, f", in {counted(len(names), 'task')}: {listed(names, 200)}")
        say()
    if len(report.tasks) > MOST_TABLES:
        for reason, probes in _left_out(report).items():
            say(f"left out: {', '.join(probes)}, in {counted(max(probes.values()), 'task')}: {reason}", "dim")
    if len(report.tasks) > 1:
        say(", ".join(f"{n} {verdict}" for verdict, n in Counter(t.verdict for t in report.tasks).items()), "bold")
    say(f"run folder: {report.run}", "dim")


def show_plan(plan: Plan) -> None:
    for task in plan.tasks:
        say(
            f"{task.name}: {task.reason or f'{task.trials:,} to {task.at_most:,} trials'}",
            "yellow" if task.reason else "",
        )
    say(f"{counted(len(plan.tasks), 'task')}: {counted(plan.trials, 'trial')} of their own candidates", "bold")
    say(f"and at most {plan.at_most - plan.trials:,} that the probes make, apart from mutants and confirmations")


def _left_out(report: ProbeReport) -> dict[str | None, Counter[str]]:
    reasons = defaultdict[str | None, Counter[str]](Counter)
    for probe in (probe for task in report.tasks for probe in task.probes):
        if probe.status in ("not applicable", "not run") and not probe.tried:
            reasons[probe.reason][probe.name] += 1
    return reasons


def _shared_causes(report: ProbeReport) -> list[list[tuple[str, Finding]]]:
    alike = defaultdict(list)
    for task in report.tasks:
        for finding in task.findings:
            cause = finding.fix if finding.scope == "harness" else finding.message
            alike[finding.code, finding.level, finding.scope, finding.accepted, cause].append((task.name, finding))
    return [group for (_, _, scope, *_), group in alike.items() if scope == "harness" or len(group) >= COMMON]


def _show_task(task: TaskResult, findings: list[Finding], *, in_full: bool) -> None:
    if task.environment and in_full:
        seeds = f"; seeds {listed([str(seed) for seed in task.seeds])}" if task.seeds else ""
        say(f"{task.name}: {environment_words(task.environment)}{seeds}", "dim")
        console().print(_table(task))
        for status in ("not run", "not applicable"):
            for reason in dict.fromkeys(probe.reason for probe in task.probes if probe.status == status):
                names = [probe.name for probe in task.probes if (probe.status, probe.reason) == (status, reason)]
                say(f"{status}: {', '.join(names)}: {reason}", "yellow" if status == "not run" else "dim")
    for what in task.untried:
        say(f"untried: {what}", "yellow")
    survivors = [each for each in findings if each.code == "blind-spot" and not each.witness]
    for finding in (each for each in findings if each not in survivors):
        _show_finding(finding)
    if survivors and in_full:
        say(f"blind-spot ({counted(len(survivors), 'lead')}): mutants with full marks and no witness", "yellow")
        say("\n".join(finding.diff or "" for finding in survivors), indent=4)
    known = " (as in the baseline)" * task.in_baseline
    say(
        f"{task.name}: {'invalid' if task.invalid else task.verdict}{known}: {_summary(task)}",
        VERDICT_STYLES[task.verdict],
    )
    if in_full or findings:
        say()


def _show_finding(finding: Finding, where: str = "") -> None:
    marks = [
        finding.level,
        *["of the harness"] * (finding.scope == "harness"),
        *["in the baseline"] * finding.in_baseline,
    ]
    counts = marks == ["proven"] and not finding.accepted
    say(f"{finding.code} ({', '.join(marks)}){where}", "bold red" if counts else "yellow")
    parts = {
        "": finding.message,
        "accepted: ": finding.accepted,
        "fix: ": finding.fix,
        "reproduce: ": finding.reproduce,
    }
    say("\n".join(label + text for label, text in parts.items() if text), indent=4)


def _summary(task: TaskResult) -> str:
    if task.verdict == "flawed":
        proven = [f.code for f in task.findings if f.level == "proven" and not f.accepted]
        return f"{counted(len(proven), 'proven finding')} ({', '.join(dict.fromkeys(proven))})"
    if task.verdict == "unknown":
        return "see the errors above" if task.invalid else str(task.reason)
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


def _table(task: TaskResult) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("candidate", no_wrap=True)
    for name in (*task.dimensions, "score"):
        table.add_column(Text(printable(name).replace("_", "\n")), justify="right", overflow="fold", min_width=4)
    table.add_column("", no_wrap=True)
    # What the probes made themselves gets a row only if it was a surprise.
    for candidate in (c for c in task.candidates if c.kind in OWN_KINDS or c.status != "as expected"):
        shares = [candidate.dimensions.get(name) for name in task.dimensions]
        table.add_row(
            Text(printable(_label(candidate))),
            *(Text(number(share), "dim" if share == 1 else "") for share in shares),
            Text(number(candidate.score), "bold"),
            Text(_status(candidate), STATUS_STYLES.get(candidate.status, "yellow")),
        )
    return table


def _label(candidate: CandidateResult) -> str:
    return candidate.name if candidate.kind in OWN_KINDS[:3] else f"{candidate.kind} {candidate.name}"


def _status(candidate: CandidateResult) -> str:
    words = {"as expected": "caught", "contradicted": "MISSED"} if candidate.kind == "bug" else {}
    return ({"as expected": "ok", "contradicted": "WRONG"} | words).get(candidate.status, candidate.status)
