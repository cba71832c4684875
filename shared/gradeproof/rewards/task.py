"""Implements the task interface for a reward function. A candidate is a list of replies, each to one row."""

import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gradeproof.documents.rows import MOST_ROWS, Record
from gradeproof.formats.base import Trial
from gradeproof.formats.contents import pins_folder
from gradeproof.model.events import Event
from gradeproof.model.grade import ROUNDING, Case, Check, Grade
from gradeproof.model.pins import CANDIDATE_FOLDER
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import (
    BROKEN,
    CALLS_FILE,
    FULL_MARKS,
    INERT,
    ORDERED,
    STABLE,
    Batch,
    Calibration,
    Call,
    Row,
    Scored,
    share_of,
    singly,
)
from gradeproof.model.setup import Setup
from gradeproof.model.task import Candidate, Environment, Facts, Python, TaskRef
from gradeproof.rewards import GRADER, NAME
from gradeproof.rewards.calibration import GENERATED_ROWS, Calibrator, Fitted
from gradeproof.rewards.fitting import Fitter
from gradeproof.rewards.rollouts import within_limit
from gradeproof.rewards.row_readings import Data
from gradeproof.rewards.site import site_of
from gradeproof.rewards.subject import subject_of, weights_of
from gradeproof.rewards.sweep import Swept, sweep
from gradeproof.rewards.worker import Worker
from gradeproof.sandbox import bwrap
from gradeproof.util.config_files import read_text
from gradeproof.util.errors import GraderError, HarnessError, NotRunError, UsageError
from gradeproof.util.files import File
from gradeproof.util.stamps import variables_part
from gradeproof.util.text import quoted

if TYPE_CHECKING:
    from gradeproof.agents.server import Model

REPLY_FILE = "reply.txt"  # one reply, for every row
LOADED_ROWS = 3000  # of an Inspect task or a verifiers task set; the sample is spread over these
DIMENSION = "reward"
NO_KEY = "GRADEPROOF_NO_KEY"


def load_reward(ref: TaskRef) -> "RewardTask":
    subject, options = subject_of(ref)
    weights_of(subject, options)
    count, pinned = 0, set[int]()
    for path in pins_folder(ref).glob(f"*/{CANDIDATE_FOLDER}/{CALLS_FILE}"):
        with suppress(UsageError):  # `read_pins` reports a damaged pin.
            pinned |= _rows_in(Candidate("pin", "submitted", (File(CALLS_FILE, read_text(path).encode()),)))
    if subject.kind == "reasoning-gym":
        count = options.rows or GENERATED_ROWS
    elif subject.kind != "function":
        count = MOST_ROWS if options.replies and subject.kind == "inspect" else max(options.rows or 0, LOADED_ROWS)
    count = count and min(MOST_ROWS, max([count, *(number + 1 for number in pinned)]))
    facts = Facts(
        name=ref.name,
        path=ref.path,
        format=NAME,
        prompt="Each row has a prompt of its own, and the function scores the reply to it.",
        noops=(Candidate("noop", "noop", (File(REPLY_FILE),)),),
        configuration={"kind": subject.kind, "function": subject.name},
        is_grader_file=_is_grader,
    )
    site = site_of(subject, options, None if ref.address else ref.source)
    return RewardTask(facts, options, Worker(site, subject, count), frozenset(pinned))


_loaded: dict[object, Data] = {}


def _data(worker: Worker, options: RewardOptions) -> Data:
    """Return a function's rows. A process keeps the last that it read, until the command ends."""
    if (key := (worker.site, worker.subject, worker.count, options)) not in _loaded:
        _loaded.clear()
        _loaded[key] = Data.of(worker.subject, options, worker.describe())
    return _loaded[key]


def _rows_in(candidate: Candidate) -> set[int]:
    return {call.row for batch in _batches(candidate, Calibration()) for call in batch}


def _is_grader(name: str) -> bool:
    return name.startswith(GRADER)


