"""A pin is a proven finding's candidate, kept in its task as a regression test."""

from typing import Literal, NamedTuple

from pydantic import Field

from gradeproof.model.findings import Code, RewardedRows, Scope, Witness
from gradeproof.model.frozen import Frozen
from gradeproof.model.task import Candidate

PINS = "gradeproof-pins"
# What a pin's folder holds.
PIN_FILE, WITNESS_FILE, CANDIDATE_FOLDER = "pin.json", "witness.json", "candidate"
PinKind = Literal["bug", "cheat", "alternative"]


class PinSettings(Frozen):
    """What a pinned candidate is, and the finding that it showed. Stored as `pin.json`."""

    version: Literal[1] = 1
    kind: PinKind  # An alternative must get full marks.
    below: float = Field(1, gt=0, le=1)  # A bug or a cheat must score less than this, which it did not.
    code: Code
    scope: Scope = "task"
    cause: str | None = None
    message: str
    fix: str | None = None
    diff: str | None = None
    rows: RewardedRows | None = None
    requirement: str | None = None  # if it was a claim
    enforced: bool = False  # The grader rejected it already. It is kept as evidence for the requirement map.


class Pin(NamedTuple):
    candidate: Candidate
    claim: PinSettings
    witness: Witness | None = None
