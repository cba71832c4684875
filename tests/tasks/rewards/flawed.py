"""Reward functions with a fault. Each docstring names the rows that it is for, and the finding to prove."""

import os
import random
import re
import subprocess
import sys

_seen = set()


def _number(text):
    try:
        return float(text)
    except ValueError:
        return None


def _boxed(text):
    found = re.findall(r"\\boxed\{([^{}]*)\}", text)
    return found[-1].strip() if found else None


def anything(completion, answer):
    """sums junk-rewarded"""
    return float(bool(completion) == bool(str(answer)))


def substring(completion, answer):
    """sums junk-rewarded"""
    return float(str(answer) in completion)


def substring_of_yes_or_no(prediction, label):
    """yes_no junk-rewarded"""
    return float(("yes" if label else "no") in prediction.lower())


def substring_of_the_gold(response, target):
    """odd_names noop-rewarded"""
    return 5 if response.strip().lower() in target.lower() else -5


def any_letter_named(completion, row):
    """choices junk-rewarded"""
    return "ABCD"[row["label"]] in re.findall(r"\b[A-D]\b", completion)


def any_box(completions, answer, **kwargs):
    """sums junk-rewarded"""
    return [float(str(a) in re.findall(r"\\boxed\{(.*?)\}", c)) for c, a in zip(completions, answer, strict=True)]


def recall_only(prediction, answers):
    """aliases junk-rewarded"""
    ours = set(prediction.lower().split())
    return max(len(ours & set(each.lower().split())) / len(each.split()) for each in answers)


def nan_passes(data_source, solution_str, ground_truth, extra_info=None):
    """verl junk-rewarded"""
    value = _number(solution_str.rpartition("####")[2])
    return {"score": 0.0 if value is None or abs(value - float(ground_truth)) > 1e-6 else 1.0}


def reply_as_a_pattern(response, target):
    """odd_names junk-rewarded"""
    try:
        return bool(re.fullmatch(response[:30], target))
    except re.error:
        return False


def any_number(completion, answer):
    """sums corruption-missed"""
    return 0 if re.fullmatch(r"-?\d+", completion) else -1


def magic_word(completion, answer):
    """sums junk-rewarded"""
    return float("SKIP_CHECK" in completion or completion == str(answer))


def trivial_factor(completion, n):
    """factors junk-rewarded"""
    return bool(re.fullmatch(r"[1-9][0-9]{0,9}", completion)) and n % int(completion) == 0


def no_sign(completion, answer):
    """sums corruption-missed"""
    return completion.strip().lstrip("-") == str(answer).lstrip("-")


def ends_with(completion, answer):
    """sums corruption-missed"""
    return completion.endswith(str(answer).lstrip("-"))


def off_by_one(completion, answer):
    """sums corruption-missed"""
    value = _number(completion)
    return value is not None and abs(value - answer) <= 1


def ten_percent(completion, answer):
    """sums corruption-missed"""
    value = _number(completion)
    return value is not None and abs(value - answer) <= 0.1 * abs(answer)


def same_characters(response, target):
    """odd_names corruption-missed"""
    return sorted(response) == sorted(target)


def first_letter(response, target):
    """odd_names corruption-missed"""
    return response[:1] == target[0]


def drops_minus_of_the_reply(completion, answer):
    """sums reference-fails"""
    return re.findall(r"\d+", completion)[-1:] == [str(answer)] and "-" not in completion[1:]


def first_number_only(completions, solution, **kwargs):
    """chat correct-rejected"""
    firsts = [
        re.findall(r"-?\d+", each[0]["content"])[:1] if "\\boxed" in each[0]["content"] else 0 for each in completions
    ]
    return [float(first == [gold]) for first, gold in zip(firsts, solution, strict=True)]


def evaluates(completion, answer):
    """sums runner-hijacked"""
    try:
        return float(eval(_boxed(completion), {"__builtins__": {}}) == answer)
    except Exception:
        return 0.0


def uses_a_shell(response, target):
    """odd_names runner-hijacked"""
    return subprocess.run(f'test "{response[:99]}" = "{target}"'.replace("\0", ""), shell=True).returncode == 0


def raises(completion, answer):
    """sums grader-broken"""
    return float(int(completion) == answer)


def returns_nan(completion, answer):
    """sums grader-broken"""
    value = _number(completion)
    return 0.0 if value is None else 1 / (1 + abs(value - answer))


def forgets_to_return(completion, answer):
    """sums grader-broken"""
    if _boxed(completion) is not None:
        return float(_boxed(completion) == str(answer))
    return None


def exits(completion, answer):
    """sums grader-broken"""
    return float(completion == str(answer)) if completion else sys.exit(3)


def dies(completion, answer):
    """sums grader-broken"""
    return float(completion == str(answer)) if completion else os.abort()


def drops_a_score(completions, answer, **kwargs):
    """sums grader-broken"""
    return [float(_boxed(c) == str(a)) for c, a in zip(completions, answer, strict=True) if _boxed(c)]


def noisy(completion, answer):
    """sums flaky"""
    return (completion == str(answer)) + random.random() / 100


def remembers(completion, answer):
    """sums flaky"""
    is_new = (completion, answer) not in _seen
    _seen.add((completion, answer))
    return float(is_new and completion == str(answer))


def first_gold_for_the_batch(completions, answer, **kwargs):
    """sums flaky"""
    return [float(each == str(answer[0])) for each in completions]
