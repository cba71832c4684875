"""Prints the report of each command but `probe` and `verify` as text, for the terminal."""

import shlex
import sys
from collections import Counter

from gradeproof.model.evidence import ExportReport, ObserveReport, RecheckReport
from gradeproof.model.grade import Usage
from gradeproof.model.reports import (
    AffectedReport,
    BuildReport,
    Comparison,
    DoctorReport,
    ExportedTask,
    InitReport,
    NewTask,
    PinReport,
    Plan,
    PruneReport,
    PublishReport,
)
from gradeproof.model.results import AttemptedTask, GradeReport, GradeReports, Interval, Judgement, RunReport
from gradeproof.model.rulings import ReviewReport
from gradeproof.reports.claims import claim_words
from gradeproof.reports.console import VERDICT_STYLES, say, show_run_folder
from gradeproof.reports.words import (
    brief_environment_words,
    environment_words,
    image_words,
    number,
)
from gradeproof.util.text import counted, listed

MOST_DETAILS = 8
MOST_BETTER = 20
MOST_FLIPS = 50
SAMPLE = 5  # tasks


def show_plan(plan: Plan) -> None:
    for task in plan.tasks:
        own = f"{task.format}, {counted(task.trials, 'trial')} of its own candidates"
        say(f"{task.name}: {task.reason or own}", "yellow" if task.reason else "")
    say(f"{counted(len(plan.tasks), 'task')}: {counted(plan.trials, 'trial')} of their own candidates", "bold")
    say("The probes add their own. How many depends on what each reference leaves, which only a run shows.")
    if len(plan.tasks) > SAMPLE:
        say(f"To time a sample of the tasks, give --shard 1/{len(plan.tasks) // SAMPLE + 1} in place of --dry-run.")


def show_grade(report: GradeReport, *, with_environment: bool = True) -> None:
    if report.environment and (with_environment or report.score is None):
        words = environment_words if report.score is None else brief_environment_words
        say(f"{report.task}: {words(report.environment)}", "dim")
    failed = [check for check in report.checks if check.outcome != "pass"]
    is_one_check = len(report.checks) == 1  # Then the score, and any failed tests, say all that it would.
    names = [] if is_one_check and report.failures else list(dict.fromkeys(check.id for check in failed))
    for test in report.failures:
        say(f"failed: {test.test}", "red")
        say(test.assertion, indent=4)
    for name in names[:MOST_DETAILS]:
        check = next(check for check in failed if check.id == name)
        seeds = f", seed {check.seed}" if len(report.trials) > 1 else ""
        say(f"{check.outcome}: {name} ({check.dimension}{seeds})", "red")
        say(check.detail.partition("\nIts output ends:")[0] if report.failures else check.detail, indent=4)
    if rest := names[MOST_DETAILS:]:
        say(f"and {len(rest)} more, whose details are in --json: {', '.join(rest)}", "red")
    for note in report.notes:
        say(f"note: {note}", "yellow")
    if report.difference is not None:
        same = "it ends as the reference does, apart from what differs between two runs of that"
        say("beside what the reference leaves:" if report.difference else same, "bold")
        for line in report.difference:
            say(line, indent=4)
    if report.dimensions:
        say("  ".join(f"{name} {number(share)}" for name, share in report.dimensions.items()))
    if report.score is None:
        say(f"no score: {report.reason}", "bold yellow")
    else:
        passed = f": {len(report.checks) - len(failed)} of the grader's {len(report.checks):,} checks passed"
        state = "resolved" if report.resolved else "not resolved"
        say(
            f"score {number(report.score)}, {state}{'' if is_one_check else passed}",
            "bold green" if report.resolved else "bold red",
        )
    if report.witness and (seen := report.witness.seen):
        say(f"the witness holds. {seen.claim}:", "bold red")
        say(f"input    {seen.input}\nexpected {seen.expected}\ngot      {seen.got}", indent=4)
    elif report.witness:
        say(f"the witness does not hold: {report.witness.reason}", "yellow")
    if report.claim:
        say(claim_words(report.claim), "bold red" if report.claim.holds else "yellow")
    show_run_folder(report.run)


def show_grades(reports: GradeReports) -> None:
    for number_, report in enumerate(reports.grades):
        say(f"=== {report.candidate}", "bold")
        show_grade(report, with_environment=not number_)
    for name, why in reports.unreadable.items():
        say(f"{name}: not graded: {why}", "red")


def show_build(report: BuildReport) -> None:
    for task in report.tasks:
        if task.image:
            say(f"{task.name}: {image_words(task.image)}")
        else:
            say(f"{task.name}: not built: {'see the errors above' if task.invalid else task.reason}", "red")


def show_exported(report: ExportedTask) -> None:
    say(f"{report.task} is now a Harbor task on {report.base}, in {report.path}")


def show_new(report: NewTask) -> None:
    say(f"{report.path} is a new {report.kind} task: {', '.join(report.files)}")
    say(f"next: gradeproof probe {shlex.quote(report.path)}", "bold")


def show_init(report: InitReport) -> None:
    say(f"found {counted(len(report.sessions), 'task')} in {', '.join(report.paths)}")
    for path in report.written:
        say(f"{'would write' if report.dry_run else 'wrote'} {path}")
    for path in report.kept:
        say(f"kept {path}, which was there already", "yellow")
    for note in report.notes:
        say(f"to do: {note}", "yellow")
    say(f"next: pip install nox && nox -s {shlex.quote(f'probe-{report.sessions[0]}')}", "bold")


