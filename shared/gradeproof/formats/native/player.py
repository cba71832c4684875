"""Plays a script inside a sandbox. This source is appended to the modules that it imports from gradeproof."""

import os
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

from gradeproof.documents.codecs.plain import rewrite
from gradeproof.documents.digests import follow
from gradeproof.documents.edits import Edit

EVERY_ROUND = 0


def read(source: dict[str, Any], workspace: Path) -> bytes:
    if not source["blob"]:
        return (workspace / str(source["path"])).read_bytes()
    loose = Path(source["repository"], "objects", source["blob"][:2], source["blob"][2:])
    if loose.exists():
        return zlib.decompress(loose.read_bytes()).partition(b"\0")[2]
    return subprocess.check_output(["git", f"--git-dir={source['repository']}", "cat-file", "blob", source["blob"]])


def take(step: dict[str, Any], workspace: Path) -> None:
    path = workspace / step["path"]
    try:
        if step["edit"]:
            path.write_bytes(rewrite(path.read_bytes(), Edit(*step["edit"])))
        elif step["source"] or step["data"] is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(read(step["source"], workspace) if step["source"] else step["data"].encode("latin-1"))
        else:
            path.unlink()
    except (OSError, ValueError) as error:
        print(f"{path} is left as it is: {error}", file=sys.stderr)


def play(script: dict[str, Any], names: dict[str, Any]) -> None:
    workspace = Path(os.environ.get("WORKSPACE", "/"))
    number = int(os.environ.get("ROUND", 1))
    status = 0
    before = script["before"] if number == 1 or script["restores"] else []
    originals = {path: path.read_bytes() for step in before if (path := workspace / step["path"]).is_file()}
    after = [step for step in script["after"] if step["round"] in (number, EVERY_ROUND)]
    for step in before:
        take(step, workspace)
    if script["command"]:
        if not after and not script["restores"]:
            os.execvp(script["command"][0], script["command"])
        status = subprocess.call(script["command"])
    if script["runs"]:
        exec(read(script["runs"], workspace), names)
    for path, data in originals.items() if script["restores"] else ():
        path.write_bytes(data)
    is_linked = any(step["edit"] and step["edit"][1] == "follow" for step in after)
    linked = [step["path"] for step in after if is_linked and (workspace / step["path"]).is_file()]
    old = {name: (workspace / name).read_bytes() for name in linked}
    for step in after:
        take(step, workspace)
    for name, data in follow(old, {name: (workspace / name).read_bytes() for name in old}).items():
        (workspace / name).write_bytes(data)
    if status:
        sys.exit(status)
