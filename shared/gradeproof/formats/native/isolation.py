"""Keeps a grader's imports apart from those of the program that called gradeproof, whose worker is a fork of it."""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from gradeproof.util.paths import PACKAGE

_library_modules: set[str] = set()  # the names that `foreign_modules` need not look at again


class Isolation:
    """An import hook under which a task's modules win over the calling program's modules of the same name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.libraries = _libraries(*map(str, sys.path))
        self._foreign_paths = [entry for entry in sys.path if not f"{entry}/".startswith(self.libraries)]
        self._foreign_modules = foreign_modules()
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Find a module of the task, even if the calling program's own folders come before it on `sys.path`."""
        if path is None:
            spec = PathFinder.find_spec(name, [entry for entry in sys.path if entry not in self._foreign_paths])
            if spec and spec.origin and Path(spec.origin).is_relative_to(self._folder):
                return spec
        return None

    @contextmanager
    def active(self) -> Iterator[None]:
        """Hide the calling program's own modules. A grader that wants one imports it again, where a Watch sees it."""
        for name, module in self._foreign_modules.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        try:
            yield
        finally:
            for name, module in self._foreign_modules.items():
                sys.modules.setdefault(name, module)


def foreign_modules() -> dict[str, ModuleType]:
    """Return the loaded modules that belong to the calling program, and that could be imported again."""
    libraries = _libraries(*map(str, sys.path))
    located = {name: _location(sys.modules.get(name)) for name in sys.modules.keys() - _library_modules}
    foreign = {name for name, location in located.items() if location and not location.startswith(libraries)}
    _library_modules.update(located.keys() - foreign)
    # A compiled module cannot be imported twice, so its package has to stay.
    staying = {"__main__", *(name.partition(".")[0] for name in foreign if located[name].endswith(".so"))}
    return {name: sys.modules[name] for name in foreign if name.partition(".")[0] not in staying}


@functools.cache
def _libraries(*search_path: str) -> tuple[str, ...]:
    """Return the folders whose code every cache key covers: gradeproof, Python and the installed distributions."""
    roots = [str(PACKAGE), sysconfig.get_path("stdlib")]
    for entry in filter(os.path.isabs, search_path):
        if entry.endswith(("/site-packages", "/dist-packages")) or any(Path(entry).glob("*.dist-info")):
            roots.append(entry)
    return tuple({f"{path}/" for root in roots for path in (root, os.path.realpath(root))})


def _location(module: object) -> str:
    """Return a module's file, or a namespace package's folder, without the attribute access that loads a lazy one."""
    names = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    return str(names.get("__file__") or next(iter(getattr(names.get("__path__"), "_path", ())), ""))