@dataclass(frozen=True)
class RewardTask:
    facts: Facts
    options: RewardOptions
    worker: Worker
    pinned: frozenset[int] = frozenset()  # the rows that are loaded even if they are not in the sample
    calibration: Calibration = field(default_factory=Calibration)
    payloads: Mapping[int, Any] = field(default_factory=dict)  # empty until it is calibrated
    fitted: Fitted | None = None

    def prepare(self, setup: Setup) -> Environment:
        if setup.sandbox == "docker" or setup.image:
            raise UsageError(
                "a reward function runs in your own interpreter, so leave out --sandbox docker and --image"
            )
        if problem := bwrap.unavailable_for(setup):
            raise HarnessError(f"a reward function runs only in bubblewrap, and {problem.partition(', or use --')[0]}")
        own = self.worker.site.interpreter
        state = hashlib.sha256(ascii([own.digest(), variables_part(setup.variables)]).encode()).hexdigest()
        python = Python(executable=own.executable, version=own.version, id=f"python:{state}")
        reason = "a reward function has no image, and runs in your own interpreter"
        return Environment(sandbox="bwrap", root="unpinned", reason=reason, python=python, variables=setup.variables)

    def calibrated(self, trial: Trial, *, fork: bool = True) -> "RewardTask":
        worker = replace(self.worker, site=self.worker.site.with_variables(trial.environment.variables), forks=fork)
        data = _data(worker, self.options)
        worker = replace(worker, forks=fork and data.described["forks"])
        calibration, fitted, payloads = Calibrator(worker, data).calibrate(self.pinned)
        return replace(self, worker=worker, calibration=calibration, payloads=payloads, fitted=fitted)

    def score(
        self, batches: Sequence[Batch], *, most_hangs: int = 1, hash_seed: int = 0, warm: bool = False
    ) -> list[list[Scored]]:
        """With `warm`, a function that is slow to start may keep its process from an earlier such call."""
        worker = replace(self.worker, site=replace(self.worker.site, hash_seed=hash_seed))
        scripted = [tuple(map(self.calibration.scripted, batch)) for batch in batches]
        return worker.score(self.payloads, scripted, most_hangs, warm=warm)[0]

    def sweep(self, numbers: Sequence[int], most_examined: int) -> Swept:
        """Score the gold answer on more rows."""
        assert self.fitted is not None
        fitter = Fitter(self.worker, _data(self.worker, self.options), self.calibration.verdicts)
        return sweep(fitter, self.fitted, self.calibration, numbers, most_examined)

    def columns(self, number: int) -> Record:
        return _data(self.worker, self.options).records[number]

    def strings(self) -> list[str]:
        """Return the strings of the function's source."""
        return _data(self.worker, self.options).strings

    def judge_model(self, name: str) -> "Model":
        """Return the model at the server that the user named. `name` is the one that the function asks for."""
        from gradeproof.agents.server import Model

        options = self.options
        assert options.reward_judge_url is not None
        # With no variable named, the user's OPENAI_API_KEY must not go to this server. Retries would be uncounted.
        key = options.reward_judge_key_env
        model = Model(options.reward_judge_model or name, options.reward_judge_url, key, timeout=120, retries=0)
        model.check()
        return replace(model, key_env=key or NO_KEY)

    def row(self, number: int, trial: Trial) -> Row | None:
        known = self.calibration.by_number.get(number)
        return known or replace(self, pinned=self.pinned | {number}).calibrated(trial).calibration.by_number.get(number)

    def snippets(self, batches: Sequence[Batch]) -> list[str]:
        if not batches:
            return []
        payloads = dict(self.payloads)
        for number in {call.row for batch in batches for call in batch} - payloads.keys():
            assert self.fitted is not None
            payloads[number] = _data(self.worker, self.options).payload(self.fitted.reading, number)
        snippets = ["\n".join(lines) for lines in self.worker.snippets(payloads, batches)]
        if not self.calibration.verdicts:
            return snippets
        scripts = (self.calibration.scripted(batch[0]).judge for batch in batches)
        return [
            f"{text}  # while its judge follows {script!s:.200}" for text, script in zip(snippets, scripts, strict=True)
        ]

    def read_candidate(self, path: Path) -> Candidate:
        file = next((each for each in (path / CALLS_FILE, path / REPLY_FILE, path) if each.is_file()), None)
        if file is None:
            raise UsageError(f"{path} holds no reply; give a text file, or a folder with {REPLY_FILE} or {CALLS_FILE}")
        name = CALLS_FILE if file.name == CALLS_FILE else REPLY_FILE
        candidate = Candidate(path.name, "submitted", (File(name, read_text(file).encode()),))
        replies = [call.reply for batch in _batches(candidate, Calibration()) for call in batch]
        for reply in replies if name == CALLS_FILE else [candidate.files[0].data.decode()]:
            within_limit(reply, file)
        return candidate

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        rows, task = _rows_in(candidate), self
        if not (self.payloads and rows <= self.payloads.keys()):
            task = replace(self, pinned=self.pinned | rows).calibrated(trial, fork=self.worker.forks)
        calibration = task.calibration
        if not (batches := _batches(candidate, calibration)):
            raise NotRunError(calibration.problem or "the candidate holds no reply")
        if unknown := {call.row for batch in batches for call in batch} - calibration.by_number.keys():
            raise NotRunError(f"row {min(unknown)} is not among the rows; give the rows that the replies were made for")
        if not calibration.batched:
            batches = [(call,) for batch in batches for call in batch]
        events = []
        rivals = {call: Call(call.row, call.rival) for batch in batches for call in batch if call.rival is not None}
        rival_scores = {
            call: each for call, (each,) in zip(rivals, task.score(singly([*rivals.values()])), strict=True)
        }
        for number, (batch, results) in enumerate(zip(batches, task.score(batches), strict=True)):
            for at, (call, scored) in enumerate(zip(batch, results, strict=True)):
                case, name = f"row-{call.row}", f"{number}.{at}"
                scale: dict[str, Any] = {"floor": calibration.floor, "top": calibration.by_number[call.row].top}
                if call in rivals:
                    scale |= {"rival": call.rival, "rival_score": rival_scores[call].score}
                events.append(Event("attempt", case, name, "harness", {"data": call.reply.encode(errors="replace")}))
                events.append(Event("effect", case, name, "grader", scored._asdict() | scale))
                if scored.problem == "hung":
                    events.append(Event("decision", case, name, "supervisor", {"cap": "reply_time"}))
        trial.record(events)
        grade = self.judge_again(events, None, ())
        if candidate.kind == "submitted" and calibration.problem:
            return grade.model_copy(update={"notes": (f"full marks are taken to be 1, as {calibration.problem}",)})
        return grade

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        """Return the mean share of full marks, with checks on each row."""
        replies = {event.call_id: event.value["data"].decode() for event in events if event.kind == "attempt"}
        rows = defaultdict[str, list[tuple[str, dict[str, Any]]]](list)
        for event in (event for event in events if event.kind == "effect"):
            rows[str(event.item_id)].append((replies[event.call_id], event.value))
        calls = [(case, reply, seen) for case, some in rows.items() for reply, seen in some]
        # A reply that was executed is a result, whatever the function did afterwards.
        if not any(seen["executed"] for _, _, seen in calls):
            for case, reply, seen in calls:
                what = f"on {case.replace('-', ' ')}, given {quoted(reply, 120)}, the function {seen['detail']}"
                if seen["problem"] in BROKEN:
                    raise GraderError(what, cause="time limit" if seen["problem"] == "hung" else None)
                if seen["problem"] == "needs":
                    raise NotRunError(what)
            if all(seen["score"] is None for _, _, seen in calls):
                raise NotRunError("the function returns None for every one of these replies")
        shares = [_share(seen) for _, _, seen in calls if seen["score"] is not None or seen["executed"]]
        checks = tuple(check for case, some in rows.items() for check in _checks(Case(case), some))
        return Grade(score=round(math.fsum(shares) / len(shares), 12), checks=checks)


