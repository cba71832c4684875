"""A script as a native candidate: one program that plays it, beside the reference's files if it runs them."""

import inspect
import json
import pprint
from collections.abc import Sequence
from typing import Any

from gradeproof.formats.native import player
from gradeproof.formats.native.config import MANIFESTS, TaskConfig, command_of, rooted
from gradeproof.model.survey import FileChange, Found, Script
from gradeproof.outputs import rewriting
from gradeproof.util.files import File, Files

PLAYER = "gradeproof_script.py"


def python_program(name: str, text: str, arguments: Sequence[str] = ()) -> Files:
    """Whatever the task's own command is."""
    command = json.dumps(["python3", "-I", "-B", name, *arguments])
    return tuple(sorted([File("candidate.toml", f"command = {command}\n".encode()), File(name, text.encode())]))


def files_for(script: Script, config: TaskConfig, reference: Files) -> Files | None:
    if config.kind != "workspace" and (script.before or script.after or script.solves):
        return None
    command = command_of(reference, config.command)
    told = {
        "before": [_step(step) for step in script.before],
        "command": list(rooted(command, reference, config)) if script.solves else None,
        "runs": _source(script.runs),
        "restores": script.restores,
        "after": [_step(step) for step in script.after],
    }
    code = inspect.getsource(rewriting) + inspect.getsource(player).replace(f"from {rewriting.__name__} ", "# ")
    text = f"SCRIPT = {pprint.pformat(told, sort_dicts=False)}\n\n{code}\n\nplay(SCRIPT, globals())\n"
    if config.function:
        return (File("main.py", text.encode()),)
    kept = [file for file in reference if file.path not in MANIFESTS] if script.solves else []
    main = next((place for place, word in enumerate(command) if word.endswith(".py")), len(command))
    return tuple(sorted([*kept, *python_program(PLAYER, text, command[main + 1 :])]))


def _source(found: Found | None) -> dict[str, Any] | None:
    return found and {"path": found.path, "repository": found.repository, "blob": found.blob}


def _step(step: FileChange) -> dict[str, Any]:
    data = None if step.data is None or step.edit or step.source else step.data.decode("latin-1")
    edit = step.edit and [*step.edit[:2], list(step.edit[2])]
    return {"path": step.path, "round": step.round, "edit": edit, "source": _source(step.source), "data": data}
