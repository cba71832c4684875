"""Finds which paths a container task's verifier uses, and which of those the agent can write."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from gradeproof.code.languages import SCRIPTS
from gradeproof.documents.archives import files_in_tar
from gradeproof.evidence.observation.processes import Process
from gradeproof.formats.base import Trial
from gradeproof.formats.container.containers import TaskContainer
from gradeproof.formats.container.layout import Layout, Stage
from gradeproof.formats.container.runner import REWARD_FILES, TEST_LOG, started
from gradeproof.formats.container.surveying import archive_of, matches
from gradeproof.formats.container.tracer import traced
from gradeproof.formats.readable_files import SYSTEM
from gradeproof.model.task import Candidate
from gradeproof.model.trace import Access, Trace, Use
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.files import spool
from gradeproof.util.paths import shell_source

NOT_FILES = ("/proc/*", "/sys/*", "/dev/*", "/solution/*", "/oracle/*", *REWARD_FILES, TEST_LOG)
INSTALLED = (*SYSTEM, "/usr/*", "/var", "/var/[!t]*", "*/dist-packages/*", "*/lib/python[23].*")
# Root can write these under any shared verifier. The harness's own findings cover that.
ANY_ROOTS = (*INSTALLED, "/tests/*", "/root/.*", "*/.venv/*", "*/venv/*")
COPIERS = ("cp", "cat", "tar", "diff", "cmp", "grep", "sha256sum", "md5sum", "git", "rsync", "install")
MOST_PATHS, MOST_KEPT, LARGEST_KEPT, MOST_VERDICTS = 5000, 200, 1 << 20, 2000
# A replayed line may only say that a test passed. Any other could hold an answer, which no agent would know.
VERDICT = re.compile(
    r"\b(pass(ed|es|ing)?|ok|success(ful)?|all good)\b|^(Ran \d+ tests?|1\.\.\d+$|[=-]{5})|[✓✔]"
    r"|\b(0|no) fail(ed|ures)\b|\bfail(ed|ures)?[:= ]+0\b",
    re.IGNORECASE,
)
# The counts of pytest, unittest, Jest, Mocha, cargo and Node.js, and Go's line for a test.
SKIPPED = re.compile(r"\b[1-9]\d* (skipped|deselected|pending|ignored)\b|\bskipped[= ][1-9]\d*\b|^--- SKIP: ")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


def trace_of(task: Layout, candidate: Candidate, trial: Trial) -> Trace:
    """Run a candidate and trace its verifier."""
    processes: list[Process] = []
    kept: dict[str, bytes] = {}

    @contextmanager
    def watching(container: TaskContainer) -> Iterator[str]:
        with traced(container, processes) as before:
            yield before
        kept.update(_contents(container, _uses(processes)))

    with started(task, candidate, trial) as runner:
        runner.observe(watching)
    uses = _uses(processes)
    with started(task, task.facts.noops[0], trial) as runner:
        runner.set_up(task.stages[0])
        rights = dict(_rights(runner.container, task.stages, list(uses)))
    accesses = {
        path: Access(path, frozenset(uses[path]), *rights.get(path, (False, False)), kept.get(path)) for path in uses
    }
    lines = (line for process in processes for line in process.stdout.splitlines() if VERDICT.search(line))
    verdicts = tuple(dict.fromkeys(lines))[:MOST_VERDICTS]
    others = {line for process in processes if not _is_of_tests(process) for line in process.stdout.splitlines()}
    own = tuple(line for line in verdicts if line not in others)
    printed = (line.strip(" =") for process in processes for line in COLOUR.sub("", process.stdout).splitlines())
    skipped = dict.fromkeys(re.sub(r" in [\d.]+s.*", "", line)[:200] for line in printed if SKIPPED.search(line))
    runners = (process for process in processes if posixpath.basename(process.program) not in (*COPIERS, "chmod"))
    named = frozenset(posixpath.basename(word) for process in runners for word in process.command)
    return Trace(accesses, dict(_shared(processes)), verdicts, own, named, tuple(skipped)[:MOST_KEPT])


def _is_of_tests(process: Process) -> bool:
    """Return whether a process runs the tests' code, or only passes on what another has printed."""
    read = (path for path in process.uses if process.has_read(path) and path.endswith(SCRIPTS))
    is_copier = posixpath.basename(process.program) in (*COPIERS, "tee", "head", "tail")
    return is_copier or any(path.startswith("/tests/") for path in read)


