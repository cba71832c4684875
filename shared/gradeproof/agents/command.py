"""A program of the user's as the agent, with the files that it needs in the sandbox."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from gradeproof.sandbox.protocol import CANDIDATE
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files, read_file, read_folder, real_path

MOST_MIB, MOST_FILES = 128, 10_000
# The image has its own.
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/etc", "/dev", "/proc", "/sys")
QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
SHELL_SYNTAX = re.compile(r"[;|&<>$`*(\n]|^\s*\w+=")


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # as they are in the sandbox
    files: Files
    seconds: float

    @classmethod
    def parse(cls, text: str, folder: Path | None, seconds: float) -> "Command":
        """The files of this machine that it names are copied, and so is all of `folder`."""
        needs_shell = SHELL_SYNTAX.search(QUOTED.sub("", text)) or "$" in re.sub("'[^']*'", "", text)
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            words = list(lexer)
        except ValueError as error:
            raise UsageError(f"the agent's command cannot be read ({error}); quote it as for a shell") from None
        if not words or not 0 < seconds <= 86_400:
            raise UsageError("the agent needs a command, and from 0 to 86,400 seconds")
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder; give the one that holds the agent's files")
        files = {f.path: f for f in (read_folder(folder, most_mib=MOST_MIB, most_files=MOST_FILES) if folder else ())}
        moved = {word: inside for place, word in enumerate(words) if (inside := bring_in(words, place, folder, files))}
        if needs_shell:
            for word, inside in moved.items():
                text = re.sub(
                    rf"""(?<![^\s'"<(;|&]){re.escape(word)}(?![^\s'">);|&])""", inside.replace("\\", r"\\"), text
                )
            return cls(("sh", "-c", text), tuple(sorted(files.values())), seconds)
        return cls(tuple(moved.get(word, word) for word in words), tuple(sorted(files.values())), seconds)


def bring_in(words: list[str], place: int, folder: Path | None, files: dict[str, File]) -> str | None:
    """What a word becomes in the sandbox, if it names a file here. The file is added to `files`."""
    word = words[place]
    is_script = place > 0 and not word.startswith("-") and all(option.startswith("-") for option in words[1:place])
    # A bare name is a file only as the script, since further on it may well mean one in the workspace.
    if "/" not in word and not is_script:
        return None
    if folder and not os.path.isabs(word) and os.path.normpath(word) in files:
        return f"{CANDIDATE}/{os.path.normpath(word)}"
    path = Path(os.path.abspath(word))
    if not os.path.isfile(path) or any(map(path.is_relative_to, SYSTEM)):
        return None
    if place == 0 and re.fullmatch(r"python[\d.]*", path.name):
        return "python3"  # A copy of this machine's would not run there.
    if folder and path.is_relative_to(os.path.abspath(folder)):
        return f"{CANDIDATE}/{path.relative_to(os.path.abspath(folder))}"
    real = real_path(path)
    if real.stat().st_size > MOST_MIB << 20:
        raise UsageError(f"{word} has more than {MOST_MIB} MiB; install it in the task's Dockerfile instead")
    file = read_file(real.parent, real.name)._replace(path=path.name)
    if files.setdefault(file.path, file) != file:
        raise UsageError(f"the agent has two files called {path.name}; put them in one folder, and give --agent-folder")
    return f"{CANDIDATE}/{path.name}"
