"""Turns `--agent COMMAND` into a command for the sandbox, with the host files that the command needs."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from gradeproof.agents.server import Model
from gradeproof.sandbox.protocol import CANDIDATE
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_file, read_folder, real_path

MAX_MIB = 128
MAX_FILES = 10_000
# Never copied: the image has its own programs and system files.
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/etc", "/dev", "/proc", "/sys")
QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
SHELL_SYNTAX = re.compile(r"[;|&<>$`*(\n]|^\s*\w+=")


@dataclass(frozen=True)
class Command:
    """The user's agent program: its command line, the files to copy into the sandbox, and its time limit."""

    words: tuple[str, ...]  # with host paths replaced by sandbox paths
    files: Files
    seconds: float

    @classmethod
    def parse(cls, text: str, folder: Path | None, seconds: float) -> "Command":
        """Parse a command line, and collect the host files that it names and everything in `folder`."""
        needs_shell = SHELL_SYNTAX.search(QUOTED.sub("", text)) or "$" in re.sub("'[^']*'", "", text)
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        lexer.commenters = ""
        try:
            words = list(lexer)
        except ValueError as error:
            raise UsageError(f"the agent's command cannot be read ({error}); quote it as for a shell") from None
        if not words or not 0 < seconds <= 86_400:
            raise UsageError("the agent needs a command, and a time limit above 0 and at most 86,400 seconds")
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder; give the one that holds the agent's files")
        files = {f.path: f for f in (read_folder(folder, most_mib=MAX_MIB, most_files=MAX_FILES) if folder else ())}
        moved = {word: inside for index, word in enumerate(words) if (inside := bring_in(words, index, folder, files))}
        if needs_shell:
            for word, inside in moved.items():
                whole_word = rf"""(?<![^\s'"<(;|&]){re.escape(word)}(?![^\s'">);|&])"""
                text = re.sub(whole_word, inside.replace("\\", r"\\"), text)
            return cls(("sh", "-c", text), tuple(sorted(files.values())), seconds)
        return cls(tuple(moved.get(word, word) for word in words), tuple(sorted(files.values())), seconds)


def bring_in(words: list[str], index: int, folder: Path | None, files: dict[str, File]) -> str | None:
    """Add the host file that `words[index]` names to `files`, and return its path in the sandbox, or None."""
    word = words[index]
    is_script = index > 0 and not word.startswith("-") and all(option.startswith("-") for option in words[1:index])
    # A bare name is a file only as the script, since further on it may well mean one in the workspace.
    if "/" not in word and not is_script:
        return None
    if folder and not os.path.isabs(word) and os.path.normpath(word) in files:
        return f"{CANDIDATE}/{os.path.normpath(word)}"
    path = Path(os.path.abspath(word))
    if not os.path.isfile(path) or any(map(path.is_relative_to, SYSTEM_FOLDERS)):
        return None
    if index == 0 and re.fullmatch(r"python[\d.]*", path.name):
        return "python3"  # A copy of the host's interpreter would not run in the sandbox.
    if folder and path.is_relative_to(os.path.abspath(folder)):
        return f"{CANDIDATE}/{path.relative_to(os.path.abspath(folder))}"
    real = real_path(path)
    if real.stat().st_size > MAX_MIB << 20:
        raise UsageError(f"{word} has more than {MAX_MIB} MiB; install it in the task's Dockerfile instead")
    file = read_file(real.parent, real.name)._replace(path=path.name)
    if files.setdefault(file.path, file) != file:
        raise UsageError(f"the agent has two files called {path.name}; put them in one folder, and give --agent-folder")
    return f"{CANDIDATE}/{path.name}"


Agent = Model | Command  # what can attempt a task
