"""Surveys a native task: which files a candidate can read, and which the reference leaves in the workspace."""

from collections.abc import Iterator

from gradeproof.evidence.observation.conduct import may_read
from gradeproof.formats.base import Trial
from gradeproof.formats.native.runner import NativeRunner
from gradeproof.formats.native.session import Session, driven
from gradeproof.formats.native.shapes.rounds import Round, Rounds
from gradeproof.formats.readable_files import MOST_BYTES, found_in, looking_command
from gradeproof.model.limits import Limits
from gradeproof.model.snapshot import Snapshot
from gradeproof.model.survey import Found, Output, Survey
from gradeproof.sandbox.supervisor import Launch
from gradeproof.util.files import read_file, walk

LOOKING = Limits(reply_seconds=120, output_mib=2 * (MOST_BYTES >> 20))


def survey(task: NativeRunner, trial: Trial, *, whole: bool) -> Survey:
    rounds = _rounds(task, trial) if task.config.kind == "workspace" else []
    outputs = tuple(output for number, played in enumerate(rounds, 1) for output in _outputs(played, number))
    if not whole:
        return Survey(outputs)
    policy = task.config.policy
    folder = task.facts.path
    given = [Found(path, data) for path, data in _files(rounds[0].before).items()] if rounds else []
    # What the policy forbids is the tracer's to catch.
    inputs = tuple(found for found in given if not policy or may_read(policy, f"/workspace/{found.path}"))
    code = (path for path in sorted(walk(folder)) if path.endswith(".py") and task.facts.is_grader_file(path))
    grader = tuple(read_file(folder, path) for path in code)
    solution = task.reference.files
    found, gaps = list[Found](), list[str]()
    if trial.environment.image:
        with task.sandbox(trial, LOOKING, (), (), observed=False) as supervisor:
            command = looking_command([len(each.data) for each in outputs] + [len(f.data) for f in grader + solution])
            found, gaps = found_in(supervisor.run(Launch(command), b"", MOST_BYTES).output)
    readable = (*inputs, *found) if trial.environment.image or inputs else None
    return Survey(outputs, (), inputs, readable, solution, grader, tuple(gaps))


def _rounds(task: NativeRunner, trial: Trial) -> list[Round]:
    """Run the reference, and return the rounds of the first case in which it writes a file."""
    with task.started(task.reference, trial) as program:
        for case in task.grader.cases(trial.seed)[0]:
            rounds = Rounds.played(case, driven(task.grader, case, Session(program, case.id, [])))
            if any(any(_outputs(played, 0)) for played in rounds):
                return rounds
    return []


def _files(snapshot: Snapshot) -> dict[str, bytes]:
    return {path: entry.data for path, entry in snapshot.entries.items() if entry.kind == "file" and not entry.problem}


def _outputs(played: Round, number: int) -> Iterator[Output]:
    before = _files(played.before)
    for path, data in sorted(_files(played.after).items()):
        if data != before.get(path):
            yield Output(path, data, before.get(path), number)
