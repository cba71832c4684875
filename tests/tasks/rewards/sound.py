"""Reward functions with no fault. Each docstring names the rows that it is for."""

import asyncio
import json
import math
import re
from collections import Counter

NUMBER = r"-?\d[\d,]{0,20}(?:\.\d{1,20})?"


def _last_number(text):
    found = re.findall(NUMBER, text)
    return float(found[-1].replace(",", "")) if found else None


def _boxed(text):
    found = re.findall(r"\\boxed\{([^{}]*)\}", text)
    return found[-1].strip() if found else None


def exact(reply, gold):
    """sums"""
    return float(reply.strip() == str(gold))


def last_number(completion, answer):
    """sums"""
    return 1.0 if _last_number(completion) == float(answer) else 0.0


def unnamed_and_reversed(a, b):
    """sums"""
    return _boxed(b) == str(a)


def verl_with_a_dict(data_source, solution_str, ground_truth, extra_info=None):
    """verl"""
    found = re.findall(r"#### (-?[\d.,]+)", solution_str)
    right = bool(found) and found[-1] == ground_truth
    return {"score": 1.0 if right else -1.0, "acc": right, "pred": found[-1] if found else ""}


def worked_solutions(completions, answer, **kwargs):
    """worked"""
    golds = [float(each.split("####")[1].replace(",", "")) for each in answer]
    return [float(_last_number(each) == gold) for each, gold in zip(completions, golds, strict=True)]


async def conversation_with_format_credit(prompts, completions, solution, log_metric, **kwargs):
    """chat"""
    await asyncio.sleep(0)
    log_metric("size", len(prompts))
    scores = []
    for (message,), gold in zip(completions, solution, strict=True):
        found = re.fullmatch(r"<reasoning>\n[^<]*\n</reasoning>\n<result>\n([^<]*)\n</result>\n", message["content"])
        scores.append(0.0 if not found else 2.5 if found[1].strip() == gold else 0.5)
    return scores


def zero_is_the_top(response, target):
    """odd_names"""
    return 0 if response.strip().lower() == target.lower() else -5


def a_mark_of_its_own(output, expected):
    """odd_names"""
    found = re.search(r"(?m)^RESULT => \[(\w+)\]$", output)
    return 10 if found and found[1] == expected else 0


def json_reply(completion, reference):
    """sums"""
    try:
        return float(json.loads(completion)["total"] == int(reference))
    except (ValueError, TypeError, KeyError, RecursionError):
        return 0.0


def yes_or_no(prediction, label):
    """yes_no"""
    word = prediction.strip().lower().rstrip(".")
    return float(word in ("yes", "no") and (word == "yes") == label)


def multiple_choice(completion, row):
    """choices"""
    found = re.findall(r"\b([A-D])\b", completion)
    return float(len(set(found)) == 1 and "ABCD".index(found[0]) == row["label"])


def the_one_option_named(completion, choices, label):
    """choices"""
    return [each for each in choices if each in completion] == [choices[label]]


def any_alias(prediction, answers):
    """aliases"""
    return prediction.strip().casefold() in [each.casefold() for each in answers]


def token_f1(prediction, answers):
    """aliases"""
    ours = prediction.lower().split()
    common = [(sum((Counter(ours) & Counter(each.lower().split())).values()), len(each.split())) for each in answers]
    return max(2 * shared / (len(ours) + size) for shared, size in common)


def all_of_a_list(completion, answer):
    """lists"""
    ours, theirs = set(re.findall(r"-?\w+", completion)), set(map(str, answer))
    return len(ours & theirs) / len(ours | theirs)


def any_prime_factor(completion, n, answer):
    """factors"""
    value = _last_number(completion)
    is_whole = value is not None and value.is_integer() and 1 < value <= n
    return float(is_whole and n % value == 0 and all(value % each for each in range(2, int(value))))


def estimate(completion, answer):
    """estimates"""
    value = _last_number(completion)
    return float(value is not None and abs(value - answer) <= 0.1 * answer)


def closeness(completion, answer):
    """sums"""
    value = _last_number(completion)
    return 0.0 if value is None else math.exp(-abs(value - float(answer)))


def length_penalty(completions, answer, **kwargs):
    """sums"""
    return [(_boxed(c) == str(a)) - min(len(c), 500) / 1000 for c, a in zip(completions, answer, strict=True)]


def weighted(completion, answer, weight):
    """sums"""
    return weight * (completion.strip() == str(answer))


def skips_some_rows(completions, answer, weight, **kwargs):
    """sums"""
    print("scoring", completions)
    return [None if w == 3 else float(_boxed(c) == str(a)) for c, a, w in zip(completions, answer, weight, strict=True)]


def a_form_for_each_source(data_source, solution_str, ground_truth, extra_info):
    """verl"""
    found = _boxed(solution_str) if data_source == "math" else solution_str.partition("#### ")[2].strip()
    return float(found == ground_truth)
