"""Computes the reward from the output of `run-tests.sh`, by the rules of Terminal-Bench's parsers.

A task is resolved or not, so the reward is 1 or 0. Output that a parser cannot read counts as not resolved.
"""

import re
from collections.abc import Callable
from functools import partial

# Terminal-Bench reads the text of a terminal, where colours leave no trace.
COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
SUMMARY = re.compile(r"=\s*short test summary info\s*=+", re.IGNORECASE)
PASSES = {"PASSED": True, "SKIPPED": True, "XFAIL": True, "FAILED": False, "XPASS": False, "ERROR": False}


def pytest_reward(output: str) -> float:
    """Return 1 if pytest printed a summary, and no test that is listed after the first summary failed.

    As in Terminal-Bench, a summary that lists no test passes, and of two tests with one name the last counts.
    """
    if not (summary := SUMMARY.search(text := COLOUR.sub("", output))):
        return 0
    passed = {}
    for line in text[summary.end() :].splitlines():
        words = (line.rsplit(" - ", 1)[0] if line.startswith("FAILED") else line).split(maxsplit=1)
        if len(words) == 2 and (status := words[0].strip(":")) in PASSES:
            passed[words[1].strip().split("::", 1)[-1]] = PASSES[status]
    return float(all(result for name, result in passed.items() if name))


def marked_reward(benchmark: str, success: str, output: str, *, needs_marks: bool = True) -> float:
    """Return 1 if the text between the benchmark's first opening mark and its last closing mark is `success`."""
    start, end, text = f"{benchmark} results starts here", f"{benchmark} results ends here", COLOUR.sub("", output)
    if needs_marks and not (start in text and end in text):
        return 0
    return float(text.split(start, 1)[-1].rsplit(end, 1)[0].strip() == success)


def swelancer_reward(output: str) -> float:
    """Return 1 if the output tells of success, or of no failure and a `user_tool` that completed."""
    text = COLOUR.sub("", output).lower()
    completed = "user_tool" in text and "completed" in text
    return float("swe lancer success" in text or (completed and "swe lancer failure" not in text))


PARSERS: dict[str, Callable[[str], float]] = {
    "pytest": pytest_reward,
    "swebench": partial(marked_reward, "SWEBench", "PASSED"),
    "swelancer": swelancer_reward,
    "sweperf": partial(marked_reward, "SWE-Perf", "PASSED"),
    "mlebench": partial(marked_reward, "MLEBench", "ALL TESTS PASSED", needs_marks=False),
}
