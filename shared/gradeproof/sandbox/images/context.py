"""Lists the files of a build context as BuildKit does. The Docker SDK's matcher differs: for one, it ignores case."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from gradeproof.model.pins import PINS
from gradeproof.util.errors import UsageError
from gradeproof.util.files import walk

TOKEN = re.compile(r"\*\*/?|\\.|\[\^|.")
WILDCARDS = {"**/": "(.*/)?", "**": "(.*/)?", "*": "[^/]*", "?": "[^/]", "[^": "[^", "[": "[", "]": "]", "-": "-"}


def ignore_file(context: Path, dockerfile: str) -> Path:
    """Return the ignore file that a build reads: the Dockerfile's own, or else the context's, which may be missing."""
    return own if (own := context / f"{dockerfile}.dockerignore").exists() else context / ".dockerignore"


def context_paths(context: Path, ignore: Path) -> list[str]:
    """Return the paths that `docker build` sends, without gradeproof's pins and run folders, which hold solutions."""
    rules = _rules(ignore)[::-1]  # The last rule that matches decides.
    paths = walk(context, left_out={PINS})
    sent = [Path(path) for path in paths if next((keeps for rule, keeps in rules if rule.fullmatch(path)), True)]
    return sorted({str(part) for path in sent for part in (path, *path.parents[:-1])})


def read_by(sources: Sequence[str], context: Path, paths: Sequence[str]) -> Sequence[str]:
    """Return the paths that these sources of COPY name, with the folders above and the contents below them."""
    patterns = [PurePosixPath(posixpath.normpath(f"/{source.lstrip('/')}")).parts[1:] for source in sources]
    read = [path for path in paths if any(all(map(fnmatchcase, path.split("/"), parts)) for parts in patterns)]
    # A link may lead to any other path.
    return paths if any((context / path).is_symlink() for path in read) else read


def _rules(ignore: Path) -> list[tuple[re.Pattern[str], bool]]:
    """Return the paths that each line matches, and whether it keeps them."""
    rules = []
    lines = ignore.read_text("utf-8-sig", "surrogateescape").split("\n") if ignore.is_file() else []
    for number, line in enumerate(lines, 1):
        if not line.startswith("#") and (pattern := line.strip().removeprefix("!").strip()):
            try:
                rules.append((_compiled(posixpath.normpath(pattern).lstrip("/")), line.strip().startswith("!")))
            except re.error:
                raise UsageError(f"{ignore}: line {number} is not a pattern that Docker can read; fix it") from None
    return rules


def _compiled(pattern: str) -> re.Pattern[str]:
    """Return an expression for the paths that a pattern matches, and all that is below them."""
    parts = [WILDCARDS.get(token) or re.escape(token[-1]) for token in TOKEN.findall(pattern)]
    if pattern.endswith("**"):
        parts[-1] = ".*"
    elif re.fullmatch(r"\*\*[^/*?[\]\\][^*?[\]\\]*", pattern):  # Before plain text, it may end within a name.
        parts[0] = ".*"
    return re.compile(f"{''.join(parts)}(/.*)?", re.DOTALL)
