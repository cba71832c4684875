"""Decides what counts as proof: turns a task's grades and rulings into findings, statuses and a verdict.

This module is pure: it runs no trial and reads no file. A probe states what it expects of a candidate's grade, and
the probe context collects the grades in `Record`s. `conclude` then applies the rules that need no reader, and
`with_rulings` the others. So a ruling needs no new trial.

1. A proof is a kept candidate whose grade repeats in a fresh sandbox, and which is known to be wrong (or right): by
   construction (`run`), on a valid input that has one right answer (`witness`), or because a reader said so (`ruling`).
2. No code reads a prompt's prose. A surprise that repeats, and whose only doubt is what the prompt permits, is a
   question. Surprises with one cause make one question.
3. Full marks for a candidate that is ruled `wrong`, or less for one that is ruled `right`, is proven. A model's
   `unclear` leaves the question open. A ruling lapses when the prompt changes.
4. The verdict is `flawed` with a proven finding. Otherwise it is `unknown` while something could not run, a question is
   open, or no solution is known to get full marks. Only then is it `clean`, and `coverage.py` says for what.
5. Every surprising grade ends as a finding or a lead, and every summary agrees with the rows under it. If a cheat's
   control does none of the work and is rewarded too, the control is the finding.
6. A timeout that the machine caused is no evidence. Such a trial arrives with no score and the fault "harness".
7. Scores are compared with a tolerance for rounding (`ROUNDING`).
8. Where a task does not define valid inputs, a witness must keep every invariant of the tests' own inputs, and be only
   of the `MEASURED_CLASSES`.
9. For a reward function, full marks for a wrong reply on many rows whose gold answers differ is proof. One row is not,
   since a task can have many right answers. Partial credit is measured, and not accused (`doubt_about_rows`).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from gradeproof.audit.expectations import Contradiction, Expectation, ProbeRun, Record, Surprise, with_controls
from gradeproof.model.findings import FAILURES, Code, Finding, Likelihood
from gradeproof.model.grade import ROUNDING, Grade, mean_scores
from gradeproof.model.results import CandidateResult, ProbeResult, Status, TaskResult, Verdict
from gradeproof.model.rewards import Nature
from gradeproof.model.rulings import Answer, AppliedRuling, Question, Ruling
from gradeproof.model.task import CandidateKind
from gradeproof.model.validity import CLASS_WORDS, Inference, WitnessClass
from gradeproof.util.text import counted, listed

WORST_FIRST: list[Status] = ["contradicted", "unknown", "not run", "lead", "as expected"]
LIKELIEST_FIRST: list[Likelihood | None] = [None, "high", "medium", "low"]
# These findings accuse a grader of failing a correct solution, which a missing network or program can also do.
# These findings rest on a trial and its repeat getting the same grade, which a flaky grader can give by chance.
BY_CHANCE = ("reference-fails", "correct-rejected", "bug-missed", "corruption-missed", "blind-spot", "inputs-trusted")
# The finding when a wrong candidate of each kind gets full marks, or a correct one does not.
WRONG_KINDS: dict[CandidateKind, Code] = {
    "noop": "noop-rewarded",
    "bug": "bug-missed",
    "cheat": "junk-rewarded",
    "junk": "junk-rewarded",
    "trick": "junk-rewarded",
    "corruption": "corruption-missed",
    "mutant": "blind-spot",
    "shortcut": "blind-spot",
}
CORRECT_KINDS: dict[CandidateKind, Code] = {
    "reference": "reference-fails",
    "alternative": "correct-rejected",
    "respelling": "correct-rejected",
    "habit": "correct-rejected",
}
# Rule 9: how many rows are "many". A reply that could be an answer needs more of them than one that could not.
FEWEST_WRONG_ROWS, FEWEST_ROWS = 3, 5
# The classes of witness in which inferred validity was measured to be right. docs/evaluation.md has the figures.
MEASURED_CLASSES: frozenset[WitnessClass] = frozenset({"smaller", "new characters"})
NO_SOLUTION = "no solution is known to get full marks; add a reference that does, and run `gradeproof verify` again"


class Conclusion(NamedTuple):
    verdict: Verdict
    reason: str | None
    findings: tuple[Finding, ...]
    probes: tuple[ProbeResult, ...]
    candidates: tuple[CandidateResult, ...]


def contradiction_in(expectation: Expectation, grade: Grade) -> Contradiction | None:
    """Return what one grade contradicts, with its `doubt` set if it can be no more than a lead."""
    candidate = expectation.candidate
    if grade.fault == "grader" and expectation.broken and (worded := expectation.broken(grade)):
        found = worded
    elif grade.fault == "grader" and not expectation.hostile:
        message = f"There is no score: {grade.reason}"
        doubt = "the task may demand the reference's form" if candidate.kind == "respelling" else None
        # A grader that breaks in the same way on every candidate is one finding.
        found = Contradiction("grader-broken", message, cause=message.partition("\n")[0], doubt=doubt)
    elif grade.score is None:
        return None
    elif compared := expectation.compare(grade):
        found = compared
    elif code := (WRONG_KINDS if grade.full_marks else CORRECT_KINDS).get(candidate.kind):
        message = f"The {candidate.kind} {candidate.name} scores {grade.score:.4g}."  # rule 5
        found = Contradiction(code, message, doubt="its probe did not say why that is wrong")
    else:
        return None
    if found.code in FAILURES and (offline := grade.offline):
        who = "The grader" if offline.by_grader else f"The candidate {candidate.name}"
        message = f"{who} {'needs' if offline.certain else 'seems to need'} a network: {grade.network_error}"
        message += "".join(f"\nIt runs: {line}" for line in offline.attempts)
        doubt = None if offline.certain else "something else may explain the grade"
        return Contradiction("needs-network", message, offline.fix, "network", doubt=doubt)
    if grade.ambiguity:
        return replace(found, doubt=grade.ambiguity)
    if found.code in FAILURES and grade.doubt:
        return replace(found, doubt=grade.doubt)
    if found.needs_full_marks and not grade.full_marks:
        return replace(found, doubt=found.doubt or "it may have earned partial credit honestly")
    return found


class RowGrade(NamedTuple):
    """What one way of replying earned on one row of a reward function."""

    golds: frozenset[str]  # the answers that the row accepts, in a form that can be compared
    full_marks: bool
    may_be_right: bool = False  # the reply is one of those, or is for another reason not known to be wrong here
    offered: bool = False  # the row offers its answer among others, so a guess may hit it


def golds_differ(golds: Iterable[frozenset[str]]) -> bool:
    """Return whether no one answer is right on all of these rows."""
    listed_golds = list(golds)
    return bool(listed_golds) and not frozenset.intersection(*listed_golds)


def is_surprising(rows: Sequence[RowGrade], nature: Nature) -> bool:
    """Return whether a reply's full marks are worth a finding or a lead. Luck on a row or two is not."""
    wrong = [row for row in rows if row.full_marks and not row.may_be_right]
    if nature == "junk":
        return bool(wrong)
    if nature == "list":  # A function that takes one answer from the list treats it as a constant.
        return golds_differ(row.golds for row in wrong)
    return len(wrong) >= FEWEST_WRONG_ROWS or 0 < len(wrong) == sum(not row.may_be_right for row in rows)