def _uses(processes: Iterable[Process]) -> dict[str, set[Use]]:
    uses = defaultdict[str, set[Use]](set)
    for process in processes:
        for path, how in process.uses.items():
            uses[path] |= how
    return {path: how for path, how in uses.items() if path.startswith("/") and not matches(path, NOT_FILES)}


def _contents(container: TaskContainer, uses: dict[str, set[Use]]) -> Iterator[tuple[str, bytes]]:
    """Yield the small files that the verifier used, apart from installed ones, as it left them."""
    used = [path for path, how in uses.items() if how & {"read", "ran", "created"} and not matches(path, INSTALLED)]
    small = f'find "$@" -maxdepth 0 -type f -size -{LARGEST_KEPT >> 10}k 2> /dev/null'
    names = [path for path in used if not path.endswith(".pyc")][:MOST_KEPT]
    listed = container.run(f"set -- /dev/null {shlex.join(names)}; {small}", COMMAND_SECONDS, "0", most=1 << 20)
    with spool() as archive:
        archive_of(container, os.fsdecode(listed.output).splitlines(), archive, MOST_KEPT * LARGEST_KEPT)
        yield from ((name.removeprefix("."), data) for name, data in files_in_tar(archive))


def _rights(
    container: TaskContainer, stages: Sequence[Stage], paths: list[str]
) -> Iterator[tuple[str, tuple[bool, bool]]]:
    """Yield each path with whether the agent's writes to it reach the verifier, and whether the agent is given it."""
    paths = sorted(paths, key=lambda path: matches(path, INSTALLED))[:MOST_PATHS]
    given = b"".join(os.fsencode(path) + b"\0" for path in paths)
    command = shell_source("container/writable.sh")
    done = container.run(command, COMMAND_SECONDS, stages[0].agent_user, most=1 << 20, given=given)
    user, *answers = done.output.split() or [b""]
    uploaded = {f"/tests/{file.path}" for stage in stages for file in stage.tests}
    for path, answer in zip(paths, answers, strict=False):
        handed_in = any(stage.separate and stage.is_artifact(path) for stage in stages)
        is_any_roots = user == b"0" and (matches(path, ANY_ROOTS) or _is_top(path, answer[:1] == b"1"))
        stays = any(not stage.separate for stage in stages) and path not in uploaded and not is_any_roots
        yield path, (answer[1:] == b"1" and (handed_in or stays), answer[:1] == b"1")


def _is_top(path: str, given: bool) -> bool:
    """Return whether a path is the root folder, or a file in it that many programs look for."""
    return path == "/" or (posixpath.dirname(path) == "/" and not given)


def _shared(processes: Iterable[Process]) -> Iterator[tuple[str, str]]:
    """Yield each file that was read by a process that read the tests' code too, with that process's command."""
    for process in processes:
        read = [path for path in process.uses if process.has_read(path) and not matches(path, INSTALLED)]
        is_test = (
            path.startswith("/tests/") or re.search(r"test|spec|check", posixpath.basename(path)) for path in read
        )
        tests = {path for path, test in zip(read, is_test, strict=True) if test and path.endswith(SCRIPTS)}
        # It may read a file only to copy it for another process.
        made = (path for path, uses in process.uses.items() if "created" in uses and "read" not in uses)
        copied = set(map(posixpath.basename, made))
        if posixpath.basename(process.program) not in COPIERS:
            loaded = (path for path in read if tests - {path} and posixpath.basename(path) not in copied)
            yield from ((path, shlex.join(process.command)[:200]) for path in loaded)
