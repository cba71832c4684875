"""`affected`: the tasks that a change touches, by what git says."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gradeproof.evidence.repository import git_command, root_of
from gradeproof.formats import file_of, rows_in
from gradeproof.formats.contents import links_in
from gradeproof.images.leftovers import scratch
from gradeproof.runs.settings import SETTINGS, Settings
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import GradeproofError, HarnessError, UsageError
from gradeproof.util.text import last_lines

# From the top of the repository: the observer, the engine, and what pins the engine's version.
ENGINE = ("observer/*", "shared/*", "noxfile.py", "pyproject.toml", "requirements*", "uv.lock", "poetry.lock")


def touched(places: Sequence[Path], since: str) -> dict[Path, str]:
    """Each with one changed file that touches it."""
    by_root = defaultdict(list)
    for place in places:
        by_root[root_of(place)].append(place)
    if outside := by_root.get(None):
        raise UsageError(f"{outside[0]} is not in a git repository, so nothing tells what changed; drop --since")
    changes = {root: _Change(root, since) for root in by_root if root}
    causes = {place: changes[root].cause(place) for root, within in by_root.items() if root for place in within}
    return {place: str(causes[place]) for place in places if causes[place]}


class _Change:
    """From where the revision and HEAD parted to the files as they are now, committed or not."""

    def __init__(self, root: Path, since: str) -> None:
        self._root, self._earlier_rows = root, dict[Path, dict[str, object]]()
        try:
            commit = self._git("rev-parse", "--verify", "--end-of-options", f"{since}^{{commit}}").decode().strip()
            self._base = self._git("merge-base", commit, "HEAD").decode().strip()
        except UsageError as error:
            advice = "name a commit that HEAD shares history with; a shallow clone needs `git fetch --unshallow`"
            raise UsageError(f"--since {since}: {error}; {advice}") from None
        changed = self._git("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", self._base, "--")
        changed += self._git("ls-files", "--others", "--exclude-standard", "-z")
        self._paths = [os.fsdecode(path).rstrip("/") for path in changed.split(b"\0") if path]
        # A changed file, by each folder that it is in.
        self._within = {
            root / each: path for path in reversed(self._paths) for each in (Path(path), *Path(path).parents)
        }

    def cause(self, place: Path) -> str | None:
        file = file_of(place)
        own = self._within.get(file or place)
        if own and not (file and self._is_same_row(file, place)):
            return own
        return self._of_all or next(filter(None, map(self._within.get, _also_read(file or place))), None)

    @cached_property
    def _of_all(self) -> str | None:
        settings = self._root / SETTINGS
        shared = parse_toml(read_text(settings), settings, Settings).shared if settings.is_file() else ()
        patterns = [*ENGINE, *shared, *(f"{pattern.rstrip('/')}/*" for pattern in shared)]
        return next((path for path in self._paths if any(fnmatchcase(path, pattern) for pattern in patterns)), None)

    def _is_same_row(self, file: Path, place: Path) -> bool:
        if file not in self._earlier_rows:
            self._earlier_rows[file] = {}
            with suppress(GradeproofError), scratch() as folder:  # If it was not there, each row is new.
                (folder / file.name).write_bytes(self._git("show", f"{self._base}:{file.relative_to(self._root)}"))
                self._earlier_rows[file] = dict(rows_in(folder / file.name).values())
        name, row = rows_in(file)[place]
        return self._earlier_rows[file].get(name) == row

    def _git(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run([*git_command(self._root), *arguments], capture_output=True)
        except OSError as error:
            raise HarnessError(f"git cannot be run ({error.strerror}); install it") from None
        if done.returncode:
            raise UsageError(f"git says {last_lines(done.stderr.decode(errors='replace'), 4) or 'no'}")
        return done.stdout


def _also_read(place: Path) -> Iterator[Path]:
    yield from (folder / SETTINGS for folder in place.parents)
    with suppress(GradeproofError, OSError):
        yield from links_in(place) if place.is_dir() else ()
