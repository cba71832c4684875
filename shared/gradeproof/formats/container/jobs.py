"""Turns the trials of a Harbor job into candidates, each of which puts its trial's artifacts back in their places."""

import json
import posixpath
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Any

from gradeproof.formats.container.deriving import ShellScript
from gradeproof.formats.container.layout import Layout
from gradeproof.model.task import Candidate
from gradeproof.util.config_files import inside, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_file, read_folder, real_path, under

MOST_MIB, MOST_FILES = 64, 5000  # of one artifact
NONE_KEPT = "it kept no artifacts; list the agent's files under `artifacts` in task.toml, or give Harbor --artifact"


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
        for path, file in _artifacts(kept):
            if file.kind == "folder":
                script.lines.append(f"mkdir -p {quote(path)}")
            elif file.kind == "link":
                script.lines.append(f"ln -sfn -- {quote(file.data.decode(errors='replace'))} {quote(path)}")
            else:
                script.write(path, file.data)
                script.lines += [f"chmod +x {quote(path)}"] if file.kind == "executable" else []
        if script.data:
            files += under(f"steps/{stage.name}", script.files()) if stage.name else script.files()
    if not files:
        raise UsageError(NONE_KEPT)
    return Candidate(trial.name, "submitted", tuple(sorted(files)))


def _artifacts(trial: Path) -> Iterator[tuple[str, File]]:
    """Yield each file that Harbor collected from the agent's container, with the path that it had there."""
    if not (manifest := trial / "artifacts/manifest.json").is_file():
        return
    try:
        entries = [each for each in _document(manifest) if each["status"] == "ok"]
        pairs = [(str(e["source"]), str(e["destination"])) for e in entries if e.get("service") in (None, "main")]
    except (TypeError, KeyError):
        raise UsageError(f"{manifest}: is not a manifest of Harbor's; copy it from the job again") from None
    for source, destination in pairs:
        files: Files = ()
        if (kept := inside(trial, destination)).is_dir():
            files = read_folder(kept, most_mib=MOST_MIB, most_files=MOST_FILES, left_out={"__pycache__"})
        elif kept.is_file():
            if kept.stat().st_size > MOST_MIB << 20:
                raise UsageError(f"{kept}: is larger than {MOST_MIB} MiB; leave it out of the artifacts")
            yield source, read_file(kept.parent, kept.name)
        yield from ((posixpath.join(source, file.path), file) for file in files if kept / file.path != manifest)
