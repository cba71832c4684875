"""Finds the files that are packed within another: in an archive, or as a JSON string, as source maps keep them."""

import gzip
import io
import json
import shlex
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from gradeproof.documents.file_types import locations
from gradeproof.model.survey import Found

MOST_MEMBERS, LARGEST, MOST_BYTES = 200, 1 << 20, 32 << 20
SHORTEST_STRING = 40  # A shorter one is a value, and no file.
UNZIP = "import sys, zipfile; sys.stdout.buffer.write(zipfile.ZipFile(sys.argv[1]).read(sys.argv[2]))"


def packed_in(files: Iterable[Found]) -> Iterator[Found]:
    """Yield the small members of these files, each with the command that prints it, up to MOST_BYTES in all."""
    room = MOST_BYTES
    for file in (each for each in files if not each.blob):
        with suppress(Exception):  # A damaged archive can fail in any way.
            for name, data, command in islice(_members(file), MOST_MEMBERS):
                if (room := room - len(data)) < 0:
                    return
                yield Found(file.path, data, member=name, command=command)


def _members(file: Found) -> Iterator[tuple[str, bytes, str]]:
    path, data = shlex.quote(file.path), file.data
    if is_zipped := data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES)
    if data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            for member in tar:
                if member.isfile() and (contents := tar.extractfile(member)):
                    yield member.name, contents.read(LARGEST), f"tar -xOf {path} -- {shlex.quote(member.name)}"
    elif is_zipped:
        yield "the contents", data[:LARGEST], f"gzip -dc < {path}"
    elif data.startswith(b"PK\3\4"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield name, archive.open(name).read(LARGEST), shlex.join(["python3", "-c", UNZIP, file.path, name])
    elif data.startswith(b"{") and b"\\n" in data:
        for at, text in locations(json.loads(data)):
            if isinstance(text, str) and "\n" in text and len(text) >= SHORTEST_STRING:
                yield ".".join(map(str, at)), text.encode(), _printing(at, path)


def _printing(at: Iterable[object], path: str) -> str:
    """Return a command that prints a string of a JSON file, with Python or else with Node.js."""
    python = "import json, sys; print(end=json.load(sys.stdin)" + "".join(f"[{step!a}]" for step in at) + ")"
    steps = "".join(f"[{json.dumps(step)}]" if isinstance(step, str) else f".at({step})" for step in at)
    node = f'process.stdout.write(JSON.parse(require("fs").readFileSync(0)){steps})'
    return f"{{ python3 -c {shlex.quote(python)} || node -e {shlex.quote(node)}; }} < {path}"
