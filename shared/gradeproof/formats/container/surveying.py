"""Surveys a container task: what its agent can read, and what its reference changes in the file system."""

import json
import os
import posixpath
import re
import tarfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import IO

from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.formats.container.downloads import STORE
from gradeproof.formats.container.layout import Layout, Stage, code_in
from gradeproof.formats.container.runner import started
from gradeproof.formats.readable_files import MOST_BYTES, SYSTEM, found_in, looking_command
from gradeproof.model.survey import Found, Output, Survey, VerifierFacts
from gradeproof.model.task import Candidate
from gradeproof.sandbox.machine import COMMAND_SECONDS, STATE_DELETED, STATE_FILES, Change
from gradeproof.util.files import File, spool

HARNESS = ("/solution/*", "/oracle/*", "/tests/*", "/logs/agent/*", "/logs/verifier/*", "/dev/*", f"{STORE}/*")
NOISE = (*SYSTEM, "*/__pycache__/*", "*.git/*", "*/.pytest_cache/*", "*/.config/*", "*.pid", "*.lock", "*_history")
# Other code among the tests may be a copy of what the agent is given.
TESTING = re.compile("test|grade|check|verif|eval|score|judge|oracle", re.IGNORECASE)
PATH = re.compile(r"(?<![\w/.:-])/(?:[\w.-]+/)+[\w-]+\.\w+")
LIST = "logs/agent/gradeproof-changes"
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
                before = runner.container.machine.changes()
                if runner.solve(stage).status != 0:
                    runner.raise_if_starved()
                changes = {p: kind for p, kind in runner.container.machine.changes().items() if not matches(p, HARNESS)}
                # What the container's own start changed is nobody's output, unless the prompt says so.
                ours = {p: kind for p, kind in changes.items() if p not in before or number > 1 or p in prompt}
                outputs += _outputs(runner.container, ours, prompt, outputs, number, gaps)
            state = keep_state(runner.container, changes, scratch) if scratch and len(task.stages) == 1 else None
    if not scratch:
        return Survey(tuple(outputs))
    solution = code_in(reference.files if reference else ())
    tests = dict.fromkeys(file for stage in task.stages for file in code_in(stage.tests))
    grader = tuple(file for file in tests if TESTING.search(posixpath.basename(file.path)))
    with started(task, task.facts.noops[0], trial) as runner:
        runner.set_up(task.stages[0])
        sizes = [*(len(each.data) for each in outputs), *(len(file.data) for file in solution + grader)]
        found, folder = _look(runner.container, task.stages[0], sizes, gaps)
    given = {each.path: each.data for each in found if not each.blob}
    outputs = [o._replace(earlier=given[o.path]) if o.round == 1 and o.path in given else o for o in outputs]
    words = "\n".join([prompt, *(file.data.decode(errors="replace") for file in solution)])
    asked_for = [path for path in dict.fromkeys(PATH.findall(prompt)) if path not in given and not matches(path, NOISE)]
    return Survey(
        outputs=tuple(output for output in outputs if output.data != output.earlier),
        asked_for=() if reference else tuple(asked_for),
        inputs=tuple(f for f in found if not f.blob and not matches(f.path, NOISE) and _is_used(f.path, words, folder)),
        readable=tuple(found),
        solution=solution,
        grader=grader,
        gaps=tuple(gaps),
        state=state,
        folder=folder,
        verifier=VerifierFacts(
            code="\n".join(file.data.decode(errors="replace") for file in tests),
            is_shared=any(not stage.separate for stage in task.stages),
            reads_reward_file=not task.stages[0].parser,
            artifacts=tuple(artifact.source for stage in task.stages for artifact in stage.artifacts),
        ),
    )


