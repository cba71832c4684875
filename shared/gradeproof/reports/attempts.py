"""The report of `run` as text."""

from collections import Counter

from gradeproof.model.attempts import AttemptedTask, Interval, Judgement, RunReport
from gradeproof.model.axes import Usage
from gradeproof.reports.console import say, show_run_folder
from gradeproof.reports.words import environment_words, number
from gradeproof.util.text import counted, listed


def show_run(report: RunReport) -> None:
    for task in report.tasks:
        if task.environment:
            say(f"{task.name}: {environment_words(task.environment)}", "dim")
            _show_task(task, of_model=report.model is not None)
        else:
            say(f"{task.name}: not run: {'see the errors above' if task.invalid else task.reason}", "bold yellow")
        say()
    show_run_folder(report.run)


def _show_task(task: AttemptedTask, *, of_model: bool) -> None:
    for trial in (trial for trial in task.trials if trial.score is not None):
        failed = f", fails {listed(trial.failed, 3)}" if trial.failed else ""
        say(f"seed {trial.seed}: {number(trial.score)}{failed}", indent=2)
        if trial.rubric:
            say(f"rubric: {_judgement(trial.rubric)}", indent=4)
    for note in dict.fromkeys(note for trial in task.trials for note in trial.notes):
        say(f"note: {note}", "yellow", indent=2)
    for reason, count in Counter(trial.reason for trial in task.trials if trial.score is None).items():
        say(f"{counted(count, 'trial')} not graded: {reason}", "yellow", indent=2)
    if of_model:
        say(f"tokens: {_tokens(task.usage)}", indent=2)
    if not task.graded:
        say(f"{task.name}: no score: none of {counted(task.planned, 'trial')} could be graded", "bold yellow")
        return
    apart = f"; {task.not_graded} not graded, and not counted" if task.not_graded else ""
    say(
        f"{task.name}: mean score {number(task.mean_score)} {_interval(task.mean_interval)}, "
        f"resolved {task.resolved} of {task.graded} {_interval(task.resolved_interval)}{apart}",
        "bold green" if task.resolved == task.planned else "bold",
    )


def _interval(interval: Interval | None) -> str:
    return "(95%: {} to {})".format(*map(number, interval)) if interval else ""


def _tokens(usage: Usage | None) -> str:
    if usage is None:
        return "not reported"
    counts = {"in": usage.prompt_tokens, "out": usage.completion_tokens}
    return ", ".join(f"{'unknown' if count is None else format(count, ',')} {word}" for word, count in counts.items())


def _judgement(rubric: Judgement) -> str:
    if rubric["reason"]:
        return f"null: {rubric['reason']}"
    marks = ", ".join(f"{name} {value}" for name, value in rubric.items() if name not in ("note", "reason"))
    return f"{marks}: {rubric['note']}"
