"""Decides which of a repository's other tasks a grader may use: those that its own files mention."""

import os
import re
from collections.abc import Iterable, Set
from pathlib import Path

from gradeproof.util.files import head_of, walk

TASK_FILES = ("task.toml", "task.yaml", "reward.toml")
WORD = re.compile(r"[\w-]+")


def words_of(folder: Path, paths: Iterable[Path] = ()) -> frozenset[str]:
    """Return the words in a task's code, settings and links, and in these other paths that it uses."""
    texts = [str(folder), *map(str, paths)]
    for path in (*(folder / name for name in walk(folder)), *paths):
        if path.is_symlink():
            texts.append(os.path.realpath(path))
        if path.suffix in (".py", ".sh", ".toml") and head_of(path):
            texts.append(path.read_text(errors="replace"))
    return frozenset(WORD.findall(" ".join(texts)))


def is_unmentioned_task(folder: Path, words: Set[str]) -> bool:
    is_task = any(os.path.exists(folder / name) for name in TASK_FILES) and not os.path.exists(folder / "__init__.py")
    return is_task and not words >= set(WORD.findall(folder.name))
