"""Reads the score in what a reward function returns, as its trainer does. Each result is the fields of a `Scored`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

SCORE_KEYS = ("score", "reward", "overall", "total_reward", "final_score")
OUTCOME_NAMES = ("passed", "success", "is_correct", "correct", "status")
PASSING = ("passed", "pass", "success", "accepted", "ok", "correct")
SKIPPED = {"problem": "skipped", "detail": "gives it no score"}


def number(value: Any, *, skips: bool = False) -> dict[str, Any]:
    """Read one number. A trainer that `skips` leaves None and NaN out."""
    if value is None and skips:
        return SKIPPED
    if not isinstance(value, (str, bytes)):
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(score := float(value)):
                return {"score": score}
            if skips and math.isnan(score):
                return SKIPPED
            return unusable(f"{score}, which poisons the mean of its batch")
    if callable(value):
        return unusable("a function; if it makes the reward function, call it in the address, as in FILE.py:FACTORY(1)")
    return unusable(f"{value!r:.80}, which is not a score")


def unusable(what: str) -> dict[str, Any]:
    return {"problem": "unusable", "detail": f"returns {what}"}


def among(values: Mapping[Any, Any], key: str | None, *, skips: bool = False) -> dict[str, Any]:
    """Read the value with this key, or else the first number. If there is a choice, also list the keys."""
    keys = [name for name, value in values.items() if isinstance(name, str) and "score" in number(value)]
    listed = {"keys": keys} if len(keys) > 1 or (key and key not in values) else {}
    if key is not None:  # A harness reports only the metrics that a row has.
        return {**(number(values[key], skips=skips) if key in values else SKIPPED), **listed}
    return {**number(values[keys[0]] if keys else None if skips else values, skips=skips), **listed}


def of_verl(result: Any, key: str | None) -> dict[str, Any]:
    if isinstance(result, dict) and "score" not in result:
        return unusable(f'{result!r:.80}, and verl reads the key "score"')
    return number(result["score"] if isinstance(result, dict) else result)


def of_lm_eval(result: Any, key: str | None) -> dict[str, Any]:
    return among(result, key) if isinstance(result, dict) else unusable(f"{result!r:.80}, and not a dict of metrics")


def of_plain(result: Any, key: str | None) -> dict[str, Any]:
    """Read a number, a dict, a tuple's first item, or an object with a score or an outcome."""
    if isinstance(result, dict):
        if named := next((name for name in ([key] if key else SCORE_KEYS) if name in result), None):
            return number(result[named])
        return among(result, key)
    for name in (key,) if key else (*SCORE_KEYS, *OUTCOME_NAMES):
        if (value := getattr(result, name, None)) is not None:
            word = getattr(value, "name", value)  # that of an enum's member
            return number(word.lower() in PASSING if isinstance(word, str) else value)
    return of_plain(result[0], key) if isinstance(result, (tuple, list)) and result else number(result)


READERS = {
    "trl": lambda result, key: number(result, skips=True),
    "verl": of_verl,
    "lm-eval": of_lm_eval,
    "plain": of_plain,
}
