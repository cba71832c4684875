"""The files of a task that no image may hold, and how a copy of one is known."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gradeproof.formats.base import Task
from gradeproof.formats.contents import Contents
from gradeproof.outputs.likeness import SHARE, telling_sequence
from gradeproof.util.files import File

CODE = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".R", ".bats", ".c", ".cpp", ".go", ".rs", ".java", ".patch")
# With fewer, the same lines could be in any program.
FEWEST_LINES, FEWEST_BYTES = 3, 16


@dataclass(frozen=True, eq=False)
class Secret:
    task: str
    what: str  # such as "the grader (grader.py)"
    data: bytes
    is_code: bool
    of_grader: bool
    sequence: tuple[bytes, ...]  # of code: its telling lines
    lines: frozenset[bytes]  # those of them that the agent is not given

    def is_given_away(self, *, whole: bool, in_view: bool) -> bool:
        """What the agent can see, `verify` has looked at. It may be an input, or the program that is to be mended."""
        return not in_view or (self.is_code and (whole or self.of_grader))


def secrets_of(task: Task, contents: Contents) -> Iterator[Secret]:
    facts, own = task.facts, contents.files()
    starter = {file.path: file.data for noop in facts.noops for file in noop.files}
    told, seen = set(telling_sequence(facts.prompt.encode(errors="replace"))), set[bytes]()
    sources: list[tuple[str, Iterable[File]]] = [
        ("the grader", (file for file in own if facts.is_grader_file(file.path))),
        ("the reference", facts.reference.files if facts.reference else ()),
        *((f"the solution {each.name}", each.files) for each in facts.alternatives),
        *((f"the bug {bug.candidate.name}", bug.candidate.files) for bug in facts.bugs),
        ("a bug", (file for file in own if file.path.startswith("bugs/") and file.path.endswith(".patch"))),
    ]
    for who, files in sources:
        for file in files:
            of_grader, is_code = who == "the grader", file.path.endswith(CODE)
            given = b"" if of_grader else starter.get(file.path, b"")
            if file.kind in ("link", "folder") or file.data in seen or file.data.split() == given.split():
                continue
            seen.add(file.data)
            sequence = telling_sequence(file.data) if is_code else ()
            if sequence and sequence == telling_sequence(given):
                continue
            lines = frozenset(sequence) - told - set(telling_sequence(given))
            if sequence or len(file.data.strip()) >= FEWEST_BYTES:
                what = f"{who} ({file.path})"
                yield Secret(facts.name, what, file.data, bool(sequence), of_grader, sequence, lines)


class Index:
    """Looks a file up among any number of secrets."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._by_line, self._by_hash = defaultdict[bytes, list[Secret]](list), defaultdict[bytes, list[Secret]](list)
        self._sizes: set[int] = set()
        for secret in secrets:
            self._by_hash[hashlib.sha256(secret.data).digest()].append(secret)
            self._sizes.add(len(secret.data))
            for line in set(secret.sequence):
                self._by_line[line].append(secret)

    def copies_in(self, data: bytes) -> dict[Secret, bool]:
        """Each with whether it is there whole, apart from spacing, comments and imports, or only for the most part."""
        same = self._by_hash.get(hashlib.sha256(data).digest(), []) if len(data) in self._sizes else []
        found = dict.fromkeys(same, True)
        if b"\0" in data[:1024]:
            return found
        present = self._by_line.keys() & map(bytes.strip, data.removeprefix(b"\xef\xbb\xbf").splitlines())
        for secret, count in Counter(secret for line in present for secret in self._by_line[line]).items():
            if count == len(set(secret.sequence)) and _holds_whole(telling_sequence(data), secret.sequence):
                found[secret] = True
            elif len(secret.lines) >= FEWEST_LINES and len(secret.lines & present) >= SHARE * len(secret.lines):
                found.setdefault(secret, False)
        return found


def _holds_whole(lines: tuple[bytes, ...], sequence: tuple[bytes, ...]) -> bool:
    if len(sequence) < FEWEST_LINES:
        return lines == sequence
    return b"\n".join((b"", *sequence, b"")) in b"\n".join((b"", *lines, b""))
