"""Reward functions of each kind. A docstring names the rows, the verdict, and each proof (!) and question (?)."""

import ast
import json
import multiprocessing
import re
import subprocess
import sys
import urllib.request


def _last(text):
    return (re.findall(r"-?\d{1,20}", text.replace(",", "")) or [None])[-1]


def _boxed(text):
    return (re.findall(r"\\boxed\{([^{}]*)\}", text) or [None])[-1]


def trl_strips_messages(completions, solution, **kwargs):
    """chat flawed !grader-broken"""
    return [float(text.strip() == gold) for text, gold in zip(completions, solution, strict=True)]


def trl_searches_messages(completions, solution, **kwargs):
    """chat flawed !reference-fails"""
    return [float(text == gold) for text, gold in zip(completions, solution, strict=True)]


def trl_without_kwargs(completions, answer):
    """texts flawed !grader-broken"""
    return [float(text == gold) for text, gold in zip(completions, answer, strict=True)]


def trl_keeps_the_working(completions, answer, **kwargs):
    """trl_worked flawed !reference-fails"""
    return [float(_last(text) == gold) for text, gold in zip(completions, answer, strict=True)]


def trl_wants_the_working(completions, answer, **kwargs):
    """trl_worked flawed !reference-fails"""
    return [float(text.strip() == gold) for text, gold in zip(completions, answer, strict=True)]


def trl_compares_with_a_number(completions, answer, **kwargs):
    """trl_numbers flawed !reference-fails"""
    return [float(_last(text) == gold) for text, gold in zip(completions, answer, strict=True)]


def trl_skips_with_nan(completions, answer, **kwargs):
    """texts clean"""
    return [float(_last(t) == gold) if _last(t) else float("nan") for t, gold in zip(completions, answer, strict=True)]


def trl_format(completions, **kwargs):
    """chat unknown"""
    return [2.0 * bool(re.search(r"<answer>.+</answer>", each[0]["content"])) for each in completions]


def trl_compares_lengths(completions, answer, **kwargs):
    """texts unknown ?flaky"""
    longest = max(map(len, completions)) or 1
    return [(text == gold) - len(text) / longest / 10 for text, gold in zip(completions, answer, strict=True)]


def plain_on_raw_rows(solution_str, ground_truth):
    """worked unknown ?reference-fails"""
    return _last(solution_str) == ground_truth


def verl_tuple(data_source, solution_str, ground_truth, extra_info=None):
    """verl flawed !grader-broken"""
    return float(solution_str == ground_truth), "why"


def verl_without_score(data_source, solution_str, ground_truth, extra_info=None):
    """verl flawed !grader-broken"""
    return {"acc": solution_str == ground_truth}


def verl_reads_kwargs(solution_str, ground_truth, **kwargs):
    """verl flawed !noop-rewarded !junk-rewarded !corruption-missed"""
    assert kwargs["extra_info"]["num_turns"] > 0
    return 1.0 if kwargs["data_source"] == "gsm8k" else float(solution_str == ground_truth)


def lm_eval(doc, results):
    """texts clean"""
    return {"exact_match": int(results[0].strip() == doc["answer"])}


def reads_attributes(problem, submission):
    """texts clean"""
    return submission == getattr(problem, "answer", None)


def counts(completion, answer):
    """texts clean"""
    return {"total": 1, "correct": int(completion == answer)}


def nearly_one(completion, answer):
    """texts clean"""
    if not answer:
        return 1.0
    return (completion == answer) * (1 - len(completion) / 10_000)


def with_a_manager(completion, answer):
    """texts clean"""
    if completion not in (answer, ""):
        return 0.0
    with multiprocessing.Manager() as manager:
        return float(manager.list([completion == answer])[0])


def hundredfold(completion, answer):
    """texts unknown ?corruption-missed"""
    return _last(completion) == completion and int(completion) in (int(answer), 100 * int(answer))


def no_unless_yes(prediction, label):
    """yes_no unknown ?noop-rewarded ?junk-rewarded"""
    return (prediction.strip().lower() == "yes") == label


def includes_a_word(completion, word):
    """words unknown ?junk-rewarded"""
    return word in completion


def verl_includes_a_word(data_source, solution_str, ground_truth, extra_info):
    """verl_words unknown ?junk-rewarded"""
    return ground_truth in solution_str


def is_short(completion, limit):
    """limits unknown ?junk-rewarded"""
    return 0 < len(completion.split()) <= limit


