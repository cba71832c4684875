"""Scans every layer of images for a task's secret files. Whoever pulls an image also gets its deleted files."""

import json
import posixpath
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from gradeproof.documents.archives import LARGEST_PART, decompressed, unpacked
from gradeproof.documents.sameness import holds_code
from gradeproof.publishing.secrets import MIN_BYTES, Index, Secret
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import HarnessError


class _Copy(NamedTuple):
    secret: Secret
    path: str
    where: str  # the path, followed by the member's name if the file is an archive
    whole: bool  # False if only most of the secret is there
    readable: bool  # by any user


@dataclass
class _Layer:
    copies: dict[str, list[_Copy]] = field(default_factory=lambda: defaultdict(list))  # by task
    covered: set[str] = field(default_factory=set)  # the paths that it replaces or removes, with all below them


def leaks_in(
    engine: Engine, images: Mapping[str, str], secrets: Mapping[str, Sequence[Secret]]
) -> dict[str, list[str]]:
    """Return a message for each leak in each task's image. `images` maps task names to image ids."""
    index = Index(secret for some in secrets.values() for secret in some)
    layers: dict[str, _Layer] = {}
    with tempfile.TemporaryFile() as file:
        engine.save(sorted(set(images.values())), file)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            for image in json.load(_member(archive, "manifest.json")):
                config = json.load(_member(archive, image["Config"]))
                for identifier, name in zip(config["rootfs"]["diff_ids"], image["Layers"], strict=True):
                    if identifier not in layers:
                        layers[identifier] = _scan_layer(_member(archive, name), index)
    found = {}
    for task, image_id in images.items():
        facts = engine.inspect(image_id) or {}
        stack = [layers[identifier] for identifier in facts["RootFS"]["Layers"]]
        found[task] = [*_leaks_in_layers(task, stack), *_leaks_in_history(engine, facts, secrets[task])]
    return found


def _member(archive: tarfile.TarFile, name: str | tarfile.TarInfo) -> IO[bytes]:
    if not (file := archive.extractfile(name)):
        raise HarnessError(f"the archive that Docker saved has no file {name}")
    return file


def _scan_layer(source: IO[bytes], index: Index) -> _Layer:
    """Find the copies of secrets in one layer, and the paths that it overwrites or deletes (`.wh.` whiteouts)."""
    layer = _Layer()
    # The containerd store keeps a layer compressed as it was pulled.
    with tarfile.open(fileobj=decompressed(source)[0], mode="r|") as archive:
        for member in archive:
            folder, name = posixpath.split(path := posixpath.normpath(f"/{member.name}"))
            if name.startswith(".wh."):
                layer.covered.add(folder if name == ".wh..wh..opq" else posixpath.join(folder, name[4:]))
            elif not member.isdir():
                layer.covered.add(path)
            for where, data in unpacked(path, _member(archive, member).read(LARGEST_PART)) if member.isfile() else ():
                for secret, whole in index.copies_in(data).items():
                    layer.copies[secret.task].append(_Copy(secret, path, where, whole, bool(member.mode & 0o004)))
    return layer


def _leaks_in_layers(task: str, stack: Sequence[_Layer]) -> Iterator[str]:
    """Describe each copy of the task's secrets that counts as a leak. `stack` is the image's layers, lowest first."""
    copies = [(number, copy) for number, layer in enumerate(stack, 1) for copy in layer.copies.get(task, ())]
    gone = {copy for number, copy in copies if any(_covers(later, copy.path) for later in stack[number:])}
    # An input that was only moved, or had its owner changed, is still the agent's to see.
    in_view = {copy.secret for _, copy in copies if copy.readable and copy not in gone and copy.whole}
    named = set()
    for number, copy in sorted(copies, key=lambda numbered: not numbered[1].whole):
        seen = copy.secret in in_view or (copy.readable and copy not in gone)
        if copy.secret.is_given_away(whole=copy.whole, in_view=seen) and (number, copy.where) not in named:
            named.add((number, copy.where))
            what = copy.secret.what if copy.whole else f"most of {copy.secret.what}"
            later = ", though a later layer removes it" if copy in gone else ""
            yield f"layer {number} holds {what} as {copy.where}{later}"


def _covers(layer: _Layer, path: str) -> bool:
    return not layer.covered.isdisjoint([path, *map(str, PurePosixPath(path).parents)])


def _leaks_in_history(engine: Engine, facts: Mapping[str, Any], secrets: Sequence[Secret]) -> Iterator[str]:
    """Describe the first secret found in the image's build commands or variables, which are published too."""
    text = "\n".join([*engine.commands_of(facts["Id"]), *(facts["Config"].get("Env") or ())]).encode(errors="replace")
    for secret in secrets:
        if sum(map(len, secret.lines)) >= MIN_BYTES and holds_code(text, secret.lines):
            yield f"its history holds {secret.what}, in a line of the Dockerfile"
            return
