"""Works out what a reward function's sandbox holds: its interpreter, its import path and the user's files."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from gradeproof.documents.hf_cache import data_caches
from gradeproof.formats.reach import words_of
from gradeproof.model.reward_options import RewardOptions
from gradeproof.rewards.interpreter import Interpreter, find_interpreter
from gradeproof.rewards.subject import Subject
from gradeproof.rewards.view import View, is_project, repository_of, used_by, view_of
from gradeproof.util.errors import UsageError
from gradeproof.util.stamps import is_personal, named_by, once_per_command


@dataclass(frozen=True)
class Site:
    """What one sandbox holds. Tasks with equal sites share it, and so its imports."""

    interpreter: Interpreter
    code: str  # what is imported there
    folder: Path  # the working folder
    imports: tuple[Path, ...]  # the user's folders that modules are found in
    view: View = field(repr=False)
    variables: tuple[str, ...] = ()
    caches: tuple[tuple[Path, str], ...] = ()  # each of the user's caches of data sets, with its place among ours
    hash_seed: int = 0
    version: str = ""  # new for each command, since a cluster's worker may keep a sandbox from one to the next

    def with_variables(self, variables: tuple[str, ...]) -> "Site":
        """Return this site with these variables and the folders that they name."""
        more = view_of(tuple(path for path in named_by(variables) if not self.view.shows(path)))
        view = View(*((*own, *added) for own, added in zip(self.view, more, strict=True)))  # type: ignore[arg-type]
        return replace(self, variables=variables, view=view)


def site_of(subject: Subject, options: RewardOptions, task: Path | None = None) -> Site:
    """Show a function its own folder, its repository, and the working folder or that of its `task`."""
    interpreter = find_interpreter(options.python)
    for path in options.allow_read or ():
        if is_personal(path) or not path.exists():
            why = "holds too much that is private" if path.exists() else "is missing"
            raise UsageError(f"--allow-read {path}: {why}; name the file or the folder that the function reads")
    named = [*interpreter.projects, *(options.allow_read or ()), *filter(None, [task])]
    named += [options.data] if options.data and options.data.is_file() else []
    if subject.kind == "reasoning-gym":
        return Site(interpreter, subject.kind, Path("/"), (), view_of(tuple(named)), version=_command())
    working = task or Path.cwd()
    imports = [working] if task or is_project(working) else []
    own: list[Path] = []
    for file in subject.files:
        above = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
        folders = list(dict.fromkeys([file.parent, above, *imports, *filter(None, [repository_of(file)])]))
        # Of a folder that cannot be shown whole, the function gets what its source names.
        closed = [folder for folder in folders if folder != task and not is_project(folder)]
        named += sorted(used_by(file, closed)) if closed else [file]
        own += folders
    imports = list(dict.fromkeys(own or imports))
    named += filter(is_project, imports)
    view = view_of(tuple(named), words_for(task, subject, options) if task else None)
    code = str(subject.file or subject.module or subject.name)
    caches = tuple(data_caches()) if subject.kind != "function" else ()
    return Site(interpreter, code, working, tuple(imports), view, caches=caches, version=_command())


def words_for(task: Path, subject: Subject, options: RewardOptions) -> frozenset[str]:
    """Return the words by which a task's function may name other tasks."""
    return words_of(task, [*subject.files, *filter(None, [options.data]), *(options.allow_read or ())])


@once_per_command
def _command() -> str:
    return os.urandom(8).hex()