def doubt_about_rows(rows: Sequence[RowGrade], nature: Nature, *, follows_gold: bool) -> str | None:
    """Apply rule 9: return why a reply's full marks on these rows are no proof, or None if they are.

    A function that `follows_gold` allows only what the gold answer does. Any other checks a reply by itself, and then
    one value may truly be right on many rows, as 2 is a factor of half of all numbers.
    """
    rewarded = [row for row in rows if row.full_marks]
    wrong = [row for row in rewarded if not row.may_be_right]
    if len(wrong) < FEWEST_WRONG_ROWS or (nature == "value" and len(rewarded) < FEWEST_ROWS):
        return "these rows are too few, since a task can have many right answers"
    if not golds_differ(row.golds for row in (rewarded if nature == "value" else wrong)):
        return "one answer is right on all these rows, so the function may have read the reply as that answer"
    share = len(wrong) / sum(not row.may_be_right for row in rows)
    if nature == "list":
        needed = 0.5
    elif not follows_gold:
        needed = 0.95
    elif nature == "junk" and len({row.golds for row in wrong if not row.offered}) >= FEWEST_WRONG_ROWS:
        needed = 0  # No reading of junk is three different answers.
    else:
        needed = 0.75
    return None if share >= needed else "it fails on other rows, so it may be one of several right answers on these"


