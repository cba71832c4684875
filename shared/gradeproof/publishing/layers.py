"""Scans every layer of images for a task's secret files. Whoever pulls an image also gets its deleted files."""

import bz2
import gzip
import io
import json
import lzma
import posixpath
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

from dulwich.object_format import SHA1
from dulwich.pack import PackData, PackInflater

from gradeproof.documents.sameness import holds_code
from gradeproof.publishing.secrets import MIN_BYTES, Index, Secret
from gradeproof.sandbox.images.engine import Engine
from gradeproof.util.errors import HarnessError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_DEPTH = 3
MAX_BYTES = 128 << 20
STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
ZSTD = b"\x28\xb5\x2f\xfd"
STREAMS[ZSTD] = zstd.open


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
    is_zstd = source.read(len(ZSTD)) == ZSTD  # The containerd store keeps a layer compressed as it was pulled.
    source.seek(0)
    with tarfile.open(fileobj=STREAMS[ZSTD](source) if is_zstd else source, mode="r|*") as archive:
        for member in archive:
            folder, name = posixpath.split(path := posixpath.normpath(f"/{member.name}"))
            if name.startswith(".wh."):
                layer.covered.add(folder if name == ".wh..wh..opq" else posixpath.join(folder, name[4:]))
            elif not member.isdir():
                layer.covered.add(path)
            for where, data in unpacked(path, _member(archive, member).read(MAX_BYTES)) if member.isfile() else ():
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
    for number, copy in sorted(copies, key=lambda each: not each[1].whole):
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


def unpacked(path: str, data: bytes, depth: int = MAX_DEPTH) -> Iterator[tuple[str, bytes]]:
    """Yield the name and contents of a file, and of each file nested in it, down to `depth` levels."""
    yield path, data
    # Data may only look like an archive, and each library raises its own errors for that.
    with suppress(Exception):
        for inner, contents in _parts(path, data) if depth else ():
            yield from unpacked(f"{path} ({inner})", contents, depth - 1)


def _parts(path: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    if opener := next((opener for mark, opener in STREAMS.items() if data.startswith(mark)), None):
        yield "unpacked", opener(io.BytesIO(data)).read(MAX_BYTES)
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            yield from ((name, zipped.open(name).read(MAX_BYTES)) for name in zipped.namelist())
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, file.read(MAX_BYTES)
    elif "objects/" in path and data.startswith(b"x"):
        yield "a git object", zlib.decompressobj().decompress(data, MAX_BYTES).partition(b"\0")[2]
    elif data.startswith(b"PACK\0\0\0\2"):
        with PackData.from_file(io.BytesIO(data), SHA1, size=len(data)) as pack:
            for blob in PackInflater.for_pack_data(pack):
                yield f"blob {blob.id.decode()}", blob.as_raw_string()
