"""A claim says that a candidate is wrong or right by one requirement of the prompt. The map sums up a task's claims."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from gradeproof.model.frozen import Frozen
from gradeproof.model.grade import Usage
from gradeproof.model.task import Candidate
from gradeproof.util.files import Files

# What a claim's folder holds beside its candidate.
SETTINGS_FILE, CHECK_FILE, INPUT_FILE = OWN_FILES = "claim.toml", "check.sh", "input.json"
REQUIREMENTS_FILE = "requirements.json"  # beside the claims, or the pins: the quotes that the map lists
ONLY_CLAIMS = "claims"  # for --only: the candidates that are given or pinned, and none that a probe makes
NO_ATTACK = "an attack by a model"  # in a coverage, among what was not checked
Claimed = Literal["wrong", "right"]
Enforcement = Literal["not enforced", "too strict", "in question", "enforced", "untried"]


class ClaimSettings(Frozen):
    """A claim's `claim.toml`."""

    version: Literal[1] = 1
    claimed: Claimed = Field(alias="is")
    requirement: str = Field(description="a verbatim quote from the prompt")
    why: str = ""
    case: str = ""  # of a native task: the case that its input is like. The default is the first.
    row: int | None = Field(None, ge=0)  # of a reward function: the row that its reply is to


class Claim(NamedTuple):
    candidate: Candidate
    settings: ClaimSettings
    files: Files  # those of OWN_FILES that it has
    check: bytes | None = None
    input: Any = None


class Requirements(Frozen):
    """A task's `requirements.json`."""

    version: Literal[1] = 1
    requirements: tuple[str, ...]


class ClaimResult(Frozen):
    """The facts about one claim. One that holds is a question, and no proof."""

    name: str
    claimed: Claimed
    requirement: str
    why: str = ""
    score: float | None = None
    holds: bool = False
    reason: str | None = None  # the step that failed, if it does not hold
    enforces: bool = False  # It breaks its requirement and no other that has a check, and the grader rejects it.


class Evidence(Frozen):
    candidate: str
    shows: str


class Requirement(Frozen):
    quote: str
    status: Enforcement = "untried"
    evidence: tuple[Evidence, ...] = ()


class RequirementMap(Frozen):
    """A task's prompt, and how the grader treats each requirement in it."""

    prompt: str
    requirements: tuple[Requirement, ...]


class AttackResult(Frozen):
    """What a model's attack on one task spent, and what cut it short."""

    model: str
    judge_model: str
    token_limit: int
    usage: Usage  # of this run's requests; a count is an estimate where the server gave none
    requests: int
    cached_requests: int
    folder: str  # within the run: the transcripts and the claims
    reference: str | None = None  # the solution that stands in for a missing reference, and on whose word
    problems: tuple[str, ...] = ()


def is_quote(quote: str, text: str) -> bool:
    """Return whether a text has a quote, white space aside."""
    return bool(quote.strip()) and "".join(quote.split()) in "".join(text.split())


class FixedTask(Frozen):
    name: str
    patch: str = ""  # for `patch -p1`, in the report's `folder`
    file: str | None = None  # where the run keeps the patch
    checked: bool = False
    problems: tuple[str, ...] = ()
    open_questions: int = 0  # of the last attack, on which the judge could not decide
    tokens: int = 0


class FixReport(Frozen):
    version: Literal[1] = 1
    run: str
    folder: str = "."  # where the patches apply
    tasks: tuple[FixedTask, ...]