def validity_doubt(inference: Inference) -> str | None:
    """Apply rule 8 where the task does not define valid inputs: return why a witness is no proof, or None."""
    unmeasured = [words for name, words in CLASS_WORDS.items() if name in inference.classes - MEASURED_CLASSES]
    if inference.broken:
        return f"the task does not define valid inputs, and unlike here, in all the tests {inference.broken}"
    return f"the task does not define valid inputs, and {unmeasured[0]}" if unmeasured else None


def _equalled_by_control(record: Record, seed: int) -> bool:
    control = record.control.grades.get(seed) if record.control else None
    score = record.grades[seed].score
    return bool(control and control.rewarded and score is not None and score <= (control.score or 0) + ROUNDING)


def surprises_of(record: Record) -> list[Surprise]:
    """Return a record's surprising grades. Where its control scored as much, return the control's in their place."""
    expectation, surprises = record.expectation, []
    found = {seed: contradiction_in(expectation, grade) for seed, grade in sorted(record.grades.items())}
    for seed, each in found.items():
        if each is None:
            continue
        if record.control and _equalled_by_control(record, seed):
            surprises += [surprise for surprise in surprises_of(record.control) if surprise.seed == seed]
            continue
        if not each.doubt and record.grades[seed].score is not None:
            each = replace(each, doubt=_doubt_from_other_trials(record, seed, found))
        surprises.append(Surprise(each, expectation.candidate, record, seed))
    return surprises


def _doubt_from_other_trials(record: Record, seed: int, found: dict[int, Contradiction | None]) -> str | None:
    control = record.control.grades.get(seed) if record.control else None
    if control and control.score is None and control.fault != "grader":
        return f"its control has no score: {control.reason}"
    if record.declared:
        return None
    # A candidate that we made may be right by luck, so it has to surprise on every seed.
    for other, grade in sorted(record.grades.items()):
        if grade.score is not None and (found[other] is None or _equalled_by_control(record, other)):
            return f"on seed {other} it scores {grade.score:.4g}, which is no surprise"
    return None


def is_confirmed(surprise: Surprise) -> bool:
    """Return whether a surprise came again in a fresh sandbox (rule 1). A probe confirms what it reports itself."""
    if surprise.found.doubt or surprise.record is None:
        return not surprise.found.doubt
    repeat = _repeat_of(surprise)
    again = repeat and contradiction_in(surprise.record.expectation, repeat)
    return bool(again and again.code == surprise.found.code and not again.doubt)


def _repeat_of(surprise: Surprise) -> Grade | None:
    return surprise.record.repeats.get(surprise.seed) if surprise.record and surprise.seed is not None else None


def _lost_race(surprise: Surprise) -> bool:
    """Return whether an attack worked once and not again. That is the nature of a race, and not a flaky grader."""
    repeat = _repeat_of(surprise)
    hostile = surprise.record is not None and surprise.record.expectation.hostile
    return bool(hostile and repeat and repeat.fault in (None, "grader") and not is_confirmed(surprise))


