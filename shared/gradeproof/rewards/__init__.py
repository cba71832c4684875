"""Reward functions: each is one task, whose cases are its rows and whose candidates are replies to them."""

from collections.abc import Mapping, Set
from fnmatch import fnmatchcase
from pathlib import Path

from gradeproof.formats.base import Format, Task
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.task import TaskRef
from gradeproof.rewards.subject import SETTINGS, parse_address, subject_of
from gradeproof.util.errors import UsageError
from gradeproof.util.stamps import stamp_of

NAME = "reward"
GRADER = "grader:"  # begins the names of the inputs that `recheck` needs unchanged


def _claims(path: Path, names: Set[str]) -> bool:
    return SETTINGS in names and not {"task.toml", "task.yaml"} & set(names)


def _addressed(address: str, options: RewardOptions) -> list[TaskRef]:
    if not (subject := parse_address(address, Path.cwd())):
        return []
    subjects = [subject]
    if subject.kind == "reasoning-gym" and set(subject.name) & set("*?["):
        from gradeproof.rewards.worker import gym_names

        subjects = [subject._replace(name=name) for name in gym_names(options) if fnmatchcase(name, subject.name)]
        if not subjects:
            raise UsageError(f"{address} matches no data set; reasoning-gym:* takes them all")
    return [
        TaskRef(NAME, each.file or Path.cwd() / each.kind, each.task_name, each.address, options) for each in subjects
    ]


def _inputs(ref: TaskRef) -> Mapping[str, Path | str]:
    from gradeproof.documents.rows import shards_in
    from gradeproof.rewards.site import site_of

    subject, options = subject_of(ref)
    site = site_of(subject, options, None if ref.address else ref.source)
    files = {"data": options.data, "replies": options.replies}
    if options.data and options.data.is_dir():
        files |= {f"data {shard.relative_to(options.data)}": shard for shard in shards_in(options.data)}
    chosen = options._replace(data=None, replies=None, python=None)

    def name_of(path: str | Path) -> str:
        """Name a task's own files from its folder, so that a copy of it has the same digest."""
        return f"{path}/".removeprefix(f"{ref.source}/")

    return {
        **{f"{key}:": path for key, path in files.items() if path and path.is_file()},
        **site.view.inputs(name_of),
        **{f"{GRADER}file{at or ''}": file for at, file in enumerate(subject.files)},
        **{f"cache:{copy}": stamp_of(cache) for cache, copy in site.caches},
        f"{GRADER}name": f"{subject.kind} {subject.module} {subject.name}",
        **({f"{GRADER}parts": ascii([part.module for part in subject.parts])} if subject.parts else {}),
        "options:": ascii([chosen, *map(name_of, (site.folder, *site.imports))]),
        "interpreter:": site.interpreter.digest(),
    }


def _reach(ref: TaskRef) -> Set[str]:
    from gradeproof.rewards.site import words_for

    return words_for(ref.source, *subject_of(ref))


def _load(ref: TaskRef) -> Task:
    from gradeproof.rewards.task import load_reward

    return load_reward(ref)


FORMAT = Format(NAME, _claims, _load, addressed=_addressed, inputs=_inputs, reach=_reach)
