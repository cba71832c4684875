"""A function task's candidate, from a model's reply or from one file."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from gradeproof.model.task import Candidate
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

LARGEST = 1 << 20
PYTHON = ("python", "python3", "py", "py3")


@functools.cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Without HTML and indented code, a fence counts after a <think> tag too, and however far it is indented.
    parser = MarkdownIt("zero").enable(["fence", "list", "blockquote"]).disable(["inline", "text_join"])
    parser.parse("```\n```")  # It compiles its rules at the first use, which two threads must not both do.
    return parser


def candidate_from_reply(reply: str, name: str = "reply") -> Candidate:
    """The last fenced Python block is `main.py`. A reply without one is a candidate that fails."""
    if len(reply) > LARGEST:
        return Candidate(name, "submitted", (), defect=f"the reply has more than {LARGEST:,} characters")
    fences = (token for token in reversed(_markdown().parse(reply.removeprefix("\ufeff"))) if token.type == "fence")
    block = next((fence for fence in fences if (fence.info.lower().split() or [""])[0] in PYTHON), None)
    if block is None:
        return Candidate(name, "submitted", (), defect="the reply has no fenced python block")
    return Candidate(name, "submitted", (File("main.py", block.content.encode(errors="backslashreplace")),))


def candidate_from_file(path: Path) -> Candidate:
    try:
        with path.open("rb") as file:
            data = file.read(4 * LARGEST + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > 4 * LARGEST:
        return Candidate(path.name, "submitted", (), defect=f"{path.name} has more than 4 MiB")
    if path.suffix.lower() == ".py":
        return Candidate(path.name, "submitted", (File("main.py", data),))
    try:
        reply = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save the reply as UTF-8") from None
    return candidate_from_reply(reply, path.name)
