"""Reads and updates the lock file, which records the digest of each published image."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from gradeproof.model.reports import Lock, Locked
from gradeproof.util import paths
from gradeproof.util.config_files import read_text, validated
from gradeproof.util.errors import UsageError
from gradeproof.util.files import real_path, write_whole


def read_lock(path: Path) -> Lock:
    """Read the lock file, which may be missing or empty. Raises UsageError if it could not be written later."""
    folder = next(folder for folder in real_path(path).parents if folder.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK) or path.is_dir():
        raise UsageError(f"cannot write to {path}; name another file with --lock")
    if not path.exists() or not (text := read_text(path)).strip():
        return Lock(images={})
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: is not JSON ({error!s:.100}); fix it, or name another file with --lock") from None
    return validated(document, path, Lock)


def record(path: Path, images: Mapping[str, Locked]) -> None:
    """Add images to the lock file, keeping its other entries, including any that a concurrent run just added."""
    with FileLock(paths.made_cache() / "publish.lock"):
        merged = dict(sorted({**read_lock(path).images, **images}.items()))
        write_whole(real_path(path), Lock(images=merged).to_json().encode())
