"""What a Harbor task's agent can read, and what the reference changes in the file system."""

import io
import json
import os
import posixpath
import re
import tarfile
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from gradeproof.formats.base import Trial
from gradeproof.formats.container.layout import Layout, Stage, code_in
from gradeproof.formats.container.machine import CHORE_SECONDS, Machine
from gradeproof.formats.container.runner import STATE_DELETED, STATE_FILES, started
from gradeproof.formats.looking import MOST_BYTES, SYSTEM, found_in, looking_command
from gradeproof.model.survey import Found, Output, Survey
from gradeproof.util.files import File

HARNESS = ("/solution/*", "/tests/*", "/logs/agent/*", "/logs/verifier/*", "/dev/*")
NOISE = (*SYSTEM, "*/__pycache__/*", "*.git/*", "*/.pytest_cache/*", "*/.config/*", "*.pid", "*.lock", "*_history")
# Other code among the tests may be a copy of what the agent is given.
TESTING = re.compile("test|grade|check|verif|eval|score|judge|oracle", re.IGNORECASE)
PATH = re.compile(r"(?<![\w/.:-])/(?:[\w.-]+/)+[\w-]+\.\w+")
LIST = "logs/agent/gradeproof-changes"
DELETED = 2
LARGEST_STATE = 128 << 20
MOST_CHANGES = 20_000


def survey(task: Layout, trial: Trial, scratch: Path | None) -> Survey:
    facts = task.facts
    outputs, found, gaps, state = list[Output](), list[Found](), list[str](), None
    solution, grader = code_in(facts.reference.files if facts.reference else ()), code_in(task.tests)
    grader = tuple(file for file in grader if TESTING.search(posixpath.basename(file.path)))
    if facts.reference:
        with started(task, facts.reference, trial) as runner:
            for number, stage in enumerate(task.stages, 1):
                runner.set_up(stage)
                before = runner.machine.container.changes()
                runner.solve(stage)
                changes = {
                    path: kind for path, kind in runner.machine.container.changes().items() if not _is(path, HARNESS)
                }
                # What the container's own start changed is nobody's output, unless the prompt says so.
                ours = {
                    path: kind
                    for path, kind in changes.items()
                    if path not in before or number > 1 or path in facts.prompt
                }
                outputs += _outputs(runner.machine, ours, facts.prompt, outputs, number, gaps)
            state = _keep_state(runner.machine, changes, scratch) if scratch and len(task.stages) == 1 else None
    if not scratch:
        return Survey(tuple(outputs))
    with started(task, facts.noops[0], trial) as runner:
        runner.set_up(task.stages[0])
        sizes = [*(len(each.data) for each in outputs), *(len(file.data) for file in solution + grader)]
        found, unseen, folder = _look(runner.machine, task.stages[0], sizes)
    given = {each.path: each.data for each in found if not each.blob}
    outputs = [o._replace(earlier=given[o.path]) if o.round == 1 and o.path in given else o for o in outputs]
    words = "\n".join([facts.prompt, *(file.data.decode(errors="replace") for file in solution)])
    inputs = [
        each for each in found if not each.blob and not _is(each.path, NOISE) and _is_used(each.path, words, folder)
    ]
    asked_for = [
        path for path in dict.fromkeys(PATH.findall(facts.prompt)) if path not in given and not _is(path, NOISE)
    ]
    return Survey(
        outputs=tuple(output for output in outputs if output.data != output.earlier),
        asked_for=() if facts.reference else tuple(asked_for),
        inputs=tuple(inputs),
        readable=tuple(found),
        solution=solution,
        grader=grader,
        gaps=(*gaps, *unseen),
        state=state,
        folder=folder,
    )


def _is(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) or f"{path}/*" == pattern for pattern in patterns)


def _is_used(path: str, words: str, workdir: str) -> bool:
    folder, name = posixpath.split(path)
    return name in words or (folder not in (workdir, "/") and bool(re.search(rf"{re.escape(folder)}\b(?!/\w)", words)))


def _look(machine: Machine, stage: Stage, sizes: list[int]) -> tuple[list[Found], list[str], str]:
    done = machine.run(f"pwd; {looking_command(sizes)[-1]}", CHORE_SECONDS, stage.agent_user, most=MOST_BYTES + 4096)
    folder, _, archive = done.output.partition(b"\n")
    found, gaps = found_in(archive)
    return (
        found,
        gaps + ["looking for leaks in the rest of the image, which took too long"] * (done.status is None),
        os.fsdecode(folder),
    )


def _archive(machine: Machine, paths: list[str], most: int) -> bytes | None:
    """None unless it is whole."""
    machine.upload([File(LIST, b"".join(os.fsencode(f".{path}\n") for path in paths if "\n" not in path))])
    done = machine.run(f"cd / && tar -cf - --no-recursion -T /{LIST}", CHORE_SECONDS, "0", most=most)
    return done.output if done.status is not None and 0 < len(done.output) < most else None


def _outputs(
    machine: Machine, changes: dict[str, int], prompt: str, earlier: list[Output], number: int, gaps: list[str]
) -> list[Output]:
    folders = {posixpath.dirname(path) for path in changes}
    kept = [path for path, kind in changes.items() if kind != DELETED and path not in folders]
    paths = sorted(path for path in kept if path in prompt or not _is(path, NOISE))
    if not paths:
        return []
    archive = _archive(machine, paths[:MOST_CHANGES], MOST_BYTES)
    if not archive:
        gaps.append("the reference's files that the prompt does not name, which are too large")
        archive = _archive(machine, [path for path in paths if posixpath.basename(path) in prompt], MOST_BYTES)
    outputs, was = [], {output.path: output.data for output in earlier}
    with suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(archive or b""), mode="r:") as tar:
        for member in tar:
            if member.isfile() and (contents := tar.extractfile(member)):
                path, data = member.name.removeprefix("."), contents.read()
                # That a file of the image was changed is known here; what it held comes from looking around.
                before = was.get(path, None if changes.get(path) else b"")
                outputs += [Output(path, data, before, number)] if data != was.get(path) else []
    return outputs


def _keep_state(machine: Machine, changes: dict[str, int], scratch: Path) -> Path | None:
    kept = sorted(path for path, kind in changes.items() if kind != DELETED and path != "/logs")
    deleted = [path for path, kind in changes.items() if kind == DELETED]
    if (
        len(kept) > MOST_CHANGES
        or len(deleted) > 500
        or not (archive := kept and _archive(machine, kept, LARGEST_STATE))
    ):
        return None
    (scratch / STATE_FILES).write_bytes(archive)
    (scratch / STATE_DELETED).write_text(json.dumps(deleted))
    return scratch