def left_by(
    task: Layout,
    candidate: Candidate,
    paths: Sequence[str],
    trial: Trial,
    seconds: float | None,
) -> dict[str, bytes | None]:
    """Run a candidate, within `seconds` if they are given, and return what these files then hold."""
    with started(task, candidate, trial) as runner:
        for stage in task.stages:
            runner.set_up(stage)
            if runner.solve(replace(stage, agent_seconds=seconds or stage.agent_seconds)).status is None:
                return dict.fromkeys(paths)
        return {path: runner.container.read(path, MOST_BYTES) for path in paths}


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    return f"{path}/*" in patterns or bool(_any_of(patterns).match(path))


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def _is_used(path: str, words: str, workdir: str) -> bool:
    folder, name = posixpath.split(path)
    return name in words or (folder not in (workdir, "/") and bool(re.search(rf"{re.escape(folder)}\b(?!/\w)", words)))


def _look(container: TaskContainer, stage: Stage, sizes: list[int], gaps: list[str]) -> tuple[list[Found], str]:
    """Return the files that the agent can read, and its working folder. Add to `gaps` what was left out."""
    done = container.run(
        f"pwd; {looking_command(sizes)[-1]}", COMMAND_SECONDS, stage.agent_user, most=MOST_BYTES + 4096
    )
    folder, _, archive = done.output.partition(b"\n")
    found, unseen = found_in(archive)
    gaps += unseen
    if done.status is None:
        gaps.append("looking for leaks in the rest of the image, which took too long")
    return found, os.fsdecode(folder)


def archive_of(container: TaskContainer, paths: list[str], into: IO[bytes], most: int) -> bool:
    """Write a tar of these paths to a file. Return False, and leave it empty, if that is too large or took too long."""
    container.upload([File(LIST, b"".join(os.fsencode(f".{path}\n") for path in paths if "\n" not in path))])
    done = container.run(f"cd / && tar -cf - --no-recursion -T /{LIST}", COMMAND_SECONDS, "0", most=most, into=into)
    is_whole = done.status is not None and 0 < into.tell() < most
    into.truncate(None if is_whole else 0)
    into.seek(0)
    return is_whole


def _outputs(
    container: TaskContainer,
    changes: dict[str, Change],
    prompt: str,
    earlier: list[Output],
    number: int,
    gaps: list[str],
) -> list[Output]:
    """Read the files that stage `number` created or changed."""
    folders = {posixpath.dirname(path) for path in changes}
    kept = [path for path, kind in changes.items() if kind != "deleted" and path not in folders]
    paths = sorted(path for path in kept if path in prompt or not matches(path, NOISE))
    if not paths:
        return []
    outputs, was = [], {output.path: output.data for output in earlier}
    with spool() as archive:
        if not archive_of(container, paths[:MOST_CHANGES], archive, MOST_BYTES):
            gaps.append("the reference's files that the prompt does not name, which are too large")
            archive_of(container, [path for path in paths if posixpath.basename(path) in prompt], archive, MOST_BYTES)
        with suppress(tarfile.TarError), tarfile.open(fileobj=archive, mode="r:") as tar:
            for member in tar:
                if member.isfile() and (contents := tar.extractfile(member)):
                    path, data = member.name.removeprefix("."), contents.read()
                    # That a file of the image was changed is known here; what it held comes from looking around.
                    before = was.get(path, b"" if changes.get(path) == "changed" else None)
                    outputs += [Output(path, data, before, number)] if data != was.get(path) else []
    return outputs


def keep_state(
    container: TaskContainer,
    changes: dict[str, Change],
    scratch: Path,
    largest: int = LARGEST_STATE,
    most: int = MOST_CHANGES,
) -> Path | None:
    """Save these changes in `scratch`, so that later trials can start from them. Return None if they are too many."""
    kept = sorted(path for path, kind in changes.items() if kind != "deleted" and path != "/logs")
    deleted = [path for path, kind in changes.items() if kind == "deleted"]
    if not 0 < len(kept) <= most or len(deleted) > 500:
        return None
    with (scratch / STATE_FILES).open("w+b") as archive:
        if not archive_of(container, kept, archive, largest):
            return None
    (scratch / STATE_DELETED).write_text(json.dumps(deleted))
    return scratch
