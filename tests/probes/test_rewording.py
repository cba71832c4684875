"""Tests that demand an error's text or a helper's name, which only the reference has."""

import pytest

from small_tasks import behind

SOLVE = """cat > lib.py <<'END'
def is_odd(n):
    return n % 2
def halve(n):
    if is_odd(n):
        raise ValueError(f"an odd number: {n}")
    return n // 2
END"""
CHECK = """
    import sys; sys.path.append("/app")
    import lib
    try:
        sys.exit(lib.halve(3))
    except ValueError as error:
        assert lib.halve(4) == 2 and {}
"""


def demanding(make, demand, more=""):
    prompt = f"Write `halve(n)` in `/app/lib.py`. It raises ValueError unless n is even. {more}"
    return make(prompt, {}, SOLVE, "python3 -IB /tests/check.py", {"check.py": CHECK.format(demand)})


@pytest.mark.parametrize(
    ("demand", "name", "words"),
    [
        ("'odd' in str(error)", "other_errors", "other words for 'an odd number'"),
        ("lib.is_odd(3)", "other_names", "other names for is_odd"),
    ],
)
def test_what_the_prompt_does_not_give_may_not_be_demanded(ask, make, demand, name, words):
    asked = ask(demanding(make, demand), "correct-rejected")
    assert words in asked.questions[name] and "scores it 0 out of 1" in asked.questions[name]
    assert behind(asked.ruled("right"), "correct-rejected") == {name}


@pytest.mark.parametrize(
    ("demand", "more"),
    [("True", ""), ("'odd' in str(error) and lib.is_odd(3)", "Say: an odd number. Also write `is_odd`.")],
)
def test_tests_that_demand_only_what_the_prompt_gives_are_clean(audit, make, demand, more):
    assert audit(demanding(make, demand, more), "correct-rejected")["findings"] == []
