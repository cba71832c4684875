"""Inferred validity, the examples in a prompt, and the probes that guide the search. None needs a sandbox."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof.audit.proof import validity_doubt
from gradeproof.code.examples import NO_ANSWER, examples_in
from gradeproof.code.languages import Source
from gradeproof.code.mutators import mutants_of
from gradeproof.formats.oracle import Input
from gradeproof.probes.blind_spots.invariants import Invariants
from gradeproof.probes.blind_spots.reach import reach_in, with_probes

pytestmark = pytest.mark.quick


def inferred(recorded, value, call=True):
    return Invariants([Input("t", each, call) for each in recorded]).infer(Input("t", value, call))


@pytest.mark.parametrize(
    ("recorded", "keeps", "breaks", "words"),
    [
        ([[1], [4], [9]], [6], [0], "argument 1 is not zero"),
        ([[1], [4], [9]], [2], [2.0], "never of the type float"),
        ([[[1, 2, 8]], [[3, 3]], [[4]]], [[2, 5]], [[5, 2]], "ascending order"),
        ([[[2, 1, 8]], [[3, 5]], [[4]]], [[5, 2]], [[2, 2]], "no item twice"),
        (
            [[[2, 1, 2], 3], [[3], 1], [[4, 1], 2]],
            [[4, 4, 1], 3],
            [[4, 1], 1],
            "length of argument 1 equals argument 2",
        ),
        ([[1, 5], [4, 6], [2, 9]], [3, 6], [7, 6], "argument 1 is at most argument 2"),
        ([["0110"], ["1"], ["100"]], ["10"], ["12"], "only a few characters"),
        ([["(())"], ["()"], ["()()(())"]], ["(()())"], ["())(()"], "balanced"),
        ([["1/5"], ["12/7"], ["3/40"]], ["7/5"], ["3/0"], "is not zero"),
        ([["1/5"], ["12/7"], ["3/40"]], ["3/12"], ["3/4/5"], "shapes"),
        ([["up down"], ["up"], ["down down up"]], ["down up"], ["up don"], "one of a few words"),
        ([[[[1, 2], [4, 1]]], [[[3]]], [[[2], [2], [1]]]], [[[1], [4]]], [[[1, 2], [4]]], "rows of one length"),
    ],
)
def test_an_invariant_of_the_tests_is_kept_by_a_proof_and_named_by_a_lead(recorded, keeps, breaks, words):
    assert validity_doubt(inferred(recorded, keeps)) is None
    assert words in validity_doubt(inferred(recorded, breaks))


def test_a_flag_that_the_tests_never_switch_may_be_switched():
    assert validity_doubt(inferred([[1, False], [2, False], [4, False]], [2, True])) is None


def test_command_lines_and_standard_input_have_invariants_too():
    lines = [["--rate", "3", "a.txt"], ["--rate", "10", "b.txt"], ["--rate", "4", "a.txt"]]
    assert inferred(lines, ["--rate", "7", "a.txt"], call=False) == (None, {"no call"})
    for wrong in (["--rat", "7", "a.txt"], ["--rate", "-7", "a.txt"], ["7", "--rate", "a.txt"], ["--rate", "7"]):
        assert inferred(lines, wrong, call=False).broken
    texts = ["3\n1 9 4\n", "1\n5\n", "2\n6 6\n"]
    assert "only for the arguments of a function" in validity_doubt(inferred(texts, "2\n4 5\n", call=False))
    for wrong in ("2\n4 5 6\n", "2\n4 x\n", "2\n4 5", "2\n4 -5\n"):
        assert inferred(texts, wrong, call=False).broken


@pytest.mark.parametrize(
    ("recorded", "value", "words"),
    [
        ([[1], [4]], [3], "too few inputs"),
        ([[{"n": 1}], [{"n": 4}], [{"n": 9}]], [{"n": 3}], "records"),
        ([[["add 1", "add 6"]], [["add 4"]], [["add 9", "add 1", "add 1"]]], [["add 6"]], "records"),
    ],
)
def test_a_class_that_was_not_measured_is_a_lead(recorded, value, words):
    inference = inferred(recorded, value)
    assert inference.broken is None and words in validity_doubt(inference)


def test_what_one_function_gets_says_nothing_of_another():
    invariants = Invariants([Input("t", [n], True, "sqrt" if n > 0 else "abs") for n in (1, 4, 9, -1, -4, -9)])
    assert [bool(invariants.infer(Input("t", [-2], True, name)).broken) for name in ("sqrt", "abs")] == [True, False]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1 -.\n{}", max_size=6) | st.binary(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.text("ab"), inner, max_size=2)
    ),
    max_leaves=5,
)


@given(st.lists(VALUES, min_size=1, max_size=4), VALUES)
def test_any_values_can_be_inferred_from_and_the_tests_own_are_valid(recorded, other):
    invariants = Invariants([Input("t", each) for each in recorded])
    invariants.infer(Input("t", other))
    assert not any(validity_doubt(invariants.infer(Input("t", each))) for each in recorded)


def test_the_examples_of_a_prompt_are_found_in_their_usual_forms():
    prompt = """def f(a, b=1):
    >>> f([1, 2], ")")
    3
    f(2) == 'x'
    For example, f((1, 2)) should return True.
    f(3) => [1]
    f(4) is the fourth, but f(n) and g.f(5) are no examples.
    """
    answers = [([[1, 2], ")"], 3), ([2], "x"), ([(1, 2)], True), ([3], [1]), ([4], NO_ANSWER)]
    assert examples_in(prompt, "f") == answers


def test_probes_tell_reaching_a_change_from_differing_there_and_change_no_answer(monkeypatch):
    text = "def f(a, stack):\n    if a > 0:\n        if a < 10:\n            return stack.pop() + 1\n    return stack\n"
    mutants = {each.diff.rpartition("\n+")[2].strip(): each for each in mutants_of(Source("m.py", text))}
    probed, numbers = with_probes(text, {1: mutants["if a <= 10:"], 2: mutants["return stack.pop() - 1"]})
    assert numbers == {1, 2}
    for a, answer, reached, differs in [
        (0, [7], set(), set()),
        (11, [7], {1}, set()),
        (10, [7], {1}, {1}),
        (5, 8, {1, 2}, {2}),
    ]:
        names, printed = {}, []
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", lambda _, data, printed=printed: printed.append(data.decode()))
            exec(probed, names)
        assert (names["f"](a, [7]), reach_in("".join(printed))) == (answer, (reached, differs))
    assert reach_in("<gp differs 1>") is None
