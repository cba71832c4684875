"""Turns a `solution.sh` or a `solution.yaml` into the `solve.sh` that the container runner starts."""

from pathlib import Path
from shlex import quote

from pydantic import BaseModel, ConfigDict, Field

from gradeproof.util.config_files import inside, read_yaml, validated
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_file

SCRIPT, KEYSTROKES = SOLUTIONS = ("solution.sh", "solution.yaml")
ENTER = {"Enter", "C-m", "KPEnter", "C-j", "^M", "^J"}


class Keystrokes(BaseModel):
    """One entry of a `solution.yaml`."""

    model_config = ConfigDict(allow_inf_nan=False)

    command: str
    min_timeout_sec: float = Field(0, ge=0)
    max_timeout_sec: float = Field(180, ge=0)
    block: bool = False
    append_enter: bool = True


class _Session(BaseModel):
    commands: list[Keystrokes]


def in_terminal(script: str) -> str:
    """Return the command that runs a script as Terminal-Bench does: from a login shell that has read `~/.bashrc`."""
    return f"bash -lic 'bash {script} 2>&1' 2> /dev/null"  # Without a terminal, that shell warns about job control.


def solution_of(folder: Path) -> Files:
    """Read the solution in a folder, or return nothing if it has none. The script wins over the YAML file."""
    if (path := inside(folder, SCRIPT)).is_file():
        script = read_file(path.resolve().parent, path.resolve().name)._replace(path=SCRIPT)
        return script, _solve([f"exec {in_terminal(f'/oracle/{SCRIPT}')}"])
    if not (path := inside(folder, KEYSTROKES)).is_file():
        return ()
    if not isinstance(entries := read_yaml(path), list):
        raise UsageError(f"{path}: is not a list of commands; start each with `- command:`")
    return (_solve(_typing(validated({"commands": entries}, path, _Session).commands)),)


def _solve(lines: list[str]) -> File:
    return File("solve.sh", "\n".join(["#!/bin/bash", *lines, ""]).encode(errors="replace"), "executable")


def _typing(entries: list[Keystrokes]) -> list[str]:
    """Return a script that types the entries into tmux, which every Terminal-Bench image must have."""
    lines = [
        "tmux new-session -x 160 -y 40 -d -s agent || exit",
        "trap 'tmux capture-pane -pJ -S - -t agent' EXIT",
        # Each entry is then one command, which is one step to leave out.
        'enter() { tmux send-keys -t agent "${@:2}"; timeout "$1" tmux wait done || exit; }',
        'press() { tmux send-keys -t agent "${@:2}"; sleep "$1"; }',
    ]
    for entry in entries:
        keys = [entry.command, "Enter"] if entry.append_enter else [entry.command]
        if entry.block and (keys[-1] in ENTER or keys[-1].endswith(("\r", "\n"))):
            keys = [key.rstrip("\r\n") for key in keys if key not in ENTER] + ["; tmux wait -S done", "Enter"]
            how = f"enter {entry.max_timeout_sec:g}"
        else:
            how = f"press {entry.min_timeout_sec:g}"
        lines.append(f"{how} {' '.join(map(quote, keys))}")
    return lines
