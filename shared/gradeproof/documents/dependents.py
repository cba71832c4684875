"""Extends a change to one output to the outputs that depend on it, and says where that cannot be assured."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

from gradeproof.documents import digests
from gradeproof.documents.codecs.plain import STYLES
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import Location, change_for, form_of, locations, parse, value_at
from gradeproof.model.survey import FileChange, Found, Output, Survey

# Hex with a letter in it, or base64 that mixes both cases and digits.
DIGEST_LIKE = re.compile(
    rb"(?<![0-9A-Za-z])(?:(?=\d*[a-fA-F])[0-9a-fA-F]{8,}(?![0-9A-Za-z])"
    rb"|(?=[\w+/]{0,40}\d)(?=[\w+/]{0,40}[A-Z])(?=[\w+/]{0,40}[a-z])[A-Za-z0-9+/]{20,})"
)
AnyFile = TypeVar("AnyFile", Output, Found)
MOST_FILES = 100
MOST_BYTES = 8 << 20


class Dependents:
    """The other outputs of the same round, as far as they record something about one output."""

    def __init__(self, output: Output, survey: Survey, scripts: Collection[str]) -> None:
        """`scripts` are the paths of the outputs that are programs. A digest or a name in one records nothing."""
        self._scripts = scripts
        self._output = output
        self._inputs = _smallest(survey.inputs)
        self._all = [each for each in survey.outputs if each.round == output.round and each.path != output.path]
        self._others = _smallest(self._all)
        self._holders: dict[Output, list[Output]] = {}

    def changes(self, change: FileChange, *, alone: bool = False) -> tuple[FileChange, ...]:
        """Return a change to the output, followed by the changes that keep the other outputs consistent with it.

        If it is made `alone`, digests and sizes follow it, and values that another JSON file repeats do not.
        """
        if change.data is None:
            return (change,)
        direct = {each.path: each for each in (change, *(() if alone else self._in_copies(change)))}
        changed = [self._output, *(each for each in self._others if each.path in direct)]
        old = {each.path: each.data for each in self._with_holders(changed)}
        new = digests.follow(old, old | {path: each.data or b"" for path, each in direct.items()})
        following = (path for path in old if new[path] != (direct[path].data if path in direct else old[path]))
        rule = Edit("text", "follow")
        return (*direct.values(), *(FileChange(path, new[path], rule, round=change.round) for path in following))

    @cached_property
    def untraced(self) -> str | None:
        """A file that names the output beside a digest that we cannot work out, so no change can be consistent."""
        name = self._output.path.rpartition("/")[2].encode(errors="replace")
        return next((each.path for each in self._others if name in each.data and self._has_unknown_digest(each)), None)

    @cached_property
    def doubt(self) -> str | None:
        """What may record the output's bytes in a way that a change cannot follow."""
        if len(self._others) < len(self._all):
            return "the reference leaves too much to tell what depends on that file"
        for each in (self._output, *self._others):
            if b"\0" in each.data or self._has_unknown_digest(each):
                return f"{each.path} may hold a digest or a copy of it in an unknown form"
        for source in self._with_holders([self._output]):
            name = source.path.rpartition("/")[2].encode(errors="replace")
            for each in (each for each in self._others if each.data != source.data and each.path not in self._scripts):
                # Without a digest, a name, size or copy may be there for any reason. With one, it must be of the bytes.
                is_loose = name in each.data or digests.sizes_in(each.data, source.data)
                is_unclear = len(digests.sizes_in(each.data, source.data)) > 1 or _has_ambiguous_digest(source)
                if digests.holds_digest(each.data, source.data) and not is_unclear:
                    continue
                if is_loose or _records(each, source):
                    return f"{each.path} may record something about {source.path} that did not follow the change"
        return None

    def _with_holders(self, changed: list[Output]) -> list[Output]:
        """Return these outputs, and every output that records one of them, directly or through a chain."""
        found = list(changed)
        for source in found:
            if source not in self._holders:
                self._holders[source] = [each for each in self._others if _records(each, source)]
            found += [each for each in self._holders[source] if each not in found]
        return found

    def _in_copies(self, change: FileChange) -> Iterator[FileChange]:
        """Yield the same edit for each JSON output that repeats a list or an object around the edited value."""
        if not change.edit or (edit := Edit(*change.edit)).form != "json":
            return
        edits = edit.value if edit.how == "several" and not edit.at else [edit[1:]]
        for other in self._documents:
            moved = [
                (how, place, value)
                for how, at, value in edits
                if (at or how not in (*STYLES, "key order")) and (place := self.copy_in(other, tuple(at))) is not None
            ]
            if moved:
                yield from filter(None, [change_for(other, Edit("json", "several", (), moved))])

    def copy_in(self, other: Output, at: Location) -> Location | None:
        """Return where another JSON output repeats the value at a location, as part of a list or an object."""
        document = parse(self._output.data, "json")
        for depth in range(len(at) + 1):
            around = value_at(document, at[:depth])
            if isinstance(around, dict | list):
                where = next((where for where, value in self._documents.get(other, ()) if value == around), None)
                if where is not None and len(str(around)) >= digests.SHORTEST_COPY:
                    return (*where, *at[depth:])
        return None

    @cached_property
    def _documents(self) -> dict[Output, list[tuple[Location, Any]]]:
        others = (each for each in self._others if form_of(each.path, each.data) == "json")
        return {each: list(locations(parse(each.data, "json"))) for each in others}

    def _has_unknown_digest(self, holder: Output) -> bool:
        """Return whether a file has a token like a digest that is in no input, and is the digest of no known file."""
        tokens = set() if holder.path in self._scripts else set(DIGEST_LIKE.findall(holder.data))
        tokens -= {token for each in self._inputs if tokens for token in DIGEST_LIKE.findall(each.data)}
        return any(token not in self._known_digests for token in tokens)

    @cached_property
    def _known_digests(self) -> bytes:
        files = [*(each.data for each in self._inputs), *(each.data for each in (self._output, *self._others))]
        found = {digest for data in files for digest in digests.digests_of(data)}
        forms = [(digest.hex().encode(), digest.hex().upper().encode(), *digests.encodings(digest)) for digest in found]
        return b" ".join(form for each in forms for form in each)


def _smallest(files: Sequence[AnyFile]) -> list[AnyFile]:
    """Return as many files as can be searched in reasonable time."""
    files = sorted(files, key=lambda each: len(each.data))[:MOST_FILES]
    totals = accumulate(len(each.data) for each in files)
    return [each for each, total in zip(files, totals, strict=True) if total <= MOST_BYTES]


def _records(holder: Output, source: Output) -> bool:
    """Return whether `holder` is a copy of `source`, or holds its digest, its size or its contents."""
    name = source.path.rpartition("/")[2]
    changed = digests.updated(holder.data, name, source.data, b"changed " + source.data)
    return holder.data == source.data or changed != holder.data or bool(digests.quoted_parts(holder.data, source.data))


def _has_ambiguous_digest(source: Output) -> bool:
    """Return whether the file's bytes are its canonical JSON too, so that a digest may be of either."""
    return form_of(source.path, source.data) == "json" and source.data in digests.views(source.data)[2:]