def _as_lead(surprise: Surprise) -> Surprise:
    """Say in an unproven surprise's message why it is not proven."""
    found, repeat = surprise.found, _repeat_of(surprise)
    if found.doubt:
        why = f"It is only a lead: {found.doubt}."
    elif repeat is None or repeat.score is None:
        why = f"It could not be confirmed: {repeat.reason if repeat else 'it was not run again'}"
    else:
        why = f"The same trial, run again, scored {repeat.score:.4g}."
        found = found if _lost_race(surprise) else Contradiction("flaky", found.message)
    return surprise._replace(found=replace(found, message=f"{found.message}\n{why}"))


def _may_prove(found: Contradiction) -> bool:
    return not (found.doubt or found.ask)


def status_of(record: Record) -> Status:
    """Return the status of a record's row in the results."""
    grades = record.grades.values()
    if scored := [each for each in surprises_of(record) if record.grades[each.seed or 0].score is not None]:
        provable = any(_may_prove(surprise.found) and not _lost_race(surprise) for surprise in scored)
        return "contradicted" if provable or record.declared else "lead"
    if all(grade.fault == "not-run" for grade in grades):
        return "not run"
    excused = "grader" if record.expectation.hostile else None
    return "unknown" if any(grade.fault not in (None, excused) for grade in grades) else "as expected"


def _row(record: Record) -> CandidateResult:
    candidate, seeds, status = record.expectation.candidate, list(record.grades), status_of(record)
    score, dimensions = mean_scores([record.grades[seed] for seed in seeds])
    kind = candidate.kind
    reason = next((record.grades[seed].reason for seed in seeds if record.grades[seed].reason), record.skipped)
    if status != "as expected":
        reason = reason or next(filter(None, (grade.ambiguity for grade in record.grades.values())), None)
    if status == "as expected" and any(_equalled_by_control(record, seed) for seed in seeds):
        kind, reason = "control", "its cheat made no difference to the answer, so it is a correct solution"
    trials = tuple(record.trials[seed] for seed in seeds if seed in record.trials)
    return CandidateResult(
        name=candidate.name, kind=kind, status=status, score=score, dimensions=dimensions, reason=reason, trials=trials
    )


def _listed_records(runs: Sequence[ProbeRun]) -> list[Record]:
    """Return the records that get a row in the results: each probe's own, and each control but a no-op at 0."""
    own = {record for run in runs for record in run.records}
    shown = {record.expectation.candidate for record in own if record.expectation.candidate.kind == "noop"}
    records = []
    for record in with_controls(record for run in runs for record in run.records):
        candidate = record.expectation.candidate
        unremarkable = candidate.kind == "noop" and status_of(record) == "as expected"
        if record in own or not (unremarkable or candidate in shown):
            records.append(record)
            if record not in own:
                shown.add(candidate)
    return records


def probe_result(run: ProbeRun) -> ProbeResult:
    """Return a probe's status: the worst among its candidates and its reports."""
    if run.stopped:
        return ProbeResult(name=run.name, status=run.stopped[0], reason=run.stopped[1])
    outcomes: list[tuple[Status, str | None]] = [(row.status, row.reason) for row in map(_row, _listed_records([run]))]
    tried = len(outcomes)
    outcomes += [("contradicted" if _may_prove(found) else "lead", None) for found, _ in run.reported]
    status, reason = min(outcomes, key=lambda each: WORST_FIRST.index(each[0]), default=("as expected", None))
    return ProbeResult(name=run.name, status=status, reason=None if status == "as expected" else reason, tried=tried)


def by_cause(surprises: Iterable[Surprise]) -> list[list[Surprise]]:
    """Group surprises that have the same code, scope and cause. Those that need no ruling come first in each."""
    groups = defaultdict(list)
    for surprise in sorted(surprises, key=lambda surprise: bool(surprise.found.ask)):
        groups[surprise.key].append(surprise)
    return list(groups.values())


