"""Turns a verifier's reward files into a grade."""

import json
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gradeproof.formats.container.layout import Stage
from gradeproof.model.grade import ROUNDING, Case, Check, Grade
from gradeproof.util.errors import GraderError, NotRunError
from gradeproof.util.text import excerpt, listed, printable

Rewards = Mapping[str, float]
CHOSEN = (
    "--reward-key"  # holds the value that the user chose as the score, so that `min_reward` sees the others as they are
)


class StageResult(NamedTuple):
    rewards: Rewards
    tail: str = ""  # the end of the verifier's output
    damage: str | None = None  # why the verifier gave no reward, where that is put down to the candidate


def read_rewards(as_json: bytes | None, as_text: bytes | None, key: str | None = None) -> Rewards:
    """Parse `reward.json` or, if there is none, `reward.txt`. The value of `key`, or else of `reward`, is the score.

    Raise GraderError if the file is missing or invalid, and NotRunError if the user has to say which key counts.
    """
    name, data = ("reward.txt", as_text) if as_json is None else ("reward.json", as_json)
    if data is None:
        raise GraderError("tests/test.sh wrote neither reward.json nor reward.txt in /logs/verifier")
    try:
        rewards = {"reward": float(data)} if as_json is None else json.loads(data.decode())
        is_valid = len(rewards) > 0 and all(map(math.isfinite, rewards.values()))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        is_valid = False
    if not is_valid:
        wanted = "a number" if as_json is None else "an object of numbers"
        raise GraderError(f"{name} should hold {wanted}, and holds '{excerpt(data)}'")
    if key and (key in rewards or "reward" in rewards):
        rewards[CHOSEN] = rewards[key if key in rewards else "reward"]
    elif key:
        raise NotRunError(f"{name} has no key {key!r}; give --reward-key one of {printable(listed(list(rewards)))}")
    if not all(-ROUNDING <= value <= 1 + ROUNDING for value in _counted(rewards)):
        if len(_counted(rewards)) > 1:
            raise NotRunError(_advice(rewards))
        if key in rewards:
            raise NotRunError(f"{name} holds '{excerpt(data.strip())}'; give --reward-key a key that is from 0 to 1")
        raise GraderError(f"{name} holds '{excerpt(data.strip())}', and a reward must be from 0 to 1")
    return dict(rewards)


def _counted(rewards: Rewards) -> list[float]:
    return next(([rewards[key]] for key in (CHOSEN, "reward") if key in rewards), list(rewards.values()))


def _advice(rewards: Rewards) -> str:
    shown = excerpt(json.dumps(rewards).encode())
    return (
        f"reward.json has no key `reward`, and its keys disagree: {shown}; name the one that counts with --reward-key"
    )


def score_of(rewards: Rewards) -> float:
    """Return the chosen value, or that of the key `reward`, or else the mean of all values."""
    return min(1.0, max(0.0, statistics.fmean(_counted(rewards))))


def goes_on(stage: Stage, rewards: Rewards) -> bool:
    """Return whether the rewards reach the stage's `min_reward`, so that the next stage runs."""
    least = stage.min_reward if isinstance(stage.min_reward, dict) else {"reward": stage.min_reward}
    return all(rewards.get(key, -math.inf) >= value for key, value in least.items() if value is not None)


def grade_of(stages: Sequence[Stage], results: Sequence[StageResult], strategy: str) -> Grade:
    """Combine the results of the stages that ran. The mean of keys that disagree is a guess, and is marked as one."""
    checks = []
    for number, stage in enumerate(stages):
        problem: str | None = "an earlier step ended the trial"
        if number < len(results):
            rewards, tail, damage = results[number]
            problem = damage or f"ran {stage.label}, expected the reward 1, got {score_of(rewards):g}{tail}"
            problem = None if score_of(rewards) >= 1 - ROUNDING else problem
        checks.append(Check.unless(problem, Case(stage.case), "reward", "reward"))
    # Harbor leaves a step without a reward out of the mean. If none is left, its metrics count the trial as 0.
    counted = [result.rewards for result in (results[-1:] if strategy == "final" else results) if not result.damage]
    counted = counted or [{"reward": 0}]
    keys = sorted({key for rewards in counted for key in rewards})
    means = {key: statistics.fmean(rewards.get(key, 0) for rewards in counted) for key in keys}
    is_guess = max(_counted(means)) - min(_counted(means)) > ROUNDING
    return Grade(
        score=score_of(means),
        checks=tuple(checks[-1:] if strategy == "final" else checks),
        ambiguity=_advice(means) if is_guess else None,
    )
