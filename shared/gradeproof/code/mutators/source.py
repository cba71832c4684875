"""Makes the mutants of one file of a reference. Each changes one place, and keeps the rest byte for byte."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any, NamedTuple

from gradeproof.code.languages import Source, language_in
from gradeproof.code.mutators.language import LINE, Edit, mutator_for
from gradeproof.model.mutant_names import name_of

WIDEST_DIFF = 2000  # characters, on each side of a change


class Mutation(NamedTuple):
    """One change to a source file: `code` replaces the characters from `start` to `end`."""

    name: str
    operator: str
    source: Source
    start: int
    end: int
    code: str
    diff: str

    @property
    def text(self) -> str:
        return self.source.text[: self.start] + self.code + self.source.text[self.end :]


def language_of(source: Source) -> str | None:
    """Return the name of a source's language, or None if it has no mutator."""
    return language_in(source.path, source.text)


def constants_of(source: Source) -> list[Any]:
    """Return the numbers and short strings in a file's code, near which its behaviour is likeliest to change."""
    language = language_of(source)
    return mutator_for(language).constants(source.text) if language else []


def mutants_of(source: Source) -> Iterator[Mutation]:
    """Yield a file's mutants, except those that do not parse, that repeat another or that are plainly equivalent.

    If the reference edited the file, each hunk is first reverted alone. That works in any language.
    """
    text = source.text
    starts = list(accumulate(map(len, LINE.findall(text)), initial=0))
    seen = Counter[str]()
    for operator, start, end, code in _edits(source):
        first = bisect_right(starts, start)
        if first < source.first_line:
            continue
        before = text[max(starts[first - 1], start - WIDEST_DIFF) : start]
        after = text[end : min(starts[min(bisect_right(starts, end), len(starts) - 1)], end + WIDEST_DIFF)]
        diff = _diff(source.path, first, before + text[start:end] + after, before + code + after)
        yield Mutation(name_of(diff, seen), operator, source, start, end, code, diff)


def _edits(source: Source) -> Iterator[Edit]:
    text, language = source.text, language_of(source)
    mutator = mutator_for(language) if language else None
    edits = mutator.edits(text) if mutator else iter(())
    if source.earlier is None:
        yield from edits
        return
    yield from hunks_of(source)
    hunks = _hunks(source)
    for edit in edits:
        start, end = _changed_span(text, edit)
        if any(start < hunk.end and end > hunk.start for hunk in hunks if hunk.end > hunk.start):
            yield edit


def _hunks(source: Source) -> list[Edit]:
    old, new = LINE.findall(source.earlier or ""), LINE.findall(source.text)
    starts = list(accumulate(map(len, new), initial=0))
    changes = SequenceMatcher(None, old, new).get_opcodes()
    return [Edit("revert", starts[c], starts[d], "".join(old[a:b])) for tag, a, b, c, d in changes if tag != "equal"]


def hunks_of(source: Source) -> Iterator[Edit]:
    """Yield the edits that each revert one hunk of an edited file, where the result parses and is a new program."""
    text, language = source.text, language_of(source)
    shape = mutator_for(language).shape if language else str.split
    # A hunk that is the only real change gives the earlier file again, which is the no-op.
    known = [None, shape(text), shape(source.earlier or "")]
    yield from (
        hunk for hunk in _hunks(source) if shape(text[: hunk.start] + hunk.code + text[hunk.end :]) not in known
    )


def _changed_span(text: str, edit: Edit) -> tuple[int, int]:
    """Return the part of an edit's span that really differs. It is never empty."""
    old = text[edit.start : edit.end]
    head = _alike(old, edit.code)
    tail = _alike(old[head:][::-1], edit.code[head:][::-1])
    return edit.start + head, max(edit.end - tail, edit.start + head + 1)


def _diff(path: str, first_line: int, before: str, after: str) -> str:
    """Return a diff of the lines that differ, headed by the number of the first."""
    old, new = LINE.findall(before), LINE.findall(after)
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    lines = [
        f"{mark}{line.rstrip()}" for mark, all_ in (("-", old), ("+", new)) for line in all_[head : len(all_) - tail]
    ]
    return "\n".join([f"@@ {path}:{first_line + head} @@", *lines])


def _alike(old: Sequence[str], new: Sequence[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
