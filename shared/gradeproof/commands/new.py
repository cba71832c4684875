"""The `new` command: writes a new task as a copy of one of the templates."""

import os
import re
from pathlib import Path

from gradeproof.model.reports import NewTask
from gradeproof.util.errors import UsageError
from gradeproof.util.files import read_file, real_path, walk, write_new_folder
from gradeproof.util.paths import bundled


def new_task(name: str, kind: str) -> NewTask:
    path = Path(name) if "/" in name or Path.cwd().name == "tasks" else Path("tasks", name)
    if not name or not re.fullmatch(r"\w[\w.-]{0,99}", path.name) or name.rstrip("/").endswith("."):
        raise UsageError(f"{name!r} cannot name a task; use letters, digits, _ and -, such as word_count")
    if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} is there already; choose another name")
    template = bundled("templates") / kind
    files = tuple(read_file(template, each) for each in sorted(walk(template)))
    try:
        write_new_folder(real_path(path), files)
    except OSError as error:
        raise UsageError(f"cannot write to {path} ({error.strerror}); name another place") from None
    return NewTask(name=path.name, kind=kind, path=str(path), files=tuple(f.path for f in files if f.kind != "folder"))
