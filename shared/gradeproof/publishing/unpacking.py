"""Opens compressed files, archives and git objects, so that the scan for leaks sees what is inside them."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from dulwich.object_format import SHA1
from dulwich.pack import PackData, PackInflater

MAX_DEPTH = 3
MAX_BYTES = 128 << 20
STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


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
