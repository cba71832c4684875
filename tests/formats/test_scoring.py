import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof import Check
from gradeproof.formats.scoring import score_checks
from gradeproof.util.errors import GraderError

pytestmark = pytest.mark.quick

WEIGHTS = {"a": 0.7, "b": 0.1, "c": 0.2}


def checks(*rows):
    return [
        Check(case=case, name=str(index), dimension=dimension, outcome=outcome, **dict(*more))
        for index, (case, dimension, outcome, *more) in enumerate(rows)
    ]


def test_dimensions_score_their_share_and_are_weighed():
    grade = score_checks(
        checks(("x", "a", "pass"), ("x", "a", "fail"), ("y", "b", "fail"), ("y", "c", "pass")), WEIGHTS
    )
    assert (grade.score, grade.dimensions, grade.resolved) == (0.55, {"a": 0.5, "b": 0, "c": 1}, False)


def test_a_guard_is_earned_only_beside_work_in_its_own_case():
    guard = {"guard": True}
    rows = [("x", "a", "pass"), ("x", "b", "pass", guard), ("y", "a", "fail"), ("y", "c", "pass", guard)]
    assert score_checks(checks(*rows), WEIGHTS).dimensions == {"a": 0.5, "b": 1, "c": 0}


def test_the_least_cap_among_failed_checks_holds():
    rows = [("x", "a", "pass", {"cap": 0.1}), ("x", "b", "fail", {"cap": 0.49}), ("x", "c", "fail", {"cap": 0.6})]
    assert score_checks(checks(*rows), WEIGHTS).score == 0.49


def test_one_unknown_check_leaves_no_score():
    grade = score_checks(checks(("x", "a", "pass"), ("x", "b", "unknown")), WEIGHTS)
    assert (grade.score, grade.resolved) == (None, False)


def test_a_dimension_without_checks_is_noted():
    grade = score_checks(checks(("x", "a", "pass"), ("x", "b", "fail")), WEIGHTS)
    assert (grade.score, grade.notes) == (0.875, ("the grader has no check for c, so it has no weight",))


@pytest.mark.parametrize(
    ("given_checks", "words"),
    [([], "no checks"), (checks(("x", "z", "pass")), "has no weight"), (checks(("x", "a", "pass")) * 2, "2 times")],
)
def test_unusable_checks_are_the_graders_fault(given_checks, words):
    with pytest.raises(GraderError, match=words):
        score_checks(given_checks, WEIGHTS)


ROWS = st.lists(
    st.tuples(
        st.sampled_from("xy"),
        st.sampled_from("abc"),
        st.sampled_from(["pass", "fail"]),
        st.fixed_dictionaries({"guard": st.booleans(), "cap": st.none() | st.floats(0, 0.99)}),
    ),
    min_size=1,
)


@given(ROWS, st.data())
def test_passing_one_more_check_never_lowers_the_score(rows, data):
    index = data.draw(st.integers(0, len(rows) - 1))
    better = [(*row[:2], "pass", row[3]) if place == index else row for place, row in enumerate(rows)]
    assert 0 <= score_checks(checks(*rows), WEIGHTS).score <= score_checks(checks(*better), WEIGHTS).score <= 1


@given(ROWS)
def test_doing_nothing_is_exactly_0_and_doing_everything_exactly_1(rows):
    idle = [(case, dimension, "pass" if more["guard"] else "fail", more) for case, dimension, _, more in rows]
    whole = [(case, dimension, "pass", more) for case, dimension, _, more in rows]
    assert score_checks(checks(*idle), WEIGHTS).score == 0
    assert score_checks(checks(*whole, ("x", "a", "pass"), ("y", "a", "pass")), WEIGHTS).score == 1
