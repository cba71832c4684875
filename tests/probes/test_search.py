"""Mutants, varied inputs and shrinking, without a sandbox."""

import ast
import json
from itertools import islice
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof.code.languages import Source
from gradeproof.code.mutators import constants_of, mutants_of, python
from gradeproof.formats.oracle import Input
from gradeproof.probes.blind_spots.shrinking import smaller
from gradeproof.probes.blind_spots.varied_inputs import LARGEST, Variety, pieces
from support import TASKS

pytestmark = pytest.mark.quick

LEAVES = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=8), st.binary(max_size=8))
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner, max_size=4),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(st.text(max_size=3), inner, max_size=3),
        st.frozensets(st.integers(), max_size=3),
    ),
    max_leaves=8,
)


def changed(text, first_line=1):
    return {mutant.diff.split("\n+")[-1].strip() for mutant in mutants_of(Source("main.py", text, first_line))}


@pytest.mark.parametrize(
    ("line", "some"),
    [
        ("y = a < b", {"y = a <= b", "y = a > b"}),
        ("y = (a + b) * c", {"y = (a - b) * c", "y = (a + b) + c", "y = (a) * c"}),
        ("y = f(3, 'aeiou', True)", {"y = f(4, 'aeiou', True)", 'y = f(3, "aeou", True)', "y = f(3, 'aeiou', False)"}),
        ("if a and not b: go()", {"if a or not b: go()", "if a and b: go()", "if True: go()", "if a and not b: pass"}),
        ("y = abs(x.strip())", {"y = x.strip()", "y = abs(x)", "y = abs(x.lstrip())"}),
        ("y = max(a, key=k)", {"y = min(a, key=k)", "y = max(a)"}),
        ("y = s[1:n]  # caf\xe9", {"y = s[:n]  # caf\xe9", "y = s[1:]  # caf\xe9"}),
        ("y = '\U0001f642' in (1, 2, 3)", {"y = '\U0001f642' not in (1, 2, 3)", "y = '\U0001f642' in (1, 3)"}),
    ],
)
def test_each_kind_of_slip_is_made(line, some):
    assert some <= changed(f"{line}\n")


def test_what_was_given_and_what_cannot_change_an_answer_is_left_alone():
    assert changed("a = 1\nb = 5\n", first_line=2) == {"b = 4", "b = 6", "pass"}
    assert changed('import os\ndef f(a: "x" | 1):\n    """Doc 1."""\n    assert a > 1\n') == set()
    assert changed("def (") == set()
    assert constants_of(Source("main.py", '"""Doc."""\nf(3, "a", True, 0.5)')) == [3, "a", 0.5]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mutant_is_python_differs_from_every_other_and_changes_one_place(end):
    text = (TASKS / "cancel_cleanup/reference/main.py").read_text().replace("\n", end)
    mutants = list(mutants_of(Source("main.py", text)))
    shapes = {ast.dump(ast.parse(each)) for each in (text, *(mutant.text for mutant in mutants))}
    assert len(shapes) - 1 == len({mutant.name for mutant in mutants}) == len(mutants) > 80
    for mutant in mutants:
        assert sum(a != b for a, b in zip(text.split(end), mutant.text.split(end), strict=True)) == 1


@pytest.mark.parametrize(
    "source",
    [
        lambda n: "".join(f"def f{i}(a):\n    return a + {i}\n" for i in range(n)),
        lambda n: "def f(a):\n" + "".join(f"    if a < {i}:\n        a += 1\n" for i in range(n)),
        lambda n: f"TABLE = {list(range(1000, 1000 + 10 * n))}\n",
    ],
    ids=["functions", "one function", "one line"],
)
def test_the_work_for_each_mutant_does_not_grow_with_the_file(source, monkeypatch):
    parsed = []
    monkeypatch.setattr(python, "LONGEST_CONTEXT", 50)
    monkeypatch.setattr("gradeproof.code.mutators.source.WIDEST_DIFF", 50)
    monkeypatch.setattr(python, "python_tree", lambda text: parsed.append(len(text)) or ast.parse(text))

    def characters_for_each_mutant(size):
        parsed.clear()
        diffs = [len(mutant.diff) for mutant in mutants_of(Source("main.py", source(size)))]
        return (sum(parsed) + sum(diffs)) / len(diffs)

    assert characters_for_each_mutant(40) < 1.2 * characters_for_each_mutant(10)


@given(st.lists(VALUES, max_size=3), st.integers(0, 99))
def test_a_varied_call_keeps_its_arguments_types_and_leaves_the_recorded_one_alone(arguments, seed):
    recorded, before = Input("case", arguments, call=True), repr(arguments)
    variety = Variety([recorded], [7, "x", 1e300], Random(seed))
    for _ in range(10):
        assert list(map(type, variety.varied(recorded, recorded).value)) == list(map(type, arguments))
    assert repr(arguments) == before


def test_variation_reaches_the_references_constants_and_the_json_within_a_line():
    recorded = Input("case", ['{"n": 1, "word": "abc"}'])
    variety = Variety([recorded], [4711, "needle"], Random(0))
    requests = [json.loads(line) for _ in range(3000) for line in variety.varied(recorded, recorded).value]
    assert {4710, 4711, 4712} <= {request.get("n") for request in requests}
    assert any("needle" in request.get("word", "") for request in requests)


@given(VALUES)
def test_shrinking_keeps_the_type_and_ends(value):
    for _ in range(5000):
        if not (options := list(islice(smaller(value), 3))):
            return
        assert all(type(option) is type(value) for option in options)
        value = options[len(options) // 2]
    pytest.fail("it did not end")


def test_pieces_of_a_large_input_are_small_and_keep_questions_with_their_answers():
    large = Input("case", {"asked": [f"q{n}" for n in range(5000)], "answers": list(range(5000))})
    cut = [piece.value for piece in pieces(large, Random(0))]
    assert cut and all(len(repr(value)) <= LARGEST for value in cut)
    assert all(value["asked"] == [f"q{n}" for n in value["answers"]] for value in cut)
