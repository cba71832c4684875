"""From a verifier's reward files to a grade."""

import json
import statistics

from gradeproof.model.errors import GraderError
from gradeproof.model.grade import Check, Grade
from gradeproof.model.text import excerpt


def read_reward(as_json: bytes | None, as_text: bytes | None, output_tail: str) -> Grade:
    """`reward.json` wins. Its `reward` is the score; without that key, the mean of its values is."""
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
    counted = [rewards["reward"]] if "reward" in rewards else values
    if not all(0 <= value <= 1 for value in counted):
        raise GraderError(f"{name} holds '{excerpt(data.strip())}', and a reward must be from 0 to 1")
    score = statistics.fmean(counted)
    detail = "" if score == 1 else f"ran tests/test.sh, expected the reward 1, got {score:g}{output_tail}"
    check = Check(
        case="verifier",
        name="reward",
        dimension="reward",
        outcome="pass" if score == 1 else "fail",
        detail=detail,
    )
    return Grade(score=score, checks=(check,))
