"""Describes the installed packages for the cache's keys, since a native grader may import any of them."""

import csv
import glob
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gradeproof.util.files import file_digest
from gradeproof.util.stamps import files_under, once_per_command


@once_per_command
def installed_packages(*search_path: str) -> list[list[str]]:
    """Return the releases on a search path with the files changed by hand, and the modules that others hide."""
    packages = set()
    listings = {}
    for folder in {os.path.realpath(entry) for entry in search_path}:
        with suppress(OSError):
            names = os.listdir(folder)
            packages |= {_release(folder, name) for name in names if name.endswith(".dist-info")}
            if folder.endswith("-packages"):
                packages.update(_changed_by_hand(folder))
            if folder != os.path.realpath(os.path.dirname(os.__file__)):
                listings[folder] = names
    return [sorted(packages), _shadowed(listings)]


def _shadowed(listings: dict[str, list[str]]) -> list[str]:
    """Return the libraries' modules that one on PYTHONPATH, or beside the calling program, may take the place of."""
    modules, namespaces = Counter(sys.stdlib_module_names), Counter[str]()
    installed, installed_namespaces = set(modules), set[str]()
    for folder, names in listings.items():
        folders = {name for name in names if name != "__pycache__" and os.path.isdir(f"{folder}/{name}")}
        own = {name.removesuffix(".py") for name in names if name.endswith(".py")}
        own |= {name for name in folders if glob.glob("__init__.*", root_dir=f"{folder}/{name}")}
        modules.update(own)
        namespaces.update(folders - own)
        if any(name.endswith(".dist-info") for name in names):
            installed |= own | folders
            installed_namespaces |= folders - own
    # Python imports a folder with no __init__.py last, so it can hide only a part of another such folder.
    modules.update({name: namespaces[name] for name in installed_namespaces})
    return sorted(name for name in installed if modules[name] > 1 and name.isidentifier())


def _release(folder: str, name: str) -> str:
    """Identify an installed distribution. One from a folder or a repository can change under the same version."""
    direct = not name.startswith("gradeproof-") and os.path.exists(f"{folder}/{name}/direct_url.json")
    record = f"{folder}/{name}/RECORD"
    return f"{name} {file_digest(record)}" if direct and os.path.exists(record) else name


def _changed_by_hand(folder: str) -> Iterator[str]:
    """Describe the files among installed packages that were edited, added or removed since their installation."""
    installed: dict[str, int] = {}
    for record in Path(folder).glob("*.dist-info/RECORD"):
        names = (row[0] for row in csv.reader(record.read_text(errors="replace").splitlines()) if row)
        installed |= dict.fromkeys(names, record.stat().st_mtime_ns)
    for path, status in files_under(folder):
        if status.st_mtime_ns > installed.pop(name := path[len(folder) + 1 :], -1) and ".dist-info/" not in name:
            # Each new environment has a few files of its own at the top, which must not change the key.
            is_small = "/" not in name and os.path.isfile(path)
            yield f"{name} {file_digest(path) if is_small else status.st_ctime_ns}"
    yield from (name for name in installed if not name.startswith("..") and "__pycache__" not in name)
