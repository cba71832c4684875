"""The report of `compare` as text."""

from gradeproof.model.comparison import Comparison
from gradeproof.reports.console import say
from gradeproof.reports.words import number
from gradeproof.util.text import counted

MOST_BETTER = 20
STYLES = {"worse": "bold red", "unknown": "bold yellow", "no worse": "bold green"}


def show_comparison(report: Comparison) -> None:
    for score in report.scores:
        say(f"{score.task}: score {number(score.before)} -> {number(score.after)}")
    for change in report.better[:MOST_BETTER]:
        say(f"better: {change.task}: {change.message}", "green")
    if rest := report.better[MOST_BETTER:]:
        say(f"better: and {len(rest):,} more, which are in --json", "green")
    for change in report.worse:
        say(f"worse: {change.task}: {change.message}", "red")
    for what in report.not_compared:
        say(f"not compared: {what}", "yellow")
    counts = f"{counted(len(report.worse), 'thing')} got worse, and {len(report.better):,} better"
    say(f"{report.verdict}: {counts}", STYLES[report.verdict])
