"""Tests that demand an error's text or a helper's name, which only the reference has."""

import pytest

from support import codes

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


@pytest.mark.parametrize(
    ("more", "demand", "found"),
    [
        ("", "'odd' in str(error)", ["other_errors"]),
        ("", "lib.is_odd(3)", ["other_names"]),
        ("", "True", []),
        ("Say: an odd number. Also write `is_odd`.", "'odd' in str(error) and lib.is_odd(3)", []),
    ],
)
def test_what_the_prompt_does_not_give_may_not_be_demanded(audit, make, more, demand, found):
    prompt = f"Write `halve(n)` in `/app/lib.py`. It raises ValueError unless n is even. {more}"
    task = make(prompt, {}, SOLVE, "python3 -IB /tests/check.py", {"check.py": CHECK.format(demand)})
    result = audit(task, "correct-rejected")
    assert [each["candidate"] for each in result["findings"]] == found
    assert set(codes(result)) <= {("correct-rejected", "lead")}
