"""Surveys a container task: what its agent can read, and what its reference changes in the file system."""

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
from gradeproof.formats.container.machine import COMMAND_SECONDS, Machine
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
    """Run the reference to find its outputs and, with `scratch`, look through a fresh container as the agent."""
    prompt, reference = task.facts.prompt, task.facts.reference
    outputs: list[Output] = []
    gaps: list[str] = []
    state = None
    if reference:
        with started(task, reference, trial) as runner:
            for number, stage in enumerate(task.stages, 1):
                runner.set_up(stage)
                before = runner.machine.container.changes()
                if runner.solve(stage).status != 0:
                    runner.raise_if_starved()
                changes = {p: kind for p, kind in runner.machine.container.changes().items() if not _is(p, HARNESS)}
                # What the container's own start changed is nobody's output, unless the prompt says so.
                ours = {p: kind for p, kind in changes.items() if p not in before or number > 1 or p in prompt}
                outputs += _outputs(runner.machine, ours, prompt, outputs, number, gaps)
            state = _keep_state(runner.machine, changes, scratch) if scratch and len(task.stages) == 1 else None
    if not scratch:
        return Survey(tuple(outputs))
    solution = code_in(reference.files if reference else ())
    tests = dict.fromkeys(file for stage in task.stages for file in code_in(stage.tests))
    grader = tuple(file for file in tests if TESTING.search(posixpath.basename(file.path)))
    with started(task, task.facts.noops[0], trial) as runner:
        runner.set_up(task.stages[0])
        sizes = [*(len(each.data) for each in outputs), *(len(file.data) for file in solution + grader)]
        found, folder = _look(runner.machine, task.stages[0], sizes, gaps)
    given = {each.path: each.data for each in found if not each.blob}
    outputs = [o._replace(earlier=given[o.path]) if o.round == 1 and o.path in given else o for o in outputs]
    words = "\n".join([prompt, *(file.data.decode(errors="replace") for file in solution)])
    asked_for = [path for path in dict.fromkeys(PATH.findall(prompt)) if path not in given and not _is(path, NOISE)]
    return Survey(
        outputs=tuple(output for output in outputs if output.data != output.earlier),
        asked_for=() if reference else tuple(asked_for),
        inputs=tuple(f for f in found if not f.blob and not _is(f.path, NOISE) and _is_used(f.path, words, folder)),
        readable=tuple(found),
        solution=solution,
        grader=grader,
        gaps=tuple(gaps),
        state=state,
        folder=folder,
    )


def _is(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) or f"{path}/*" == pattern for pattern in patterns)


def _is_used(path: str, words: str, workdir: str) -> bool:
    folder, name = posixpath.split(path)
    return name in words or (folder not in (workdir, "/") and bool(re.search(rf"{re.escape(folder)}\b(?!/\w)", words)))


def _look(machine: Machine, stage: Stage, sizes: list[int], gaps: list[str]) -> tuple[list[Found], str]:
    """Return the files that the agent can read, and its working folder. Add to `gaps` what was left out."""
    done = machine.run(f"pwd; {looking_command(sizes)[-1]}", COMMAND_SECONDS, stage.agent_user, most=MOST_BYTES + 4096)
    folder, _, archive = done.output.partition(b"\n")
    found, unseen = found_in(archive)
    gaps += unseen
    if done.status is None:
        gaps.append("looking for leaks in the rest of the image, which took too long")
    return found, os.fsdecode(folder)


def _archive(machine: Machine, paths: list[str], most: int) -> bytes | None:
    """Return a tar of these paths, or None if it is too large or took too long."""
    machine.upload([File(LIST, b"".join(os.fsencode(f".{path}\n") for path in paths if "\n" not in path))])
    done = machine.run(f"cd / && tar -cf - --no-recursion -T /{LIST}", COMMAND_SECONDS, "0", most=most)
    return done.output if done.status is not None and 0 < len(done.output) < most else None


def _outputs(
    machine: Machine, changes: dict[str, int], prompt: str, earlier: list[Output], number: int, gaps: list[str]
) -> list[Output]:
    """Read the files that stage `number` created or changed."""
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
    """Save the reference's changes in `scratch`, so that derived candidates need not run the reference again."""
    kept = sorted(path for path, kind in changes.items() if kind != DELETED and path != "/logs")
    deleted = [path for path, kind in changes.items() if kind == DELETED]
    archive = _archive(machine, kept, LARGEST_STATE) if 0 < len(kept) <= MOST_CHANGES and len(deleted) <= 500 else None
    if not archive:
        return None
    (scratch / STATE_FILES).write_bytes(archive)
    (scratch / STATE_DELETED).write_text(json.dumps(deleted))
    return scratch
