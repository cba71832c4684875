"""Detects a grader that uses anything outside its task. No cache key covers that, so its results are not cached.

Python's audit events report opened files, listed folders, programs and sockets. It has none for `stat`, environment
variables or failed imports, so those are hooked. This guards against accidents, not against a hostile grader.
"""

import _posixsubprocess
import builtins
import functools
import importlib
import os
import posix
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from gradeproof.formats.contents import CANDIDATES
from gradeproof.util.files import LEFT_OUT
from gradeproof.util.paths import PACKAGE

STANDARD = (f"{os.path.dirname(os.__file__)}/", f"{sysconfig.get_config_var('DESTSHARED')}/")
UNHASHED = (*CANDIDATES, "task.toml")  # the parts of a task that a trial's key leaves out
# By audit event: things that read where no hook can see, so that any use of them counts.
OPAQUE = {
    **dict.fromkeys(("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "another program"),
    **dict.fromkeys(("os.fork", "os.forkpty"), "another process"),
    **dict.fromkeys(("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname"), "a socket"),
    **dict.fromkeys(("ctypes.dlopen", "ctypes.dlsym"), "ctypes"),
    "sqlite3.connect": "SQLite",
}
READS = ("open", "os.listdir", "os.scandir", "os.getxattr", "os.listxattr")
CREATES = ("tempfile.mkstemp", "tempfile.mkdtemp")
EVENTS = frozenset([*OPAQUE, *READS, *CREATES, "import"])
# Packages that are known to open files only through Python, and whose variables only tune their speed.
KNOWN = ("gradeproof", "numpy", "pydantic", "pydantic_core", "typing_extensions", "yaml")
# gradeproof's own files that call or import a grader's code. What its other files do is never the grader's doing.
CALLERS = {f"{PACKAGE}/formats/native/{name}.py" for name in ("grader", "isolation", "shapes/functions")}


class Watch:
    """Hooks this process permanently, and keeps in `used` the first thing outside the task that the grader uses."""

    def __init__(self, folder: Path, libraries: tuple[str, ...]) -> None:
        self.used: str | None = None
        self._folder = f"{folder}/"
        self._libraries = libraries
        self._unhashed = tuple(f"{folder}/{name}/" for name in (*UNHASHED, *LEFT_OUT))
        self._made = {f"{os.devnull}/"}
        self._search_path = {os.path.abspath(entry) for entry in sys.path}
        self._known = tuple(f"{library}{name}/" for library in libraries for name in KNOWN)
        # What these did as they were imported was not watched.
        self._loaded = {name.partition(".")[0] for name in sys.modules} - {*KNOWN, *sys.stdlib_module_names}
        _before("__import__", self._see_import, builtins)
        _before("import_module", self._see_import, importlib)
        for name in ("stat", "lstat", "access", "readlink", "statvfs"):
            _before(name, self._see_stat, os, posix)
        _before("getcwd", lambda frame: self._note("the working folder", frame), os)
        _before("fork_exec", lambda frame, *_: self._note("another program", frame), _posixsubprocess)
        _before("__getitem__", lambda frame, _, name: self._note(f"the variable {name}", frame), type(os.environ))
        _before("__iter__", lambda frame, _: self._note("the environment", frame), type(os.environ))
        sys.meta_path.append(self)
        sys.addaudithook(self._see_event)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last import hook, note a module that was not found. It may be there in another run."""
        frame: FrameType | None = sys._getframe(1)
        while frame and (_importing(frame) or frame.f_code.co_filename == __file__):
            frame = frame.f_back
        # Packages try many optional modules, and installing one changes the key.
        if path is None and frame and not self._is_unknown_package(frame.f_code.co_filename):
            self._note(f"the missing module {name}", frame)

    def _see_import(self, frame: FrameType, name: str = "", *more: Any, **_: object) -> None:
        is_relative = len(more) == 4 and more[3]
        if (top := name.partition(".")[0]) in self._loaded and not is_relative:
            file = getattr(sys.modules.get(top), "__file__", None) or ""
            if self._is_unknown_package(file) and not self._is_known(frame.f_code.co_filename):
                self._note(f"the package {top} as the calling program imported it", frame)

    def _is_unknown_package(self, file: str) -> bool:
        return file.startswith(self._libraries) and not self._is_known(file)

    def _is_known(self, file: str) -> bool:
        """Return whether a file is of the standard library, or of a known package."""
        is_standard = file.startswith(STANDARD) and "-packages/" not in file
        return is_standard or file.startswith(self._known)

    def _see_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in EVENTS:
            return
        frame = sys._getframe(1)
        if event in OPAQUE:
            self._note(OPAQUE[event], frame)
        elif event == "import":  # It comes with a file only for a compiled module, which opens files unseen.
            if arguments[1] and not self._is_known(arguments[1]):
                self._note(f"the compiled module {arguments[0]}", frame)
        elif event in CREATES:
            if self._by_grader(frame, own=()):
                self._made.add(f"{os.fsdecode(arguments[0])}/")
        elif not isinstance(arguments[0], int) and self._by_grader(frame, opening=event == "open"):
            path = os.fsdecode(arguments[0] or ".")
            flags = arguments[2] if event == "open" else os.O_RDONLY
            if _importing(frame) and "/__pycache__/" in path and not path.startswith(self._libraries):
                # Python trusts bytecode by its source's size and time. This error makes it compile the source.
                raise FileNotFoundError(path)
            if flags & os.O_TRUNC:
                self._made.add(f"{path}/")
            elif flags & os.O_ACCMODE != os.O_WRONLY:
                self._see_read(path, frame)
            if event == "os.scandir" and os.path.isdir(path):  # Its entries follow links with no event.
                for entry in filter(os.DirEntry.is_symlink, os.scandir(path)):
                    self._see_read(entry.path, frame)

    def _see_stat(self, frame: FrameType, path: Any = None, *_: object, **__: object) -> None:
        if isinstance(path, str | bytes | os.PathLike) and self._by_grader(frame):
            # Resolving a path looks at every folder above it.
            above = os.fsdecode(path).rstrip("/") + "/"
            if not any(root.startswith(above) for root in (self._folder, *self._libraries, *self._made)):
                self._see_read(os.fsdecode(path), frame)

    def _see_read(self, path: str, frame: FrameType) -> None:
        # Every import searches these folders. The cache's key covers a module there that hides a library's.
        if self.used or (_importing(frame) and path in self._search_path):
            return
        named, real = f"{os.path.normpath(path)}/", f"{os.path.realpath(path)}/"
        if named.startswith(self._folder):
            covered = real.startswith(self._folder) and not real.startswith(self._unhashed)
        else:
            covered = named.startswith((*self._libraries, *self._made))
        if not covered:
            self.used = real[:-1]

    def _note(self, what: str, frame: FrameType) -> None:
        if not self.used and self._by_grader(frame):
            self.used = what

    def _by_grader(
        self, frame: FrameType | None, *, opening: bool = False, own: tuple[str, ...] = (tempfile.__file__,)
    ) -> bool:
        """Return whether the grader is behind this frame's action, directly or through a library."""
        while frame:
            file = frame.f_code.co_filename
            if file in CALLERS or file.startswith(self._folder):
                return True
            if file in own or (file.startswith(f"{PACKAGE}/") and frame.f_code.co_name != "hooked"):
                return False
            # A known library that is being imported tries optional modules, and reads variables that tune it.
            if frame.f_code.co_name == "<module>" and self._is_known(file) and not opening:
                return False
            frame = frame.f_back
        return True  # a thread that the grader started


def _importing(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport"))


def _before(name: str, hook: Callable[..., object], *owners: object) -> None:
    """Replace a function of these modules or classes with one that first calls `hook` with its caller and arguments."""
    original = getattr(owners[0], name)

    @functools.wraps(original)
    def hooked(*arguments: Any, **named: Any) -> Any:
        hook(sys._getframe(1), *arguments, **named)
        return original(*arguments, **named)

    for owner in owners:
        setattr(owner, name, hooked)
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in abilities:
            abilities.add(hooked)