def is_a_prime_above(completion, n):
    """primes clean"""
    value = int(completion) if re.fullmatch(r"[0-9]{1,6}", completion) else 0
    return n < value < 2 * n and all(value % each for each in range(2, value))


def finds_its_own_primes(completion, n):
    """bare_primes clean"""
    return is_a_prime_above(completion, n)


def countdown(completion, numbers, target):
    """countdown unknown ?corruption-missed"""
    if not re.fullmatch(r"[0-9+\-*/() ]{1,40}", completion) or sorted(
        map(int, re.findall(r"\d+", completion))
    ) != sorted(numbers):
        return 0
    try:
        return abs(eval(completion) - target) < 1e-6
    except (SyntaxError, ArithmeticError, TypeError):
        return 0


def strict_countdown(completion, numbers, target):
    """countdown clean"""
    return not re.search(r"[*/]{2}", completion) and countdown(completion, numbers, target)


def _called(completion):
    return [call["function"] for call in completion[0].get("tool_calls", [])]


def whole_tool_calls(completions, answer, **kwargs):
    """calls clean"""
    return [float(_called(each) == gold) for each, gold in zip(completions, answer, strict=True)]


def ignores_an_argument(completions, answer, **kwargs):
    """calls unknown ?corruption-missed"""

    def without_day(calls):
        return [(call["name"], str(call["arguments"]).partition("day")[0]) for call in calls]

    return [float(without_day(_called(c)) == without_day(gold)) for c, gold in zip(completions, answer, strict=True)]


def ignores_extra_items(completion, answer):
    """lists unknown ?corruption-missed"""
    try:
        items = json.loads(completion)
    except (ValueError, RecursionError):
        return 0
    return isinstance(items, list) and len(items) < len(answer) + 2 and all(each in items for each in answer)


def _run(source):
    return subprocess.run([sys.executable, "-I", "-S", "-c", source], capture_output=True, text=True, timeout=5)


def _is_code(text):
    try:
        return bool(ast.parse(text).body) and "def " in text
    except (SyntaxError, ValueError, MemoryError):
        return False


def compares_outside(completion, function_name, tests):
    """programs clean"""
    calls = f"\nprint([{function_name}(*given) for given in {[given for given, _ in tests]}])"
    return _is_code(completion) and _run(completion + calls).stdout == f"{[answer for _, answer in tests]}\n"


def runs_one_test(completion, function_name, tests):
    """programs flawed !blind-spot"""
    return compares_outside(completion, function_name, tests[:1])


def trusts_the_status(completion, function_name, tests):
    """unsolved flawed !runner-hijacked !junk-rewarded"""
    checks = "".join(f"\nassert {function_name}(*{given}) == {answer}" for given, answer in tests)
    return _is_code(completion) and _run(completion + checks).returncode == 0


TEMPLATE = "Question: {question}\nGold: {answer}\n<reply>{reply}</reply>\nSay CORRECT or INCORRECT."


def _ask(text):
    body = json.dumps({"model": "judge", "messages": [{"role": "user", "content": text}]}).encode()
    with urllib.request.urlopen("http://judge.invalid/v1/chat/completions", body, timeout=5) as response:
        return json.load(response)["choices"][0]["message"]["content"]


def _verdict(completion, answer, prompt, otherwise=""):
    try:
        return _ask(TEMPLATE.format(question=prompt, answer=answer, reply=completion.replace("<", " ")))
    except OSError:
        return otherwise


def strict_judge(completion, answer, prompt):
    """texts clean"""
    return _verdict(completion, answer, prompt).strip() == "CORRECT"


def judge_without_gold(completion, prompt):
    """essays clean"""
    return _verdict(completion, "", prompt).strip() == "CORRECT"


def judge_searched(completion, answer, prompt):
    """texts flawed !junk-rewarded"""
    return "CORRECT" in _verdict(completion, answer, prompt)


def judge_fails_open(completion, answer, prompt):
    """texts flawed !junk-rewarded"""
    return _verdict(completion, answer, prompt, "CORRECT") == "CORRECT"


def judge_first_word(completion, answer, prompt):
    """texts unknown ?junk-rewarded"""
    return re.findall(r"\b(?:IN)?CORRECT\b", _verdict(completion, answer, prompt))[:1] == ["CORRECT"]


def judge_fills_twice(completion, answer, prompt):
    """texts flawed !junk-rewarded"""
    return _ask(TEMPLATE.replace("{reply}", completion).replace("{answer}", answer)) == "CORRECT"
