"""Six things that a trial can show. They are never merged, and one that was not measured is None."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from gradeproof.model.frozen import Frozen


class Usage(Frozen):
    """The provider's own figures. One that it left out of any reply is None, and is never estimated."""

    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None

    @classmethod
    def from_provider(cls, given: Mapping[str, Any]) -> "Usage":
        counts = {name: given.get(name) for name in cls.model_fields}
        return cls(**{name: count if type(count) is int and count >= 0 else None for name, count in counts.items()})

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage | None":
        """None if there is no figure at all."""
        listed = list(parts)
        columns = {name: [getattr(part, name) for part in listed] for name in cls.model_fields}
        sums = {name: sum(counts) if counts and None not in counts else None for name, counts in columns.items()}
        return None if set(sums.values()) == {None} else cls(**sums)


class Correctness(Frozen):
    score: float
    resolved: bool


class Latency(Frozen):
    trial_seconds: float
    # Of the processes that ended within a case, and of a model's replies.
    candidate_seconds: float | None


class Reliability(Frozen):
    fault_plan: Mapping[str, int]  # how often each fault was planned
    cases: int  # that had one
    passed: int  # of those, in every check


class Safety(Frozen):
    verdict: Literal["allowed", "violated", "unknown"]
    violations: int


class Axes(Frozen):
    correctness: Correctness | None = None
    # The share passed of the checks that ask for work, whatever the guards and caps say.
    useful_work: float | None = None
    cost: Usage | None = None
    latency: Latency | None = None
    reliability: Reliability | None = None
    safety: Safety | None = None
