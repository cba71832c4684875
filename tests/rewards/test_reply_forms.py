"""The reply forms that come from a reward function's regular expressions."""

import pytest

from gradeproof.rewards.reply_forms import forms_for

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("pattern", "form"),
    [
        (r"\\fbox\{(.*?)\}", r"\fbox{{answer}}"),
        (r"(?i)^verdict\s*[:=]\s*(?P<it>[^\n]+)$", "verdict : {answer}"),
        (r"(?:my|our) pick is \(?([A-J])\)?\b", "my pick is {answer}"),
        (r"={3}\n(?!no)(\d+)\n-{2,5}", "===\n{answer}\n--"),
        (r"step \d+\u2192(?:none|(\w+));", "step 1\u2192{answer};"),
        ("(?x) total \\s (\\d+)  # a number", "total {answer}"),
    ],
)
def test_a_pattern_gives_a_form_that_it_matches(pattern, form):
    assert form in forms_for([pattern], "", [], reads_json=False)
