"""Says how a candidate's end state differs from the reference's, less what differs between two runs of that."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

from gradeproof.documents.differences import line_difference
from gradeproof.formats.base import Inspectable, Trial
from gradeproof.model.end_state import EndState, Entry, Inspection
from gradeproof.model.task import Candidate
from gradeproof.util.files import digest
from gradeproof.util.text import counted, printable

# Calls `function(task, trial)` in a worker, and caches the result under the name.
Call = Callable[[Callable[[Any, Trial], Any], str], Awaitable[Any]]
# Whether to report a path: given whether the image lacks it, and what the reference and the candidate leave there.
Matters = Callable[[str, bool, Entry | None, Entry | None], bool]
MOST_PATHS, MOST_IN_FOLDER, SHORT_FILE, SHORT_LINES = 25, 6, 600, 12


def _inspect(
    candidate: Candidate, checks: Sequence[bytes], also: Collection[str], task: Inspectable, trial: Trial
) -> Inspection:
    return task.inspect(candidate, trial, checks, also)


async def inspected(
    call: Call, candidate: Candidate, checks: Sequence[bytes] = (), also: Collection[str] = (), run: int = 1
) -> Inspection:
    """Run a candidate and some checks in a fresh sandbox. Each `run` is cached by itself."""
    name = f"inspect {run} {candidate.forked} {digest(candidate.files)} {checks!a} {sorted(also)!a}"
    found: Inspection = await call(partial(_inspect, candidate, checks, also), name)
    return found


async def state_difference(
    call: Call, noop: Candidate, state: EndState, references: Sequence[EndState], matters: Matters = lambda *_: True
) -> tuple[tuple[str, ...], object]:
    """Compare an end state with two of the reference's or, if there is none, with the untouched image.

    Return the differences in words, which may be shortened, and a value that is equal only where they are the same.
    """
    first, second = references or [(await inspected(call, noop)).state] * 2
    # A path that only one side changed is, on the other, as in the image.
    lacking = (state.paths.keys() ^ first.paths.keys()) - state.added - first.added
    image = (await inspected(call, noop, also=lacking)).state.paths if lacking else {}
    changes: list[str] = []
    entries, in_folder, folded = [], Counter[str](), Counter[str]()
    for path in sorted(state.paths.keys() | first.paths.keys()):
        new, old, again = (side.paths.get(path, image.get(path)) for side in (state, first, second))
        is_new = path in state.added or path in first.added
        if (lines := list(_entry_difference(old, again, new))) and matters(path, is_new, old, new):
            entries.append((path, new))
            git, is_git, _ = path.partition("/.git/")
            in_folder[folder := f"{git}/.git" if is_git else path.rpartition("/")[0]] += 1
            if in_folder[folder] > MOST_IN_FOLDER or len(changes) >= MOST_PATHS or "/.git/objects/" in path:
                folded[folder if len(changes) < MOST_PATHS else ""] += 1
            else:
                changes.append(f"{path}: {'; '.join(lines)}")
    changes += [f"{counted(count, 'more path')} in {folder or '/'}" for folder, count in folded.items()]
    changes += [f"has the {what}" for what in sorted(state.running - first.running - second.running)]
    changes += [f"lacks the {what}" for what in sorted((first.running & second.running) - state.running)]
    if not (state.is_whole and first.is_whole):
        changes.append("the changed files were too many or too large to compare in full")
    return tuple(map(printable, changes)), (*changes, *entries)


def _entry_difference(old: Entry | None, again: Entry | None, new: Entry | None) -> Iterator[str]:
    """Yield how `new` differs from `old`, in each way in which `again` does not."""
    if (old is None) != (again is None) or old == new:
        return
    if not (old and again and new):
        short = new and new.text and len(new.text) <= SHORT_FILE and line_difference(b"", new.text)
        yield f"is an extra {new.kind}{_indented(short or '')}" if new else "is missing"
        return
    for label, before, repeated, after in (
        ("type", old.kind, again.kind, new.kind),
        ("mode", *(f"{entry.mode:03o}" for entry in (old, again, new))),
        ("owner", old.owner, again.owner, new.owner),
        ("ACL", old.acl, again.acl, new.acl),
        ("target", *(entry.content if entry.kind == "link" else "" for entry in (old, again, new))),
    ):
        if before == repeated != after:
            yield f"its {label} is {after or 'none'}, not {before or 'none'}"
    if old.kind == new.kind == "file" and old.content == again.content != new.content:
        lines = "" if old.text is None or new.text is None else line_difference(old.text, new.text, context=1)
        yield f"has other contents{_indented(lines)}"
    elif old.text and again.text and new.text is not None and old.content != again.content:
        # Some of it differs from run to run, such as a date. The other lines, and their number, still count.
        first, second, own = (text.splitlines() for text in (old.text, again.text, new.text))
        if (set(first) & set(second)) - set(own) or len(first) == len(second) != len(own) < SHORT_LINES:
            lines = line_difference(old.text, new.text, 8)
            yield f"has other contents, of which some differ in every run{_indented(lines)}"


def _indented(lines: str) -> str:
    return "".join(f"\n    {line}" for line in lines.splitlines())
