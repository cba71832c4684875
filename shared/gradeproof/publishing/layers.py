"""Looks for secrets in each layer of images. A file that a later layer removes is still there for whoever pulls."""

import json
import posixpath
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from gradeproof.images.engine import Engine
from gradeproof.outputs.likeness import holds_code
from gradeproof.publishing.secrets import FEWEST_BYTES, Index, Secret
from gradeproof.publishing.unpacking import LARGEST, unpacked
from gradeproof.util.errors import HarnessError


class _Copy(NamedTuple):
    secret: Secret
    path: str
    where: str  # with its place in an archive
    whole: bool
    readable: bool


@dataclass
class _Layer:
    copies: dict[str, list[_Copy]] = field(default_factory=lambda: defaultdict(list))  # by task
    covered: set[str] = field(default_factory=set)  # the paths that it replaces or removes, with all below them


def leaks_in(
    engine: Engine, images: Mapping[str, str], secrets: Mapping[str, Sequence[Secret]]
) -> dict[str, list[str]]:
    """For each task, what its image gives away. Both are by the task's name; an image is its id."""
    index, layers = Index(secret for some in secrets.values() for secret in some), dict[str, _Layer]()
    with tempfile.TemporaryFile() as file:
        engine.save(sorted(set(images.values())), file)
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            for image in json.load(_member(archive, "manifest.json")):
                config = json.load(_member(archive, image["Config"]))
                for identifier, name in zip(config["rootfs"]["diff_ids"], image["Layers"], strict=True):
                    if identifier not in layers:
                        layers[identifier] = _scanned(_member(archive, name), index)
    found = {}
    for task, image_id in images.items():
        facts = engine.inspect(image_id) or {}
        stack = [layers[identifier] for identifier in facts["RootFS"]["Layers"]]
        found[task] = [*_in_layers(task, stack), *_in_settings(engine, facts, secrets[task])]
    return found


def _member(archive: tarfile.TarFile, name: str | tarfile.TarInfo) -> IO[bytes]:
    if not (file := archive.extractfile(name)):
        raise HarnessError(f"the archive that Docker saved has no file {name}")
    return file


def _scanned(source: IO[bytes], index: Index) -> _Layer:
    layer = _Layer()
    with tarfile.open(fileobj=source) as archive:
        for member in archive:
            folder, name = posixpath.split(path := posixpath.normpath(f"/{member.name}"))
            if name.startswith(".wh."):
                layer.covered.add(folder if name == ".wh..wh..opq" else posixpath.join(folder, name[4:]))
            elif not member.isdir():
                layer.covered.add(path)
            for where, data in unpacked(path, _member(archive, member).read(LARGEST)) if member.isfile() else ():
                for secret, whole in index.copies_in(data).items():
                    layer.copies[secret.task].append(_Copy(secret, path, where, whole, bool(member.mode & 0o004)))
    return layer


def _in_layers(task: str, stack: Sequence[_Layer]) -> Iterator[str]:
    copies = [(number, copy) for number, layer in enumerate(stack, 1) for copy in layer.copies.get(task, ())]
    gone = {copy for number, copy in copies if any(_covers(later, copy.path) for later in stack[number:])}
    # An input that was only moved, or had its owner changed, is still the agent's to see.
    in_view = {copy.secret for _, copy in copies if copy.readable and copy not in gone and copy.whole}
    named = set()
    for number, copy in sorted(copies, key=lambda each: not each[1].whole):
        seen = copy.secret in in_view or (copy.readable and copy not in gone)
        if copy.secret.is_given_away(whole=copy.whole, in_view=seen) and (number, copy.where) not in named:
            named.add((number, copy.where))
            later = ", though a later layer removes it" * (copy in gone)
            yield f"layer {number} holds {'most of ' * (not copy.whole)}{copy.secret.what} as {copy.where}{later}"


def _covers(layer: _Layer, path: str) -> bool:
    return not layer.covered.isdisjoint([path, *map(str, PurePosixPath(path).parents)])


def _in_settings(engine: Engine, facts: Mapping[str, Any], secrets: Sequence[Secret]) -> Iterator[str]:
    """The Dockerfile's commands and variables are published too."""
    text = "\n".join([*engine.commands_of(facts["Id"]), *(facts["Config"].get("Env") or ())]).encode(errors="replace")
    for secret in secrets:
        if sum(map(len, secret.lines)) >= FEWEST_BYTES and holds_code(text, secret.lines):
            yield f"its history holds {secret.what}, in a line of the Dockerfile"
            return
