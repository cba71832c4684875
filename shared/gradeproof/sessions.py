"""Defines the nox sessions of a repository of tasks. A noxfile needs only `add_sessions("tasks")`.

Until it has to search for tasks, this module imports only nox, so a noxfile can use it to install the rest.
"""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import nox

COMMANDS = {
    "probe": "Show that the grader of {} can be trusted.",
    "verify": "Search the grader of {} for faults that nobody planted, and certify it.",
    "build": "Build the image of {}.",
    "publish": "Push the image of {}: give -- --registry HOST/PREFIX.",
}


class Target(NamedTuple):
    """A task's folder, or a file of tasks, that gets sessions."""

    name: str
    path: str
    has_image: bool


def targets_in(paths: Iterable[str | Path]) -> Iterator[Target]:
    """Find the tasks of any format. A file of rows is one target, and two with one name are told by their paths."""
    from gradeproof.formats.registry import find_tasks, formats

    sources = {ref.source: ref.format for path in paths for ref in find_tasks(path)}
    names = {source: source.name if source.is_dir() else source.name.partition(".")[0] for source in sources}
    uses = Counter(names.values())
    for source, name in names.items():
        path, known = os.path.relpath(source), formats().get(sources[source] or "")
        unique = name if uses[name] == 1 else path.replace("/", "-")
        yield Target(unique, f"./{path}" if path[0] == "-" else path, not known or known.has_image)


def _run_here(session: "nox.Session", *arguments: str) -> None:
    session.run(sys.executable, "-m", "gradeproof", *arguments)


def add_sessions(*tasks: str | Path | Target, run: Callable[..., None] = _run_here) -> list[str]:
    """Define probe-NAME and verify-NAME for each task, and build-NAME and publish-NAME for each that has an image.

    A path is searched for tasks, from the noxfile's folder. `run(session, *arguments)` runs gradeproof; by default,
    that of nox's own environment. The probe sessions become the default ones, and their names are returned.
    """
    import nox

    paths = [each for each in tasks if not isinstance(each, Target)]
    targets = [*(each for each in tasks if isinstance(each, Target)), *(targets_in(paths) if paths else ())]

    def register(command: str, target: Target) -> None:
        def call(session: nox.Session) -> None:
            run(session, command, target.path, *session.posargs)

        call.__doc__ = COMMANDS[command].format(target.name)
        nox.session(name=f"{command}-{target.name}", python=False, tags=[command])(call)

    for target in targets:
        for command in COMMANDS if target.has_image else ("probe", "verify"):
            register(command, target)
    probes = [f"probe-{target.name}" for target in targets]
    nox.options.sessions = [*(nox.options.sessions or ()), *probes]
    return probes