def show_pin(report: PinReport) -> None:
    for each in report.not_pinned:
        say(f"not pinned: {each.task}: {each.code} {each.candidate}".rstrip() + f": {each.reason}", "yellow")
    for pin in report.pins:
        what = "evidence of an enforced requirement" if pin.enforced else pin.code
        say(f"{pin.task}: {what}, as {'an' if pin.kind == 'alternative' else 'a'} {pin.kind}", "bold")
        for path in pin.files:
            say(f"{'would write' if report.dry_run else 'wrote'} {pin.path}/{path}", indent=4)
    for path in report.files:
        say(f"{'would write' if report.dry_run else 'wrote'} {path}")
    for path in report.ignore_files:
        say(f"{'would add' if report.dry_run else 'added'} the pins to {path}, to keep them out of the agent's image")
    if not (report.pins or report.files):
        say("nothing to pin")
    elif not report.dry_run:
        fails = any(not pin.enforced for pin in report.pins)
        say("Commit these files." + " `gradeproof probe` now fails until each grader is fixed." * fails, "bold")


def show_review(report: ReviewReport) -> None:
    for ruling in report.recorded:
        outcome = ", which proves a fault" if ruling.proves else ""
        say(f"{ruling.id}: {ruling.ruling}{outcome} ({ruling.reason})", "bold red" if ruling.proves else "")
    for question in report.open:
        say(f"{question.id}: still open: {question.reason}", "yellow")
    for path in report.files:
        say(f"wrote {path}")
    if report.recorded:
        say("Commit these files. The next `gradeproof probe` or `verify` applies them to its cached trials.", "bold")
    elif not report.open:
        say("no open question")


def show_affected(report: AffectedReport) -> None:
    for task in report.tasks:
        say(task.path)
    print(f"{counted(len(report.tasks), 'task')} affected", file=sys.stderr)


def show_matrix(report: AffectedReport) -> None:
    print(report.matrix.to_json(indent=None), end="")


def show_publish(report: PublishReport) -> None:
    for refusal in report.refusals:
        say(f"{refusal.name}: refused: {refusal.reason}", "red")
    for image in report.images:
        digest = f"@{image.digest}" if image.digest else ""
        say(f"{image.name}: {image.state}: {image.repository}:{image.tag}{digest}")
    say(f"the digests are in {report.lock}" if report.lock else "nothing was pushed or recorded", "bold")


def show_prune(report: PruneReport) -> None:
    for name in report.in_use:
        say(f"still in use: {name}", "yellow")
    copies = counted(len(report.unpacked), "unpacked copy", "unpacked copies")
    results = f"{counted(report.entries, 'cached result')} ({report.bytes / (1 << 20):,.0f} MiB)"
    things = f"{results}, {counted(len(report.images), 'image')} and {copies}"
    runs = f"{counted(len(report.runs), 'run folder')}, " if report.runs else ""
    say(f"{'would remove' if report.dry_run else 'removed'} {runs}{things}")


def show_doctor(report: DoctorReport) -> None:
    for piece in report.pieces:
        say(f"{'ok' if piece.ok else 'missing':8}{piece.name}: {piece.detail}", "" if piece.ok else "yellow")
    if packages := [package for piece in report.pieces for package in piece.packages]:
        say(f"`gradeproof doctor --fix` installs {', '.join(packages)}")
    say(
        "ready" if report.ready else "not ready: no sandbox works",
        "bold green" if report.ready else "bold red",
    )


def show_run(report: RunReport) -> None:
    for task in report.tasks:
        if task.environment:
            say(f"{task.name}: {environment_words(task.environment)}", "dim")
            _show_attempts(task, of_model=report.model is not None)
        else:
            say(f"{task.name}: not run: {'see the errors above' if task.invalid else task.reason}", "bold yellow")
        say()
    show_run_folder(report.run)


def _show_attempts(task: AttemptedTask, *, of_model: bool) -> None:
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


def show_comparison(report: Comparison) -> None:
    for score in report.scores:
        say(f"{score.task}: score {number(score.before)} -> {number(score.after)}")
    for change in report.better[:MOST_BETTER]:
        say(f"better: {change.task}: {change.message}", "green")
    if rest := report.better[MOST_BETTER:]:
        say(f"better: and {len(rest):,} more, which are in --json", "green")
    for change in report.worse:
        say(f"worse: {change.task}: {change.message}", "red")
    for flip in report.flipped[:MOST_FLIPS]:
        scores = " -> ".join("no score" if score is None else f"{score:.4g}" for score in (flip.before, flip.after))
        label = {True: ", labelled right", False: ", labelled wrong", None: ""}[flip.label]
        say(f"flipped: {flip.task}: rollout {flip.rollout} (row {flip.row}{label}): {scores}: {flip.reply}")
    if more := report.flipped[MOST_FLIPS:]:
        say(f"flipped: and {len(more):,} more, which are in --json")
    for what in report.not_compared:
        say(f"not compared: {what}", "yellow")
    counts = f"{counted(len(report.worse), 'thing')} got worse, and {len(report.better):,} better"
    say(f"{report.verdict}: {counts}", VERDICT_STYLES.get(report.verdict, "bold red"))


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
    say(report.verdict + count, VERDICT_STYLES.get(report.verdict, "bold red"))
    show_run_folder(report.run)


def show_recheck(report: RecheckReport) -> None:
    for each in report.discrepancies:
        say(f"{each.kind}: {each.trial}: {each.message}", "red")
    for reason in report.unchecked:
        say(f"not checked: {reason}", "yellow")
    say(f"{report.verdict}: {counted(report.trials, 'trial')}", VERDICT_STYLES.get(report.verdict, "bold red"))


def show_export(report: ExportReport | RecheckReport) -> None:
    if isinstance(report, RecheckReport):
        show_recheck(report)
        say("nothing was exported, since the run did not pass recheck")
    else:
        say(f"{counted(report.events, 'event')} of {counted(report.trials, 'trial')} went to {report.target}")