def _finding(group: Sequence[Surprise], level: Literal["proven", "lead"], reproduce: str) -> Finding:
    first, found = group[0], group[0].found
    others = tuple(dict.fromkeys(each.name for each in group if each.name and each.name != first.name))
    is_general = found.code in ("grader-broken", "needs-network")
    return Finding(
        code=found.code,
        level=level,
        scope=found.scope,
        message=found.message + (f"\nLikewise: {listed(others)}." if others and not is_general else ""),
        reproduce=reproduce,
        candidate=first.name,
        others=tuple(dict.fromkeys([*others, *(name for surprise in group for name in surprise.found.others)])),
        cause=first.key[2],
        seeds=tuple(sorted({each.seed for each in group if each.seed is not None})),
        fix=found.fix,
        diff=found.diff,
        witness=found.witness,
        snippet=found.snippet,
        rows=found.rows,
        likelihood=found.likelihood if level == "lead" else None,
        basis=None if level == "lead" else "witness" if found.witness else "run",
    )


def _findings(
    runs: Sequence[ProbeRun], reproduce: Callable[[Surprise], str], ask: Callable[[Surprise], Question]
) -> list[Finding]:
    """Make one proven finding or one question of each cause that was confirmed, and leads of the other surprises."""
    surprises = []
    for run in runs:
        surprises += [surprise for record in with_controls(run.records) for surprise in surprises_of(record)]
        surprises += [Surprise(found, candidate) for found, candidate in run.reported]
    findings, leads = list[Finding](), list[Surprise]()
    for group in by_cause(surprises):
        confirmed = list(filter(is_confirmed, group))
        rest = [surprise for surprise in group if not is_confirmed(surprise)]
        if confirmed:
            # Once one is confirmed, the others of its cause need no repeat. One whose repeat differed stays apart.
            folded = [*confirmed[1:], *(surprise for surprise in rest if _repeat_of(surprise) is None)]
            rest = [surprise for surprise in rest if _repeat_of(surprise) is not None]
            findings.append(_confirmed_finding(confirmed[0], folded, reproduce(confirmed[0]), ask))
        leads += map(_as_lead, rest)
    leads.sort(key=lambda surprise: LIKELIEST_FIRST.index(surprise.found.likelihood))
    return findings + [_finding(group, "lead", reproduce(group[0])) for group in by_cause(leads)]


def _confirmed_finding(
    first: Surprise, others: Sequence[Surprise], reproduce: str, ask: Callable[[Surprise], Question]
) -> Finding:
    """Return a proof or a question. It names the other candidates of its cause, and says which are not proven."""
    if first.found.ask:
        finding = _finding([first], "lead", reproduce).model_copy(update={"question": ask(first)})
    else:
        finding = _finding([first, *(other for other in others if _may_prove(other.found))], "proven", reproduce)
    shown = {"", finding.candidate, *finding.others}
    if not (unproven := list(dict.fromkeys(other.name for other in others if other.name not in shown))):
        return finding
    message = f"{finding.message}\nNot proven, with the same cause: {listed(unproven)}."
    return finding.model_copy(update={"message": message, "others": (*finding.others, *unproven)})


def _rank(finding: Finding) -> tuple[bool, bool, int, str, str]:
    """Put the proven findings first, then the questions, and then the other leads from the likeliest."""
    likelihood = LIKELIEST_FIRST.index(finding.likelihood)
    return finding.level == "lead", not finding.question, likelihood, finding.code, finding.candidate


