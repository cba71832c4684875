"""Turns a `Script` into a native task's candidate."""

import inspect
import json
import pprint
from collections.abc import Sequence
from typing import Any

from gradeproof.documents import digests, edits
from gradeproof.documents.codecs import plain
from gradeproof.formats.native import player
from gradeproof.formats.native.config import MANIFESTS, TaskConfig, command_of, rooted
from gradeproof.model.survey import FileChange, Found, Script
from gradeproof.util.files import File, Files

PLAYER = "gradeproof_script.py"


def python_program(name: str, text: str, arguments: Sequence[str] = ()) -> Files:
    """Return the files of a one-file Python candidate, with a manifest that overrides the task's command."""
    command = json.dumps(["python3", "-I", "-B", name, *arguments])
    return tuple(sorted([File("candidate.toml", f"command = {command}\n".encode()), File(name, text.encode())]))


def files_for(script: Script, config: TaskConfig, reference: Files) -> Files | None:
    """Return the files of a candidate that follows a script, or None if no candidate of this task can."""
    if script.program:
        return python_program("main.py", script.program)
    after = (
        *script.after,
        *(FileChange(path, data, round=player.EVERY_ROUND) for path, data in script.planted.items()),
    )
    if config.kind != "workspace" and (script.before or after or script.solves):
        return None
    if any(step.edit and step.edit[0] not in plain.FORMS for step in (*script.before, *script.after)):
        return None  # The files differ from case to case, and the sandbox has no library to edit these.
    command = command_of(reference, config.command)
    fields = {
        "before": [_step(step) for step in script.before],
        "command": list(rooted(command, reference, config)) if script.solves else None,
        "runs": _source(script.runs),
        "restores": script.restores,
        "after": [_step(step) for step in after],
    }
    code = "".join(map(inspect.getsource, (edits, plain, digests, player))).replace("\nfrom gradeproof.", "\n# ")
    text = f"SCRIPT = {pprint.pformat(fields, sort_dicts=False)}\n\n{code}\n\nplay(SCRIPT, globals())\n"
    if config.function:
        return (File("main.py", text.encode()),)
    kept = [file for file in reference if file.path not in MANIFESTS] if script.solves else []
    main = next((index for index, word in enumerate(command) if word.endswith(".py")), len(command))
    return tuple(sorted([*kept, *python_program(PLAYER, text, command[main + 1 :])]))


def _source(found: Found | None) -> dict[str, Any] | None:
    return found and {"path": found.path, "repository": found.repository, "blob": found.blob}


def _step(step: FileChange) -> dict[str, Any]:
    data = None if step.data is None or step.edit or step.source else step.data.decode("latin-1")
    edit = step.edit and json.loads(json.dumps(step.edit))
    return {"path": step.path, "round": step.round, "edit": edit, "source": _source(step.source), "data": data}
