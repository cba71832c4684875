"""Lists a task's secret files (its grader, solutions and bugs), and recognises copies of them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gradeproof.code.languages import is_code
from gradeproof.documents.sameness import SHARE, telling_sequence
from gradeproof.formats.base import Task
from gradeproof.formats.contents import Contents
from gradeproof.util.files import File

# Anything shorter could appear in any program by chance.
MIN_LINES = 3
MIN_BYTES = 16


@dataclass(frozen=True, eq=False)
class Secret:
    """One file that a published image must not contain."""

    task: str
    what: str  # such as "the grader (grader.py)"
    data: bytes
    is_code: bool
    of_grader: bool
    sequence: tuple[bytes, ...]  # of code: its lines without blanks, comments and imports
    lines: frozenset[bytes]  # those lines that are in neither the prompt nor the starter

    def is_given_away(self, *, whole: bool, in_view: bool) -> bool:
        """Return whether a copy of this secret is a leak. `in_view` means that the agent can read the copy.

        A visible data file may be an input, and a visible near-copy of a solution may be the program to fix. `verify`
        has already checked those.
        """
        return not in_view or (self.is_code and (whole or self.of_grader))


def secrets_of(task: Task, contents: Contents) -> Iterator[Secret]:
    """Yield the task's secret files, except duplicates and what the starter gives the agent anyway."""
    facts = task.facts
    own = contents.files()
    starter = {file.path: file.data for noop in facts.noops for file in noop.files}
    in_prompt = set(telling_sequence(facts.prompt.encode(errors="replace")))
    seen: set[bytes] = set()
    sources: list[tuple[str, Iterable[File]]] = [
        ("the grader", (file for file in own if facts.is_grader_file(file.path))),
        ("the reference", facts.reference.files if facts.reference else ()),
        *((f"the solution {each.name}", each.files) for each in facts.alternatives),
        *((f"the bug {bug.candidate.name}", bug.candidate.files) for bug in facts.bugs),
        ("a bug", (file for file in own if file.path.startswith("bugs/") and file.path.endswith(".patch"))),
    ]
    for owner, files in sources:
        for file in files:
            of_grader = owner == "the grader"
            in_starter = b"" if of_grader else starter.get(file.path, b"")
            if file.kind in ("link", "folder") or file.data in seen or file.data.split() == in_starter.split():
                continue
            seen.add(file.data)
            has_code = is_code(file.path, file.data) or file.path.endswith(".patch")
            sequence = telling_sequence(file.data) if has_code else ()
            if sequence and sequence == telling_sequence(in_starter):
                continue
            lines = frozenset(sequence) - in_prompt - set(telling_sequence(in_starter))
            if sequence or len(file.data.strip()) >= MIN_BYTES:
                what = f"{owner} ({file.path})"
                yield Secret(facts.name, what, file.data, bool(sequence), of_grader, sequence, lines)


class Index:
    """Finds which of many secrets a file contains, by its hash and by its lines of code."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._by_line = defaultdict[bytes, list[Secret]](list)
        self._by_hash = defaultdict[bytes, list[Secret]](list)
        self._sizes: set[int] = set()
        for secret in secrets:
            self._by_hash[hashlib.sha256(secret.data).digest()].append(secret)
            self._sizes.add(len(secret.data))
            for line in set(secret.sequence):
                self._by_line[line].append(secret)

    def copies_in(self, data: bytes) -> dict[Secret, bool]:
        """Map each secret in `data` to True if all of it is there (ignoring spacing, comments, imports), else False."""
        same = self._by_hash.get(hashlib.sha256(data).digest(), []) if len(data) in self._sizes else []
        found = dict.fromkeys(same, True)
        if b"\0" in data[:1024]:
            return found
        present = self._by_line.keys() & map(bytes.strip, data.removeprefix(b"\xef\xbb\xbf").splitlines())
        for secret, count in Counter(secret for line in present for secret in self._by_line[line]).items():
            if count == len(set(secret.sequence)) and _holds_whole(telling_sequence(data), secret.sequence):
                found[secret] = True
            elif len(secret.lines) >= MIN_LINES and len(secret.lines & present) >= SHARE * len(secret.lines):
                found.setdefault(secret, False)
        return found


def _holds_whole(lines: tuple[bytes, ...], sequence: tuple[bytes, ...]) -> bool:
    if len(sequence) < MIN_LINES:
        return lines == sequence
    return b"\n".join((b"", *sequence, b"")) in b"\n".join((b"", *lines, b""))
