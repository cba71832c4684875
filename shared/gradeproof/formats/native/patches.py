"""Applies a planted bug's unified diff to the reference, in memory."""

from pathlib import Path, PurePosixPath

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet

from gradeproof.util.config_files import decode, read_text
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File, Files

REMAKE = "make it again with `diff -ru reference CHANGED_COPY`"


def apply_patch(path: Path, reference: Files) -> Files:
    try:
        patch = PatchSet(read_text(path))
    except UnidiffParseError as error:
        raise UsageError(f"{path}: is not a unified diff ({str(error).strip()}); {REMAKE}") from None
    files = {file.path: file for file in reference}
    for change in patch:
        created = change.source_file == "/dev/null"
        name = _name(path, change.target_file if created else change.source_file, files)
        old = files.get(name)
        if created == bool(old) or (old and old.kind in ("link", "folder")):
            raise UsageError(f"{path}: reference/{name} {'exists' if created else 'is not a file'}; {REMAKE}")
        lines = decode(old.data, f"reference/{name}").removesuffix("\n").split("\n") if old and old.data else []
        # From the last hunk up, so that each finds the lines before it where they were.
        for number, hunk in reversed(list(enumerate(change, 1))):
            if not _apply_hunk(hunk, lines):
                raise UsageError(
                    f"{path}: hunk {number} (line {hunk.source_start}) no longer applies to reference/{name}; {REMAKE}"
                )
        if change.target_file == "/dev/null":
            del files[name]
        else:
            files[name] = File(name, "".join(f"{line}\n" for line in lines).encode(), old.kind if old else "file")
    patched = tuple(sorted(files.values()))
    if patched == reference:
        raise UsageError(f"{path}: changes nothing in the reference; {REMAKE}")
    return patched


def _name(patch: Path, header: str, files: dict[str, File]) -> str:
    """Headers may start with git's `a/`, with `reference/`, with the whole way from the repository, or bare."""
    parts = PurePosixPath(header.strip('"')).parts
    if not parts or ".." in parts:
        raise UsageError(f"{patch}: names {header!r}, which is outside the reference; {REMAKE}")
    within = parts[parts.index("reference") + 1 :] if "reference" in parts[:-1] else parts[1:] or parts
    name = next((name for name in map("/".join, (within, parts)) if name in files), "/".join(within))
    parents = (files.get(str(parent)) for parent in PurePosixPath(name).parents)
    if name.startswith("/") or any(parent and parent.kind != "folder" for parent in parents):
        raise UsageError(f"{patch}: names {header!r}, which is not in a folder of the reference; {REMAKE}")
    return name


def _apply_hunk(hunk: Hunk, lines: list[str]) -> bool:
    """The context must match exactly, but may have moved."""
    old = [line.value.removesuffix("\n") for line in hunk if line.is_context or line.is_removed]
    new = [line.value.removesuffix("\n") for line in hunk if line.is_context or line.is_added]
    wanted = hunk.source_start - 1 if old else hunk.source_start
    places = [at for at in range(len(lines) - len(old) + 1) if lines[at : at + len(old)] == old]
    if places:
        at = min(places, key=lambda place: abs(place - wanted))
        lines[at : at + len(old)] = new
    return bool(places)
