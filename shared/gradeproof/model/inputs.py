"""Files that a grader read outside its task. A cached result holds only while they are as they were."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping

from gradeproof.util.files import file_digest

# The state of each, by its path. None if a result rests on something that cannot be looked at again.
Inputs = Mapping[str, str | None] | None


def state_of(path: str) -> str | None:
    """Of a file's contents, or of a folder's names. None if it is neither."""
    try:
        if os.path.isdir(path):
            return hashlib.sha256(ascii(sorted(os.listdir(path))).encode()).hexdigest()
        return file_digest(path) if os.path.isfile(path) else None
    except OSError:
        return None


def are_current(inputs: Inputs, state: Callable[[str], str | None] = state_of) -> bool:
    return inputs is not None and all(state(path) == known for path, known in inputs.items())


def merged(several: Iterable[Inputs]) -> Inputs:
    """None too if one file was seen in two states."""
    total: dict[str, str | None] = {}
    for inputs in several:
        if inputs is None or any(total.setdefault(path, state) != state for path, state in inputs.items()):
            return None
    return total
