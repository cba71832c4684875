"""Loads the formats and probes that other installed packages register through entry points."""

import functools
from importlib import metadata, util
from pathlib import Path
from typing import TypeVar

from gradeproof.util.errors import UsageError

Plugin = TypeVar("Plugin")
FORMATS, PROBES = "gradeproof.formats", "gradeproof.probes"


@functools.cache
def _entry_points() -> list[metadata.EntryPoint]:
    installed = metadata.entry_points()
    return sorted((entry for group in (FORMATS, PROBES) for entry in installed.select(group=group)), key=repr)


def load_plugins(group: str, kind: type[Plugin]) -> list[Plugin]:
    """Return the objects in an entry-point group. A broken one is an error, since less would be checked."""
    plugins = []
    for entry in (entry for entry in _entry_points() if entry.group == group):
        try:
            plugins.append(entry.load())
            if not isinstance(plugins[-1], kind):
                raise TypeError(f"{entry.value} is not a gradeproof.plugin.{kind.__name__}")
        except Exception as error:
            raise UsageError(f"the plug-in {entry.name} cannot be loaded ({error!r}); fix or uninstall it") from error
    return plugins


def plugin_sources() -> list[Path]:
    """Return the Python files of every package that registers a plug-in, for the cache key."""
    files = []
    for spec in filter(None, (util.find_spec(entry.module.partition(".")[0]) for entry in _entry_points())):
        folders = spec.submodule_search_locations
        files += (
            [file for folder in folders for file in Path(folder).rglob("*.py")] if folders else [Path(str(spec.origin))]
        )
    return sorted(set(files))
