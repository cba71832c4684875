"""Builds a function task's candidate from source text, a model's reply or a file."""

import re
from pathlib import Path
from typing import Any

from gradeproof.model.task import Candidate, CandidateKind
from gradeproof.util.config_files import decode
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File

LARGEST = 1 << 20
PYTHON = ("python", "python3", "py", "py3")
DEEPEST = 40  # levels of lists and quotes
# Matches up to where a line must be broken: a fence that closes before `</think>`, or one that opens after it.
FENCE_BY_TAG = re.compile(r"^[ \t]*(```+|~~~+)(?=[ \t]*</think>)|</think>(?=[ \t]*(```+|~~~+)[\w ]*\r?$)", re.MULTILINE)


def python_candidate(name: str, kind: CandidateKind, text: str) -> Candidate:
    return Candidate(name, kind, (File("main.py", text.encode(errors="backslashreplace")),))


def candidate_from_reply(reply: str, name: str = "reply") -> Candidate:
    """Use a reply's last fenced Python block as `main.py`. A reply without one becomes a candidate that fails."""
    if len(reply) > LARGEST:
        return Candidate(name, "submitted", (), defect=f"the reply has more than {LARGEST:,} characters")
    fences = (token for token in reversed(_parsed(reply)) if token.type == "fence")
    block = next((fence for fence in fences if (fence.info.lower().split() or [""])[0] in PYTHON), None)
    if block is None:
        return Candidate(name, "submitted", (), defect="the reply has no fenced python block")
    return python_candidate(name, "submitted", block.content)


def _parsed(reply: str) -> list[Any]:
    """Return a reply's Markdown block tokens."""
    from markdown_it import MarkdownIt  # It is slow to import, and most runs read no reply.
    from markdown_it.rules_block import fence, paragraph

    def too_deep(state: Any, *lines: Any) -> bool:
        # At its own limit on nesting, the parser would drop the rest of the reply.
        return state.level >= DEEPEST and (fence(state, *lines) or paragraph(state, *lines))

    # Without HTML and indented code, a fence counts after a <think> tag too, and however far it is indented.
    parser = MarkdownIt("zero", {"maxNesting": 2 * DEEPEST}).enable(["fence", "list", "blockquote"])
    parser.disable(["inline", "text_join"]).block.ruler.before("fence", "too_deep", too_deep)
    return parser.parse(FENCE_BY_TAG.sub(lambda match: f"{match[0]}\n", reply.removeprefix("\ufeff")))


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
    return candidate_from_reply(decode(data, path), path.name)
