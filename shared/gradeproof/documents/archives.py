"""Finds the files that are packed within another: in an archive, in git, or as a JSON string, as in a source map."""

import bz2
import gzip
import io
import json
import lzma
import shlex
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from gradeproof.documents.file_types import locations
from gradeproof.model.survey import Found
from gradeproof.util.paths import observer_source

MOST_MEMBERS, LARGEST, MOST_BYTES = 200, 1 << 20, 32 << 20  # for `packed_in`
DEEPEST, LARGEST_PART = 3, 128 << 20  # for `unpacked`
SHORTEST_STRING = 40  # A shorter one is a value, and no file.
ZIP = b"PK\3\4"


def _open_zstd(file: IO[bytes]) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd  # The verifier of an exported task does not have it.
    return zstd.open(file)


# By its first bytes: how to open a compressed stream, and the command that does the same.
COMPRESSIONS: dict[bytes, tuple[Callable[[IO[bytes]], Any], str]] = {
    b"\x1f\x8b": (gzip.open, "gzip -dc"),
    b"BZh": (bz2.open, "bzip2 -dc"),
    b"\xfd7zXZ": (lzma.open, "xz -dc"),
    b"\x28\xb5\x2f\xfd": (_open_zstd, "zstd -dc"),
}


def decompressed(file: IO[bytes]) -> tuple[IO[bytes], str | None]:
    """Return a file's plain contents as a stream, and the command that decompresses it, if it is compressed."""
    head = file.read(8)
    file.seek(0)
    for mark, (opener, command) in COMPRESSIONS.items():
        if head.startswith(mark):
            return opener(file), command
    return file, None


def packed_in(files: Iterable[Found]) -> Iterator[Found]:
    """Yield the small members of these files, each with the command that prints it, up to MOST_BYTES in all."""
    room = MOST_BYTES
    for file in (file for file in files if not file.blob):
        with suppress(Exception):  # A damaged archive can fail in any way.
            for name, data, command in islice(_printable(file), MOST_MEMBERS):
                if (room := room - len(data)) < 0:
                    return
                yield Found(file.path, data, member=name, command=command)


def _printable(file: Found) -> Iterator[tuple[str, bytes, str]]:
    path = shlex.quote(file.path)
    stream, decompress = decompressed(io.BytesIO(file.data))
    data, printing = stream.read(MOST_BYTES), f"{decompress or 'cat'} < {path}"
    if _is_archive(data):
        yield from ((name, part, f"{printing} | {extract}") for name, part, extract in _members(data, LARGEST))
    elif decompress:
        yield "the contents", data[:LARGEST], printing
    elif data.startswith(b"{") and b"\\n" in data:
        for at, text in locations(json.loads(data)):
            if isinstance(text, str) and "\n" in text and len(text) >= SHORTEST_STRING:
                yield ".".join(map(str, at)), text.encode(), _printing(at, path)


def unpacked(path: str, data: bytes, depth: int = DEEPEST) -> Iterator[tuple[str, bytes]]:
    """Yield the name and contents of a file, and of each file nested in it, down to `depth` levels."""
    yield path, data
    with suppress(Exception):  # Data may only look like an archive, and each library raises its own errors for that.
        for inner, contents in _parts(path, data) if depth else ():
            yield from unpacked(f"{path} ({inner})", contents, depth - 1)


def _parts(path: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    stream, is_compressed = decompressed(io.BytesIO(data))
    if is_compressed:
        yield "unpacked", stream.read(LARGEST_PART)
    elif _is_archive(data):
        yield from ((name, part) for name, part, _ in _members(data, LARGEST_PART))
    elif "objects/" in path and data.startswith(b"x"):
        yield "a git object", zlib.decompressobj().decompress(data, LARGEST_PART).partition(b"\0")[2]
    elif data.startswith(b"PACK\0\0\0\2"):
        from dulwich.object_format import SHA1
        from dulwich.pack import PackData, PackInflater

        with PackData.from_file(io.BytesIO(data), SHA1, size=len(data)) as pack:
            for blob in PackInflater.for_pack_data(pack):
                yield f"blob {blob.id.decode()}", blob.as_raw_string()


def _is_archive(data: bytes) -> bool:
    return data.startswith(ZIP) or data[257:262] == b"ustar"


def files_in_tar(file: IO[bytes], most: int = -1) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the first `most` bytes of each plain file in a tar, up to where it is cut off or damaged."""
    with suppress(tarfile.TarError), tarfile.open(fileobj=file, mode="r:") as tar:
        for member in tar:
            if member.isfile() and (contents := tar.extractfile(member)):
                yield member.name, contents.read(most)


def _members(data: bytes, most: int) -> Iterator[tuple[str, bytes, str]]:
    """Yield each file of a zip or tar: its name, its first `most` bytes, and a command that extracts it from stdin."""
    if data.startswith(ZIP):
        unzip = observer_source("container/unzip.py")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield name, archive.open(name).read(most), shlex.join(["python3", "-c", unzip, name])
    else:
        for name, part in files_in_tar(io.BytesIO(data), most):
            yield name, part, f"tar -xOf - -- {shlex.quote(name)}"


def _printing(at: Iterable[object], path: str) -> str:
    """Return a command that prints a string of a JSON file, with Python or else with Node.js."""
    python = "import json, sys; print(end=json.load(sys.stdin)" + "".join(f"[{step!a}]" for step in at) + ")"
    steps = "".join(f"[{json.dumps(step)}]" if isinstance(step, str) else f".at({step})" for step in at)
    node = f'process.stdout.write(JSON.parse(require("fs").readFileSync(0)){steps})'
    return f"{{ python3 -c {shlex.quote(python)} || node -e {shlex.quote(node)}; }} < {path}"
