"""Finds the user's Python interpreter, and the folders that it needs."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from gradeproof.util.errors import UsageError
from gradeproof.util.paths import observer_source
from gradeproof.util.stamps import host_part, is_personal, once_per_command, stamp_of
from gradeproof.util.text import last_lines

OLDEST = (3, 9)
LIBRARY_FOLDERS = ("site-packages", "dist-packages", "lib-dynload")
# What programs need of an installation. Its other files, such as pip.conf and .condarc, can hold passwords.
PARTS = ("bin", "lib*", "include", "share", "ssl", "nltk_data", "*-linux-*", "pyvenv.cfg")


class Interpreter(NamedTuple):
    executable: str
    version: str
    path: tuple[str, ...]  # its sys.path
    prefixes: tuple[str, ...]
    user_base: str

    @property
    def libraries(self) -> list[Path]:
        """The folders of the standard library and of installed packages."""
        return [path for path in map(Path, self.path) if path.name in LIBRARY_FOLDERS or (path / "os.py").is_file()]

    @property
    def projects(self) -> list[Path]:
        """The user's own folders that it imports from: those of PYTHONPATH, and of editable installs."""
        libraries = self.libraries
        found = [path for path in map(Path, self.path) if path not in libraries and path.exists()]
        for record in (record for folder in libraries for record in folder.glob("*.dist-info/direct_url.json")):
            with suppress(OSError, ValueError, LookupError):
                if (origin := json.loads(record.read_bytes()))["dir_info"]["editable"]:
                    found.append(Path(unquote(urlsplit(origin["url"]).path)))
        return found

    @property
    def folders(self) -> list[Path]:
        """What a sandbox must show for it to start, including each link on the way to its executable."""
        found, link = self.libraries, Path(self.executable)
        for prefix in set(map(Path, self.prefixes)) - {Path("/usr")}:
            is_own = not (is_personal(prefix) or prefix == Path(self.user_base))
            found += [path for part in (PARTS if is_own else ["lib/libpython*"]) for path in prefix.glob(part)]
        while link.is_symlink():
            found.append(link if is_personal(link.parent) else link.parent)
            link = Path(os.path.normpath(link.parent / os.readlink(link)))
        found.append(link)
        found += [path.resolve() for path in found]
        return sorted({path for path in found if set(path.parents).isdisjoint(found)})

    @property
    def hidden(self) -> list[Path]:
        """The packages of a virtual environment's base that it does not use. A sandbox covers them.

        Those under /usr stay, since the system's programs need them.
        """
        libraries = self.libraries
        used = [path.resolve() for path in (*map(Path, self.path), *self.projects)]
        for folder in filter(Path.is_dir, libraries):
            used += [Path(entry).resolve() for entry in list(os.scandir(folder)) if entry.is_symlink()]
        bases = (folder / "site-packages" for folder in libraries if (folder / "os.py").is_file())
        own = (path for path in bases if path.is_dir() and path == path.resolve() and not path.is_relative_to("/usr"))
        return [path for path in own if not any(each.is_relative_to(path) for each in used)]

    def digest(self) -> str:
        """Hash the version, the state of every installed file that is shown, and that of the system's programs."""
        hidden, shown = tuple(map(str, self.hidden)), (*self.folders, Path("/usr/bin"), Path("/usr/local/bin"))
        stamps = [stamp_of(path.resolve(), hidden) for path in shown]
        return hashlib.sha256(ascii([self.version, self.path, stamps, host_part()]).encode()).hexdigest()


def find_interpreter(python: str | None) -> Interpreter:
    """Return the interpreter that is named, or else that of the active environment, or else gradeproof's own."""
    active = os.environ.get("VIRTUAL_ENV") or (sys.prefix == sys.base_prefix and os.environ.get("CONDA_PREFIX"))
    named = python or active or sys.executable
    if not (program := shutil.which(f"{named}/bin/python" if os.path.isdir(named) else named)):
        raise UsageError(f"{named} is not a Python interpreter; give --python a program, or a virtual environment")
    return _asked(os.path.abspath(program))


@once_per_command
def _asked(program: str) -> Interpreter:
    command = [program, "-B", "-c", observer_source("rewards/describe_python.py")]
    try:
        done = subprocess.run(command, capture_output=True, timeout=60, stdin=subprocess.DEVNULL)
        executable, version, path, prefixes, user_base = json.loads(done.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError) as error:
        raise UsageError(f"{program} cannot be run ({error}); give --python another interpreter") from None
    except (ValueError, IndexError, TypeError):
        said = last_lines(done.stderr.decode(errors="replace"), 1) or "it gave no answer"
        raise UsageError(f"{program} does not run Python ({said}); give --python another interpreter") from None
    if tuple(version) < OLDEST:
        raise UsageError(f"{program} is Python {version[0]}.{version[1]}; give --python one of 3.9 or later")
    absolute = tuple(map(os.path.abspath, path))
    return Interpreter(executable, ".".join(map(str, version)), absolute, tuple(prefixes), user_base)
