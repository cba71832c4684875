"""The arguments in a line of strace's. All their text is in hexadecimal, so a comma always parts two."""

import re

from gradeproof.model.acts import HiddenError

STRING = re.compile(r'"((?:\\x[0-9a-f]{2})*)"')
HEXADECIMAL = re.compile(r"(?:\\x[0-9a-f]{2})+")
SOCKET = re.compile(r"[\w/-]+:\[.*\]")
DESCRIPTOR = re.compile(r"(AT_FDCWD|-?\d+)(?:<(.*)>(?:\(deleted\))?)?")


def text_of(hexadecimal: str) -> str:
    return bytes.fromhex(hexadecimal.replace("\\x", "")).decode(errors="surrogateescape")


def string(word: str) -> str:
    """A path that is too long has three dots after it."""
    if word.startswith("0x"):
        raise HiddenError
    if not (found := STRING.fullmatch(word.removesuffix("..."))):
        raise ValueError
    return text_of(found[1])


def described(annotation: str) -> str:
    """What a descriptor stands for: a path, or words such as `pipe:[12]`."""
    inner = annotation.removesuffix("(deleted)").removeprefix("<").removesuffix(">")
    if HEXADECIMAL.fullmatch(inner):
        return text_of(inner)
    if not SOCKET.fullmatch(inner):
        raise ValueError
    return inner


def descriptor(word: str) -> tuple[str, str | None]:
    if not (found := DESCRIPTOR.fullmatch(word)):
        raise ValueError
    return found[1], described(found[2]) if found[2] else None
