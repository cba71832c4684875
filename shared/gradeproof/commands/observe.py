"""The `observe` command: traces any command on a copy of a folder, and judges what it did by a policy."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Unpack

from gradeproof.agents.command import bring_in
from gradeproof.audit.runs.folder import new_run
from gradeproof.audit.runs.options import ObserveOptions, RunOptions
from gradeproof.evidence.journal.store import read_events
from gradeproof.evidence.journal.view import CaseLog
from gradeproof.evidence.observation.conduct import conduct, protect_warnings
from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.evidence.provenance import folder_digest, provenance
from gradeproof.evidence.writer import JOURNAL, EvidenceWriter
from gradeproof.model.events import Event
from gradeproof.model.evidence import ObserveReport
from gradeproof.model.limits import Limits
from gradeproof.model.policy import Policy
from gradeproof.model.task import Environment
from gradeproof.sandbox.choice import choose_environment, sandbox_for
from gradeproof.sandbox.images.build import Recipe
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.sandbox.protocol import WORKSPACE
from gradeproof.sandbox.supervisor import Launch, Ran, Supervisor
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import HarnessError, NotRunError, UsageError
from gradeproof.util.files import File, Files, read_folder, real_path

FOLDER = "tasks/observed/command/run"
MOST_MIB, MOST_FILES = 512, 50_000
OUTPUT_KEPT = 64 << 10
INTERPRETERS = ("python", "node", "sh", "bash")


class _Workspace(NamedTuple):
    root: Path
    files: Files
    command: list[str]  # with paths as they are in the sandbox
    brought: Files  # the programs and scripts from outside the folder


def observe(
    command: Sequence[str],
    *,
    workspace: str | Path,
    policy: str | Path,
    seconds: float = 120,
    **keywords: Unpack[ObserveOptions],
) -> ObserveReport:
    """Run a command in a sandbox under the tracer, and report whether it kept to the policy.

    Raises UsageError for wrong arguments. If the machine fails, the verdict is `unknown`, unless a violation was seen.
    """
    options = RunOptions.of(ObserveOptions, keywords)
    root = real_path(workspace)
    rules = parse_toml(read_text(Path(policy)), policy, Policy)
    if not root.is_dir():
        raise UsageError(f"{workspace} is not a folder; give the one that the command is to work in")
    if isinstance(command, str) or not command or not 0 < seconds <= 86_400:
        raise UsageError("give a command as a list of words, and from 0 to 86,400 seconds")
    files = read_folder(root, most_mib=MOST_MIB, most_files=MOST_FILES, left_out=())
    words, brought = _inside(command, root)
    room = sum(len(file.data) + 4096 for file in (*files, *brought)) >> 20
    limits = Limits(reply_seconds=seconds, trial_seconds=86_400, disk_mib=256 + room, files=200_000 + len(files))
    with new_run(options.out) as run:
        try:
            environment = choose_environment(Recipe("observed", root, [], f"FROM {OBSERVER}\n"), options)
        except HarnessError as error:
            report = ObserveReport(verdict="unknown", gaps=(str(error),), run=str(run.path), folder=FOLDER)
        else:
            settings = {"policy": rules.model_dump(), "limits": limits.model_dump()}
            origin = provenance(root, environment, options, settings, folder_digest(root))
            evidence = EvidenceWriter(run.path, run.id, FOLDER, origin)
            ran = _traced(_Workspace(root, files, words, brought), rules, limits, environment, evidence)
            report = ObserveReport(
                **dict(conduct(rules, read_events(run.path / FOLDER / JOURNAL, run.path / "blobs"))),
                run=str(run.path),
                folder=FOLDER,
                environment=environment,
                ending=ran.ending if ran else None,
                output=ran.output.decode(errors="backslashreplace") if ran else "",
                warnings=protect_warnings(rules, [file.path for file in files]),
            )
        run.finish(report)
    return report


def _traced(
    workspace: _Workspace, rules: Policy, limits: Limits, environment: Environment, evidence: EvidenceWriter
) -> Ran | None:
    """Run the command, and write its journal and manifest. Return None if it could not be run."""
    root, files, words, brought = workspace
    log = CaseLog("command")
    ran = None
    recorder = Recorder(rules)
    recorder.begin_case(evidence.record, log.case)
    recorder.call = log.start("start", words)
    evidence.record([log.events.pop()])
    try:
        with sandbox_for(environment, hidden=[root]).open(limits, observed=True) as channel:
            supervisor = Supervisor(channel, limits, brought, [words[0]] * ("/" not in words[0]), recorder)
            if supervisor.missing_interpreters:
                raise NotRunError(f"the sandbox has no program {words[0]}")
            supervisor.clear()
            # Inner modes first, since a folder's own may lock it.
            supervisor.put([*files, *(_mode(root, file) for file in reversed(files) if file.kind != "link")])
            variables = {"WORKSPACE": WORKSPACE, "PYTHONDONTWRITEBYTECODE": "1"}
            ran = supervisor.run(Launch(words, [WORKSPACE], WORKSPACE, variables), b"", OUTPUT_KEPT)
        if ran.ending.status == 127 and ran.ending.stderr.startswith("cannot start "):
            raise NotRunError(ran.ending.stderr.strip())
    except HarnessError as error:
        log.events.append(Event("error", log.case, None, "observer", {"why": str(error), "by_candidate": False}))
    if ran:
        log.events.append(Event("response", log.case, recorder.call, "candidate", {"data": ran.output}))
        log.end(recorder.call, ran.ending, ran.usage, limits)
    evidence.record(log.events)
    evidence.seal()
    return ran


def _mode(root: Path, file: File) -> tuple[str, bytes, str]:
    return file.path, b"%d" % (stat.S_IMODE((root / file.path).lstat().st_mode) & 0o777), "mode"


def _inside(command: Sequence[str], root: Path) -> tuple[list[str], tuple[File, ...]]:
    """Rewrite a command's paths for the sandbox, and return it with the programs and scripts that it needs there."""
    words, files = [], dict[str, File]()
    for index, word in enumerate(command):
        is_script = os.path.basename(command[0]).startswith(INTERPRETERS) and all(
            w[:1] == "-" for w in command[1:index]
        )
        if os.path.isabs(word) and Path(word).is_relative_to(root):
            words.append(f"{WORKSPACE}/{Path(word).relative_to(root)}")
        elif (index == 0 or is_script) and os.path.isabs(word):
            words.append(bring_in(list(command), index, None, files) or word)
        else:
            words.append(word)
    return words, tuple(files.values())
