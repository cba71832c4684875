"""The reports of `observe`, `recheck` and `export` as text."""

from gradeproof.model.evidence import ExportReport, ObserveReport, RecheckReport
from gradeproof.reports.console import say, show_run_folder
from gradeproof.reports.words import environment_words
from gradeproof.util.text import counted

STYLES = {"allowed": "bold green", "consistent": "bold green", "unknown": "bold yellow"}


def show_observe(report: ObserveReport) -> None:
    if report.environment:
        say(environment_words(report.environment), "dim")
    if report.output:
        say(report.output.rstrip("\n"), indent=4)
    if report.ending:
        say(f"the command {report.ending.summary}")
    for violation in report.violations:
        say(f"{violation.rule}: {violation.message}", "red")
    for gap in report.gaps:
        say(f"the evidence is incomplete: {gap}", "yellow")
    for warning in report.warnings:
        say(f"warning: {warning}", "yellow")
    count = f": {counted(report.violation_count, 'violation')}" if report.violations else ""
    say(report.verdict + count, STYLES.get(report.verdict, "bold red"))
    show_run_folder(report.run)


def show_recheck(report: RecheckReport) -> None:
    for each in report.discrepancies:
        say(f"{each.kind}: {each.trial}: {each.message}", "red")
    for reason in report.unchecked:
        say(f"not checked: {reason}", "yellow")
    say(f"{report.verdict}: {counted(report.trials, 'trial')}", STYLES.get(report.verdict, "bold red"))


def show_export(report: ExportReport | RecheckReport) -> None:
    if isinstance(report, RecheckReport):
        show_recheck(report)
        say("nothing was exported, since the run did not pass recheck")
    else:
        say(f"{counted(report.events, 'event')} of {counted(report.trials, 'trial')} went to {report.target}")
