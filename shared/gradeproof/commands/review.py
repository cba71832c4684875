"""The `review` command: gets a ruling on each open question of a run, and records it in the task."""

import getpass
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gradeproof.audit.proof import proves, ruled
from gradeproof.audit.rulings import record, rulings_file, rulings_for
from gradeproof.audit.runs.stored import read_audit, task_now
from gradeproof.formats.base import Task
from gradeproof.formats.contents import pins_folder
from gradeproof.formats.pins import keep_out_of_image
from gradeproof.formats.registry import load_task
from gradeproof.model.findings import Finding
from gradeproof.model.results import TaskResult
from gradeproof.model.rulings import (
    MEANINGS,
    Answer,
    LeftOpen,
    Question,
    Recorded,
    ReviewReport,
    Role,
    Ruling,
    prompt_digest,
)
from gradeproof.model.task import TaskRef
from gradeproof.util.config_files import read_json
from gradeproof.util.errors import ModelError, UsageError
from gradeproof.util.text import listed, quoted

if TYPE_CHECKING:
    from gradeproof.agents.server import Model

REQUESTS_AT_ONCE = 4
SHAPE = 'write it as {"QUESTION ID": "wrong"}, or as {"QUESTION ID": {"ruling": "wrong", "reason": "..."}}'
Answers = Mapping[str, str | Mapping[str, str]]


class Asked(NamedTuple):
    """A question of the run, with the task as it is now."""

    name: str
    ref: TaskRef
    task: Task
    finding: Finding  # with the task's current ruling applied
    question: Question
    earlier: Ruling | None  # the last ruling on it, which may have lapsed


class Reply(NamedTuple):
    answer: Answer | None  # None leaves the question as it is
    reason: str = ""
    failed: bool = False


def review(
    run: str | Path,
    *,
    answers: str | Path | Answers | None = None,
    model: "Model | None" = None,
    ask: Callable[[Asked, int, int], Reply] | None = None,
    again: bool = False,
    as_model: str | None = None,
) -> ReviewReport:
    """Record rulings on a run's questions. The next `probe` or `verify` applies them to its cached trials.

    The rulings are `answers` (by question id, or a JSON file of those), a `model`'s, or what `ask` returns for each
    question, its number and their count. With `again`, those that have a ruling are asked too.
    `as_model` names the model that wrote the answers.
    Raises UsageError if the run, a task or the answers cannot be read, and then writes nothing.
    """
    if sum(source is not None for source in (answers, model, ask)) != 1:
        raise UsageError("rulings come from one source; give either --answers or --model")
    folder, report = read_audit(Path(run))
    questions: list[Asked] = []
    for result in report.tasks:
        if findings := [finding for finding in result.findings if finding.asked and not finding.accepted]:
            questions += _asked(task_now(folder, result), result, findings)
    wanted = [asked for asked in questions if again or asked.finding.question]
    replies: Iterator[tuple[Asked, Reply]]
    if answers is not None:
        replies = (pair for pair in _from_answers(questions, answers) if not (as_model and _has_person(pair[0])))
    elif model:
        replies = _from_model(model, [asked for asked in wanted if not _has_person(asked)])
    else:
        assert ask is not None
        replies = ((asked, ask(asked, number, len(wanted))) for number, asked in enumerate(wanted, 1))
    name = model.name if model else as_model
    return _recorded(str(folder), questions, replies, name or _user(), "model" if name else "person")


def _asked(ref: TaskRef, result: TaskResult, findings: Sequence[Finding]) -> Iterator[Asked]:
    task, rulings, prompt_sha256 = load_task(ref), rulings_for(ref, result), result.prompt_sha256
    if prompt_digest(task.facts.prompt) != prompt_sha256:
        raise UsageError(f"{ref.path}: its prompt has changed since that run; run `gradeproof verify` again")
    keep_out_of_image(task, pins_folder(ref), dry_run=True)  # It refuses a link before anyone is asked.
    for finding in findings:
        assert finding.asked is not None
        now = ruled(finding, rulings, prompt_sha256)
        yield Asked(result.name, ref, task, now, finding.asked, rulings.get(finding.asked.key))


def _has_person(asked: Asked) -> bool:
    """Return whether a person's ruling stands, which no model overrules."""
    return bool(asked.finding.ruling and asked.finding.ruling.role == "person")


def _from_answers(questions: Sequence[Asked], answers: str | Path | Answers) -> list[tuple[Asked, Reply]]:
    source = "the answers" if isinstance(answers, Mapping) else answers
    given = answers if isinstance(answers, Mapping) else read_json(Path(answers), SHAPE)
    if not isinstance(given, Mapping):
        raise UsageError(f"{source}: is not a JSON object; {SHAPE}")
    by_id, replies = {asked.question.id: asked for asked in questions}, []
    for id_, value in given.items():
        if id_ not in by_id:
            known = f"its questions are {listed(list(by_id))}" if by_id else "it has none"
            raise UsageError(f"{source}: the run has no question {quoted(id_)}; {known}")
        said, reason = (value.get("ruling"), value.get("reason")) if isinstance(value, Mapping) else (value, None)
        if not (answer := next((answer for answer in MEANINGS if answer == str(said).strip().lower()), None)):
            raise UsageError(f"{source}: {id_}: {quoted(said)} is no ruling; use one of {', '.join(MEANINGS)}")
        replies.append((by_id[id_], Reply(answer, str(reason or ""))))
    return replies


def _from_model(model: "Model", questions: Sequence[Asked]) -> Iterator[tuple[Asked, Reply]]:
    from gradeproof.agents.reviewer import ask_model

    def reply(asked: Asked) -> Reply:
        try:
            return Reply(*ask_model(model, asked.question.text))
        except ModelError as error:
            return Reply(None, str(error), failed=True)
        except ValueError as error:
            return Reply(None, f"the model's reply is unusable: {error}", failed=True)

    model.check()
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    try:
        yield from zip(questions, pool.map(reply, questions), strict=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _recorded(
    run: str,
    questions: Sequence[Asked],
    replies: Iterator[tuple[Asked, Reply]],
    by: str,
    role: Role,
) -> ReviewReport:
    """Write each ruling as it comes, so that an interrupt loses none."""
    recorded, files, unfinished = list[Recorded](), list[Path](), False
    left = {asked.question.id: (asked.name, "it was not answered") for asked in questions if asked.finding.question}
    try:
        for asked, (answer, reason, failed) in replies:
            id_, unfinished = asked.question.id, unfinished or failed
            if answer:
                reason, digest = reason or MEANINGS[answer], prompt_digest(asked.task.facts.prompt)
                ruling = asked.question.ruled(answer, reason, by, role, digest)
                files += [*keep_out_of_image(asked.task, pins_folder(asked.ref)), rulings_file(asked.ref)]
                record(asked.ref, asked.question.key, ruling)
                fault = proves(asked.finding, answer)
                recorded.append(Recorded(task=asked.name, id=id_, ruling=answer, by=by, reason=reason, proves=fault))
                left.pop(id_, None)
            if (answer, role) == ("unclear", "model"):
                left[id_] = asked.name, f"the model found the prompt unclear: {reason}"
            elif failed and id_ in left:
                left[id_] = asked.name, reason
    except EOFError:
        unfinished = True
    return ReviewReport(
        run=run,
        recorded=tuple(recorded),
        open=tuple(LeftOpen(task=name, id=id_, reason=why) for id_, (name, why) in left.items()),
        files=tuple(dict.fromkeys(map(os.path.relpath, files))),
        unfinished=unfinished,
    )


def _user() -> str:
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return "the maintainer"
