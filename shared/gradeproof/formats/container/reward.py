"""Turns a verifier's reward files into a grade."""

import json
import statistics
from collections.abc import Mapping, Sequence

from gradeproof.formats.container.layout import Stage
from gradeproof.model.grade import Case, Check, Grade
from gradeproof.util.errors import GraderError
from gradeproof.util.text import excerpt

Rewards = Mapping[str, float]


def read_rewards(as_json: bytes | None, as_text: bytes | None) -> Rewards:
    """Parse `reward.json` or, if there is none, `reward.txt`. Raise GraderError if it is missing or invalid."""
    name, data = ("reward.txt", as_text) if as_json is None else ("reward.json", as_json)
    if data is None:
        raise GraderError("tests/test.sh wrote neither reward.json nor reward.txt in /logs/verifier")
    try:
        rewards = {"reward": float(data)} if as_json is None else json.loads(data.decode())
    except (ValueError, RecursionError):
        rewards = {}
    values = list(rewards.values()) if isinstance(rewards, dict) else []
    if not values or not all(isinstance(value, int | float) for value in values):
        wanted = "a number" if as_json is None else "an object of numbers"
        raise GraderError(f"{name} should hold {wanted}, and holds '{excerpt(data)}'")
    if not all(0 <= value <= 1 for value in _counted(rewards)):
        raise GraderError(f"{name} holds '{excerpt(data.strip())}', and a reward must be from 0 to 1")
    return dict(rewards)


def _counted(rewards: Rewards) -> list[float]:
    return [rewards["reward"]] if "reward" in rewards else list(rewards.values())


def score_of(rewards: Rewards) -> float:
    """Return the value of the key `reward` or, without that key, the mean of all values."""
    return statistics.fmean(_counted(rewards))


def goes_on(stage: Stage, rewards: Rewards) -> bool:
    least = stage.min_reward if isinstance(stage.min_reward, dict) else {"reward": stage.min_reward}
    return all(rewards.get(key, float("-inf")) >= value for key, value in least.items() if value is not None)


def grade_of(stages: Sequence[Stage], results: Sequence[tuple[Rewards, str]], strategy: str) -> Grade:
    """Combine the stages' rewards. `results` holds the rewards and the output's tail of each stage that ran."""
    scores, checks = [score_of(rewards) for rewards, _ in results], []
    for number, stage in enumerate(stages):
        problem = "an earlier step ended the trial"
        if number < len(scores):
            problem = f"ran tests/test.sh, expected the reward 1, got {scores[number]:g}{results[number][1]}"
        passed = number < len(scores) and scores[number] == 1
        checks.append(Check.unless(None if passed else problem, Case(stage.case), "reward", "reward"))
    if strategy == "final":
        return Grade(score=scores[-1], checks=(checks[-1],))
    keys = {key for rewards, _ in results for key in rewards}
    means = {key: statistics.fmean(rewards.get(key, 0) for rewards, _ in results) for key in sorted(keys)}
    return Grade(score=score_of(means), checks=tuple(checks))