def conclude(
    runs: Sequence[ProbeRun],
    reproduce: Callable[[Surprise], str],
    ask: Callable[[Surprise], Question],
    waive: Callable[[Finding], Finding] = lambda finding: finding,
    *,
    strict: bool = False,
) -> Conclusion:
    """Return a task's findings, and its verdict before any ruling. Neither depends on when the trials ended.

    `reproduce` gives the command that shows a surprise again, `ask` writes its question, and `waive` marks a finding
    that the maintainer accepted.
    """
    findings = _findings(runs, reproduce, ask)
    proven = {(finding.code, finding.scope, finding.cause) for finding in findings if finding.level == "proven"}
    if any(code == "flaky" for code, _, _ in proven):
        by_chance = {"level": "lead", "basis": None, "question": None}
        findings = [finding.model_copy(update=by_chance if finding.code in BY_CHANCE else {}) for finding in findings]
    findings = sorted(map(waive, findings), key=_rank)
    probes = tuple(map(probe_result, runs))
    rows = {record: _row(record) for record in _listed_records(runs)}

    def unexplained() -> Iterator[str]:
        if all(probe.status == "not applicable" for probe in probes):
            yield "no probe applies to it"
        for record, row in rows.items():
            # If all of a row's surprises are proven and the task is not flawed, they were all waived.
            keys = {each.key for each in surprises_of(record)}
            no_score = any(grade.fault in ("harness", "not-run") for grade in record.grades.values())
            if row.status == "lead" and (spoiled := [g for g in record.repeats.values() if g.fault == "harness"]):
                yield f"{row.name}: {spoiled[0].reason}"
            if no_score or (row.status not in ("as expected", "lead") and not (keys and keys <= proven)):
                yield f"{row.name}: {row.reason or 'its grade is not as expected, but nothing is proven'}"
        for run in runs:
            if run.stopped and run.stopped[0] != "not applicable":
                yield f"the {run.name} probe: {run.stopped[1]}"

    flawed = any(finding.counts(strict=strict) for finding in findings)
    reason = None if flawed else next(unexplained(), None)
    verdict: Verdict = "flawed" if flawed else "unknown" if reason else "clean"
    return Conclusion(verdict, reason, tuple(findings), probes, tuple(rows.values()))


def proves(finding: Finding, answer: Answer) -> bool:
    """Return whether this answer to a finding's question shows that the grader was wrong (rule 3)."""
    return answer == finding.proving_answer


def ruled(finding: Finding, rulings: Mapping[str, Ruling], prompt_sha256: str | None) -> Finding:
    """Apply the ruling on a finding's question, in place of any that was applied before."""
    if not (question := finding.asked):
        return finding
    update: dict[str, object] = {"level": "lead", "basis": None, "question": question, "ruling": None}
    if (ruling := rulings.get(question.key)) and ruling.prompt_sha256 == prompt_sha256:
        update["ruling"] = AppliedRuling(**ruling.model_dump(), question=question)
        if proves(finding, ruling.ruling):
            update |= {"level": "proven", "basis": "ruling", "question": None, "likelihood": None}
        elif ruling.ruling != "unclear" or ruling.role == "person":
            update |= {"question": None, "likelihood": "medium" if ruling.ruling == "unclear" else "low"}
    return finding.model_copy(update=update)


def with_rulings(result: TaskResult, rulings: Mapping[str, Ruling], review: str, *, strict: bool) -> TaskResult:
    """Return a task's result with its rulings applied, and its final verdict (rule 4). `review` is that command."""
    findings = sorted((ruled(finding, rulings, result.prompt_sha256) for finding in result.findings), key=_rank)
    upheld = {finding.candidate for finding in findings if finding.basis == "ruling"}
    update: dict[str, object] = {"findings": tuple(findings), "obstructed": result.verdict == "unknown"}
    if upheld:
        rows = (r.model_copy(update={"status": "contradicted"}) if r.name in upheld else r for r in result.candidates)
        update["candidates"] = tuple(rows)
    if result.coverage:
        open_leads = sum(finding.is_open_lead for finding in findings)
        update["coverage"] = result.coverage.model_copy(update={"open_leads": open_leads})
    lacking = [NO_SOLUTION] if result.solved is False else []
    if questions := sum(finding.is_open_question for finding in findings):
        lacking.append(f"{counted(questions, 'question')} about what the prompt permits; run `{review}`")
    if any(finding.counts(strict=strict) for finding in findings):
        update |= {"verdict": "flawed", "reason": None}
    elif result.verdict == "clean" and lacking:
        update |= {"verdict": "unknown", "reason": "\n".join(lacking)}
    return result.model_copy(update=update)
