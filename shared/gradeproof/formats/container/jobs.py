"""Turns the trials of a Harbor job into candidates, each of which puts its trial's artifacts back in their places."""

import json
import posixpath
from pathlib import Path
from shlex import quote
from typing import Any

from pydantic import BaseModel

from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.layout import Layout
from gradeproof.model.task import Candidate
from gradeproof.util.config_files import inside, read_text, validated
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, read_file, read_folder, real_path, under

MOST_MIB, MOST_FILES = 64, 5000  # of one artifact
NONE_KEPT = "it kept no artifacts; list the agent's files under `artifacts` in task.toml, or give Harbor --artifact"
MANIFEST = "artifacts/manifest.json"
UNREAD = "__pycache__"


class _Entry(BaseModel):
    """One artifact in a trial's manifest."""

    source: str
    destination: str
    status: str
    service: str | None = None
    exclude: list[str] | None = None


class _Result(BaseModel):
    verifier_result: dict[str, Any] | None = None


def rollouts_in(job: Path, task: Layout) -> dict[str, Candidate | str] | None:
    """Return a candidate for each of the job's trials of this task, or why it gives none. None: it is no job."""
    trials = {folder: named for folder in (job, *sorted(job.iterdir())) if (named := _task_of(folder))}
    if not trials:
        return None
    found: dict[str, Candidate | str] = {}
    for folder in (folder for folder, names in trials.items() if task.facts.name in names):
        try:
            found[folder.name] = _candidate(real_path(folder), task)
        except (UsageError, OSError) as error:
            found[folder.name] = str(error)
    return found


def _document(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: is not JSON ({error}); copy it from the job again") from None


def _task_of(folder: Path) -> set[str]:
    """Return the names of the task that a folder is a trial of. For any other folder there are none."""
    if not (folder / "config.json").is_file():
        return set()
    config = _document(folder / "config.json")
    if not (isinstance(config, dict) and "trial_name" in config and isinstance(task := config.get("task"), dict)):
        return set()
    return {posixpath.basename(str(task[key]).rstrip("/")) for key in ("path", "name") if task.get(key)}


def _candidate(trial: Path, task: Layout) -> Candidate:
    files: list[File] = []
    for stage in task.stages:
        script, kept = ShellScript(), trial / "steps" / stage.name if stage.name else trial
        for entry in _manifest(kept):
            _restore(script, entry, kept)
        if script.lines[1:]:
            files += under(f"steps/{stage.name}", script.files()) if stage.name else script.files()
    if not files:
        raise UsageError(NONE_KEPT)
    return Candidate(trial.name, "submitted", tuple(sorted(files)), recorded_rewards=_rewards(trial))


def _rewards(trial: Path) -> bytes | None:
    if not (path := inside(trial, "result.json")).is_file():
        return None
    result = validated(_document(path), path, _Result).verifier_result
    return json.dumps(result["rewards"]).encode() if result and result.get("rewards") else None


def _manifest(trial: Path) -> list[_Entry]:
    """Return the artifacts that Harbor tried to collect from the agent's container."""
    if not (path := trial / MANIFEST).is_file():
        return []
    try:
        entries = [_Entry.model_validate(entry) for entry in _document(path)]
    except (TypeError, ValueError):
        raise UsageError(f"{path}: is not a manifest of Harbor's; copy it from the job again") from None
    return [entry for entry in entries if entry.status in ("ok", "failed") and entry.service in (None, "main")]


def _restore(script: ShellScript, entry: _Entry, trial: Path) -> None:
    """Add the lines that make a path what it was after the rollout, without the files that the rollout deleted."""
    source, kept = posixpath.join("/", entry.source), inside(trial, entry.destination)
    files: dict[str, File] = {}
    if entry.status == "failed":  # Harbor found nothing there.
        script.lines.append(f"rm -rf {quote(source)}")
    elif kept.is_dir():
        rules = [UNREAD, *(rule.strip("/").removeprefix("./") for rule in entry.exclude or ())]
        spared = " ".join(f"! -path {quote(f'*/{rule}{below}')}" for rule in rules for below in ("", "/*"))
        script.lines.append(f"mkdir -p {quote(source)}; (cd {quote(source)} && find . -mindepth 1 {spared} -delete)")
        found = read_folder(kept, most_mib=MOST_MIB, most_files=MOST_FILES, left_out={UNREAD})
        files = {posixpath.join(source, file.path): file for file in found if kept / file.path != trial / MANIFEST}
    elif kept.is_file():
        if kept.stat().st_size > MOST_MIB << 20:
            raise UsageError(f"{kept}: is larger than {MOST_MIB} MiB; leave it out of the artifacts")
        files = {source: read_file(kept.parent, kept.name)}
    for path, file in files.items():
        if file.kind == "link":
            script.lines.append(f"ln -sfn -- {quote(file.data.decode(errors='replace'))} {quote(path)}")
            continue
        if file.kind == "folder":
            script.lines.append(f"mkdir -p {quote(path)}")
        else:
            script.write(path, file.data)
        if (mode := (kept / posixpath.relpath(path, source)).stat().st_mode & 0o777) != 0o644:
            script.lines.append(f"chmod {mode:o} {quote(path)}")
