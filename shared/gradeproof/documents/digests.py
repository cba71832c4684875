"""Keeps the digests, sizes and copies that some files hold of others in step with a change.

Derived candidates carry a copy of this file into their sandbox, so it imports only the standard library.
"""

import base64
import functools
import hashlib
import itertools
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress

ALGORITHMS = ("sha256", "sha1", "md5", "sha224", "sha384", "sha512", "sha3_256", "sha3_512", "blake2b", "blake2s")
HEX = re.compile(rb"[0-9a-fA-F]{8,}")
SHORTEST_COPY = 16


def views(data: bytes) -> list[bytes]:
    """Return what a digest of a file may be taken of: its bytes, its trimmed text, or its canonical JSON."""
    canonical = [data, data]
    with suppress(ValueError, RecursionError):
        value = json.loads(data)
        canonical = [json.dumps(value, sort_keys=True, separators=s).encode() for s in ((",", ":"), (", ", ": "))]
    return [data, data.strip(), *canonical]


@functools.lru_cache(maxsize=16)
def digests_of(data: bytes) -> tuple[bytes, ...]:
    """Return a file's digests under the common algorithms, and its id in git, always in the same order."""
    digests = [hashlib.new(name, view, usedforsecurity=False).digest() for view in views(data) for name in ALGORITHMS]
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).digest()
    return (*digests, blob, zlib.crc32(data).to_bytes(4, "big"), zlib.adler32(data).to_bytes(4, "big"))


def encodings(digest: bytes) -> list[bytes]:
    """Return the forms of a digest other than hex. A checksum of four bytes is written only in decimal."""
    if len(digest) == 4:
        return [b"%d" % int.from_bytes(digest, "big")]
    encoded = (base64.b64encode(digest), base64.urlsafe_b64encode(digest), base64.b32encode(digest))
    return [digest, *(each.rstrip(b"=") for each in encoded)]


def embeddings(data: bytes) -> list[bytes]:
    """Return the forms in which one file may hold the whole of another: as it is, as a JSON string, or in base64."""
    return [data, json.dumps(data.decode(errors="replace"))[1:-1].encode(), base64.b64encode(data)]


@functools.lru_cache(maxsize=16)
def parts_of(data: bytes) -> dict[tuple[object, ...], bytes]:
    """Return the one-line forms of the objects near the top of a JSON file, which a text may quote."""
    parts: dict[tuple[object, ...], bytes] = {}
    with suppress(ValueError, RecursionError):
        level: list[tuple[tuple[str, ...], object]] = [((), json.loads(data))]
        for _ in range(2):
            level = [((*at, key), v) for at, each in level if isinstance(each, dict) for key, v in each.items()][:50]
            for (at, value), gap, is_sorted in itertools.product(level, ("", " "), (False, True)):
                text = json.dumps(value, sort_keys=is_sorted, separators=(f",{gap}", f":{gap}")).encode()
                parts[at, gap, is_sorted] = text
    return parts


def quoted_parts(holder: bytes, data: bytes) -> dict[tuple[object, ...], bytes]:
    """Return the parts of a JSON file that a text quotes. In another JSON file they are followed value by value."""
    if holder.lstrip()[:1] in (b"{", b"[") or b"{" not in holder:
        return {}
    parts = parts_of(data).items()
    return {key: text for key, text in parts if text[:1] == b"{" and len(text) >= SHORTEST_COPY and text in holder}


def sizes_in(holder: bytes, data: bytes) -> list[re.Match[bytes]]:
    return list(re.finditer(rb"(?<![\w.])%d(?!\w|\.\d)" % len(data), holder))


def updated(holder: bytes, name: str, old: bytes, new: bytes) -> bytes:
    """Return `holder` with what it records of the file `name` brought from that file's old contents to its new."""
    pairs = list(zip(digests_of(old), digests_of(new), strict=True))
    by_prefix = {was.hex()[:8]: (was.hex(), now.hex()) for was, now in reversed(pairs)}

    def in_hex(match: re.Match[bytes]) -> bytes:
        token = match[0].decode()
        was, now = by_prefix.get(token[:8].lower(), ("", ""))
        if not was.startswith(token.lower()):
            return match[0]
        return (now.upper() if token.isupper() else now)[: len(token)].encode()  # It may be abbreviated.

    result = HEX.sub(in_hex, holder)
    forms = [form for was, now in pairs for form in zip(encodings(was), encodings(now), strict=True)]
    if len(old) >= SHORTEST_COPY:
        forms += zip(embeddings(old), embeddings(new), strict=True)
    forms += [(text, parts_of(new).get(key, text)) for key, text in quoted_parts(holder, old).items()]
    for was, now in dict(reversed(forms)).items():
        result = result.replace(was, now) if len(was) >= 7 else result
    # A number is the file's size only in a holder that names the file or has its digest. The nearest one is taken.
    anchor = result.find(name.encode(errors="replace"))
    if (sizes := sizes_in(result, old)) and (anchor >= 0 or result != holder):
        size = min(sizes, key=lambda each: abs(each.start() - anchor))
        result = b"%b%d%b" % (result[: size.start()], len(new), result[size.end() :])
    return result


def holds_digest(holder: bytes, data: bytes) -> bool:
    """Return whether `holder` has a digest of `data`, and not its contents."""
    is_embedded = len(data) >= SHORTEST_COPY and any(form in holder for form in embeddings(data))
    return not is_embedded and updated(holder, "\0", data, b"x" * len(data)) != holder


def follow(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files `new`, with each change since `old` carried through every chain of files that record it."""
    current = dict(new)
    for _ in old:
        previous, current = current, dict(new)
        for source in (path for path in old if previous[path] != old[path]):
            for path in old.keys() - {source}:
                if old[path] != old[source]:
                    current[path] = updated(current[path], source.rpartition("/")[2], old[source], previous[source])
                elif new[path] == old[path]:
                    current[path] = previous[source]
        if current == previous:
            break
    return current
