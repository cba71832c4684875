"""Names a mutant by its change, such as `main.py:change-3fa2c1`, so that an edit elsewhere in the file keeps the name.

Stored settings, runs and pins may name one by its place instead: `main.py:12.3` is the third mutant of line 12.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from gradeproof.model.findings import changed_lines

BY_PLACE = re.compile(r".+:\d+\.\d+")


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def operator(self) -> str: ...

    @property
    def diff(self) -> str: ...


def line_of(diff: str) -> str:
    """Return the file and the line that a mutant's diff changes, such as `main.py:12`."""
    return diff.removeprefix("@@ ").partition(" @@\n")[0].rpartition("/")[2]


def name_of(diff: str, seen: Counter[str]) -> str:
    """Return a mutant's name. `seen` counts the names so far, to tell apart the same change to identical lines."""
    digest = hashlib.sha256(changed_lines(diff).encode(errors="backslashreplace")).hexdigest()
    name = f"{line_of(diff).rpartition(':')[0]}:change-{digest[:6]}"
    seen[name] += 1
    return name if seen[name] == 1 else f"{name}-{seen[name]}"


def places_of(mutants: Iterable[Named]) -> dict[str, str]:
    """Return each mutant's name by place, given all the mutants of a reference in the order in which they are made."""
    counts, places = Counter[str](), {}
    # In a line, Python's loop mutants were counted last. JavaScript's, which call `slice`, were not.
    for mutant in sorted(mutants, key=lambda mutant: mutant.operator == "loop" and ".slice(" not in mutant.diff):
        counts[header := mutant.diff.partition("\n")[0]] += 1
        places[mutant.name] = f"{line_of(mutant.diff)}.{counts[header]}"
    return places