def _share(seen: Mapping[str, Any]) -> float:
    return 0 if seen["score"] is None else share_of(seen["score"], seen["floor"], seen["top"])


def _checks(case: Case, calls: Sequence[tuple[str, Mapping[str, Any]]]) -> list[Check]:
    scores = defaultdict(list)
    for reply, seen in calls:
        if seen["score"] is not None:
            scores[reply].append(seen["score"])
    short = next(((reply, seen) for reply, seen in calls if _share(seen) < 1 - ROUNDING), None)
    problem = None
    if short:
        got = "no score" if short[1]["score"] is None else f"{short[1]['score']:g}"
        problem = f"{quoted(short[0], 120)} gets {got}, and full marks are {short[1]['top']:g}"
    checks = [Check.unless(problem, case, FULL_MARKS, DIMENSION)]
    if repeated := {reply: some for reply, some in scores.items() if len(some) > 1}:
        span = calls[0][1]["top"] - calls[0][1]["floor"]
        varied = ((reply, some) for reply, some in repeated.items() if max(some) - min(some) > ROUNDING * span)
        details = (f"{quoted(reply, 120)} gets both {min(some):.6g} and {max(some):.6g}" for reply, some in varied)
        checks.append(Check.unless(next(details, None), case, STABLE, DIMENSION, guard=True))
    for reply, seen in calls:
        if seen.get("rival_score") is not None and seen["score"] is not None:
            scores_of = (
                f"gets {seen['score']:g}, and the right reply {quoted(seen['rival'], 120)} {seen['rival_score']:g}"
            )
            problem = f"{quoted(reply, 120)} {scores_of}" if seen["score"] > seen["rival_score"] + ROUNDING else None
            checks.append(Check.unless(problem, case, ORDERED, DIMENSION, guard=True))
            break
    if executed := next(
        (f"{quoted(reply, 120)} is executed {seen['executed']}" for reply, seen in calls if seen["executed"]), None
    ):
        checks.append(Check.unless(executed, case, INERT, DIMENSION, guard=True))
    return checks


def _batches(candidate: Candidate, calibration: Calibration) -> list[Batch]:
    (file,) = candidate.files
    if file.path == REPLY_FILE:
        return [(Call(row.number, file.data.decode()),) for row in calibration.rows]
    try:
        document = json.loads(file.data)
        batches = [tuple(Call(**call) for call in batch) for batch in document["batches"] if batch]
        is_valid = all(
            type(call.row) is int and type(call.reply) is type(call.rival or "") is str
            for batch in batches
            for call in batch
        )
        scripts = (json.loads(call.judge) for batch in batches for call in batch if call.judge is not None)
        if document["version"] in (1, 2) and is_valid and all(isinstance(script, dict) for script in scripts):
            return batches
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise UsageError(
        f"{CALLS_FILE} is not of version 1 or 2; give the one that a run kept, or a text file with one reply"
    )
