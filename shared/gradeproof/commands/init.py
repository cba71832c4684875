"""The `init` command: writes a noxfile, a GitHub workflow and a skill for the repository of tasks here."""

import json
import os
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from string import Template

from gradeproof.attack.guidance import SKILL, skill_text
from gradeproof.audit.runs.selection import WORKFLOW
from gradeproof.evidence.provenance import git_command, root_of
from gradeproof.formats.registry import find_tasks
from gradeproof.model.reports import InitReport
from gradeproof.sessions import targets_in
from gradeproof.util.errors import UsageError
from gradeproof.util.paths import bundled

NOXFILE = "noxfile.py"
SESSIONS = """\
from gradeproof.sessions import add_sessions

add_sessions({})
"""
ROWS = ("*.jsonl", "*.jsonl.gz", "[!.]*/*.jsonl", "[!.]*/*.jsonl.gz")


class _Template(Template):
    delimiter = "%"  # A workflow is full of $.


def init(paths: Sequence[str] = (), *, source: str | None = None, dry_run: bool = False) -> InitReport:
    """Write the files that are missing. `source` is what the workflow gives `pip install`; by default, this copy's."""
    here = Path.cwd()
    if (root := root_of(here)) and root != here:
        raise UsageError(f"GitHub reads workflows only at the top of a repository; run this in {root}")
    places = [_checked(path) for path in paths] or _places(here)
    targets = list(targets_in(places))
    if not (source := (source or _own_source()).strip()) or "${{" in source or not source.isprintable():
        raise UsageError("--source must be one argument of `pip install`, such as git+https://HOST/gradeproof@COMMIT")
    sessions = SESSIONS.format(", ".join(json.dumps(place, ensure_ascii=False) for place in places))
    texts = {
        NOXFILE: f'"""nox sessions for each task: `nox -l` lists them."""\n\n{sessions}',
        WORKFLOW: _workflow(places, source, _branch(here), publishes=any(each.has_image for each in targets)),
        f".agents/skills/{SKILL}": skill_text(),
    }
    kept = [name for name in texts if os.path.lexists(name)]
    for name in (name for name in texts if name not in kept and not dry_run):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        with open(name, "x", encoding="utf-8") as file:
            file.write(texts[name])
    notes = []
    if NOXFILE in kept and not (os.path.isfile(NOXFILE) and b"add_sessions" in Path(NOXFILE).read_bytes()):
        notes.append(f"add these lines to your {NOXFILE}:\n{sessions.strip()}")
    if WORKFLOW not in kept and ("file://" in source or source.startswith(("/", "~", "../"))):
        notes.append(f"GitHub cannot reach {source}; set GRADEPROOF_SOURCE in {WORKFLOW} to a git URL or a wheel's")
    return InitReport(
        dry_run=dry_run,
        paths=tuple(places),
        sessions=tuple(each.name for each in targets),
        source=source,
        written=tuple(name for name in texts if name not in kept),
        kept=tuple(kept),
        notes=tuple(notes),
    )


def _checked(path: str) -> str:
    """Return a path of tasks from the working folder, in a form that a workflow can hold."""
    if not os.path.exists(path) and ":" in path:
        raise UsageError(f"{path}: a repository keeps a reward function in a folder with a reward.toml; name that")
    relative = os.path.relpath(path)
    if not os.path.exists(path) or relative.split("/")[0] == "..":
        raise UsageError(f"{path}: is not in this repository; name a folder or file of its tasks")
    if "${{" in relative or not relative.isprintable():
        raise UsageError(f"{relative!r} cannot be written in a workflow; rename it")
    return f"./{relative}" if relative.startswith("-") else relative


def _places(here: Path) -> list[str]:
    """Return the folders at the top that hold tasks, so that a task added to one later is found, and files of rows."""
    sources = []
    with suppress(UsageError):
        sources = [ref.source for ref in find_tasks(here) if ref.source.is_relative_to(here)]
    places = [Path(*source.relative_to(here).parts[:1]) for source in sources]
    # A task at the top may get neighbours there.
    places = [Path()] if any(here / place in sources for place in places) else places
    for file in sorted(file for pattern in ROWS for file in here.glob(pattern) if file.parent not in sources):
        with suppress(UsageError):  # Most such files are other data.
            places += [file.relative_to(here)] if find_tasks(file) else []
    if not places:
        raise UsageError(f"{here} holds no task; name the folders of your tasks, or make one with `gradeproof new`")
    return [_checked(str(place)) for place in dict.fromkeys(places)]


def _own_source() -> str:
    """Return the requirement that installs this copy of gradeproof again, from where pip got it."""
    distribution = metadata.distribution("gradeproof")
    if not (recorded := distribution.read_text("direct_url.json")):
        return f"gradeproof=={distribution.version}"
    origin = json.loads(recorded)
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if (vcs := origin.get("vcs_info")) else origin["url"]
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"gradeproof @ {url}{folder}"


def _branch(here: Path) -> str:
    """Return the branch that others are merged into: the remote's default, else main or master, else this one."""

    def git(*arguments: str) -> str:
        with suppress(OSError):
            return subprocess.run([*git_command(here), *arguments], capture_output=True, text=True).stdout.strip()
        return ""

    remote = git("symbolic-ref", "--short", "refs/remotes/origin/HEAD").partition("/")[2]
    usual = git("branch", "--list", "main", "master", "--format=%(refname:short)").partition("\n")[0]
    return remote or usual or git("branch", "--show-current") or "main"


def _workflow(places: Sequence[str], source: str, branch: str, *, publishes: bool) -> str:
    main, set_up, publish = (
        (bundled("templates") / f"workflow/{name}.yml").read_text("utf-8") for name in ("main", "set-up", "publish")
    )
    # JSON is YAML.
    values = {"paths": shlex.join(places), "source": json.dumps(source), "branch": json.dumps(branch)}
    values["set_up"] = set_up.rstrip("\n")
    return _Template(main).substitute(values, publish=_Template(publish).substitute(values) if publishes else "")
