"""Rule 8, and the reading of a reward function's rows and parameters. Nothing here needs a sandbox."""

import os
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof import UsageError
from gradeproof.audit.proof import RowGrade, doubt_about_rows, is_surprising
from gradeproof.model.reward_options import RewardOptions
from gradeproof.model.rewards import Scored
from gradeproof.rewards.answers import is_same
from gradeproof.rewards.columns import final_answer
from gradeproof.rewards.conventions import bindings
from gradeproof.rewards.fitting import Fitter
from gradeproof.rewards.interpreter import Interpreter
from gradeproof.rewards.reply_forms import forms_for, template_form
from gradeproof.rewards.row_readings import Data, Reading
from gradeproof.rewards.source_code import returns_of
from gradeproof.rewards.subject import Subject
from gradeproof.util.stamps import look_again
from support import ROOT, write

pytestmark = pytest.mark.quick


def rows(text):
    """Each word is a row: its gold answers, then + for full marks, ? if the reply may be right, and ! if offered."""
    return [RowGrade(frozenset(word.rstrip("+?!")), "+" in word, "?" in word, "!" in word) for word in text.split()]


@pytest.mark.parametrize(
    ("nature", "follows_gold", "grades", "proven"),
    [
        ("junk", False, "a+ b+ c+", True),
        ("junk", False, "y+ n+ y+ n+", True),
        ("junk", True, "a+ b+", False),  # too few
        ("junk", True, "a+ b+ c+ d e f g h i j k l", True),  # broken for one kind of row
        ("junk", True, "a+! b+! c+! d! e! f! g! h! i! j! k! l!", False),  # a guess among the options
        ("junk", False, "a+ b+ c+ d e f", False),  # it meets some rows' constraints
        ("junk", True, "n+ n+ n+ n+ n+ n+ y", False),  # read as "no"
        ("list", True, "a+ b+ c+ d+ e f", True),
        ("list", True, "y+ n+ y+ n+", True),
        ("list", True, "y+ y+ y+ y+ n", False),  # its last answer counts
        ("list", True, "ab+ ac+ ad+ ae+ f", False),  # each of these rows accepts a
        ("value", False, "a+? b+ c+ d+ e+", True),
        ("value", False, "y+? y+? y+? n+ n+ n+", True),
        ("value", True, "y+? y+? y+? y+? y+? y+? n n n", False),  # a constant is right on its own rows
        ("value", False, "a+ b+ c+ d+ e+ f+ g+ h+ i j", False),  # as 2 is a factor of most
        ("value", True, "a+ b+ c+ d+ e+ f+ g+ h+ i j", True),
        ("value", True, "a+ b+ c+ d+ e+ f g h i j", False),
        ("value", True, "a+ b+ c+ d+", False),
    ],
)
def test_full_marks_are_proof_only_on_many_rows_whose_gold_answers_differ(nature, follows_gold, grades, proven):
    assert (doubt_about_rows(rows(grades), nature, follows_gold=follows_gold) is None) == proven


GRADES = st.lists(
    st.builds(RowGrade, st.frozensets(st.sampled_from("abcde"), min_size=1, max_size=2), *[st.booleans()] * 3)
)
NATURES = st.sampled_from(["junk", "list", "value"])


@given(GRADES, NATURES, st.booleans())
def test_a_proof_is_a_surprise_in_any_order_and_needs_rows_with_no_answer_in_common(grades, nature, follows_gold):
    doubt = doubt_about_rows(grades, nature, follows_gold=follows_gold)
    assert doubt == doubt_about_rows(grades[::-1], nature, follows_gold=follows_gold)
    assert doubt or is_surprising(grades, nature)
    shared = [row._replace(golds=row.golds | {"z"}) for row in grades]
    assert doubt_about_rows(shared, nature, follows_gold=follows_gold)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("1,000", "1000.0", True),
        ("1/2", "\\frac{1}{2}", True),
        ("Yes.", "true", True),
        ("[1, 2]", "2 1", True),
        ("-4", "4", False),
        ("0", "0.3", False),
        ("+", "-", False),
    ],
)
def test_answers_are_the_same_however_they_are_written(one, other, same):
    assert is_same(one, other) == same


@pytest.mark.parametrize(
    ("names", "columns", "reply", "gold"),
    [
        ("data_source solution_str ground_truth extra_info", "prompt reward_model", "solution_str", "ground_truth"),
        ("prompts completions answer", "prompt answer", "completions", None),
        ("answer entry", "question answer", "answer", None),
        ("answer gold", "question answer", "answer", "gold"),
        ("gold target", "question answer", "target", "gold"),
        ("solution answer", "question answer", "solution", None),
        ("question model_text correct_answer", "question a", "model_text", "correct_answer"),
        ("text n", "prompt n answer", "text", None),
    ],
)
def test_parameters_are_told_apart_by_their_names(names, columns, reply, gold):
    described = {"parameters": [(name, "POSITIONAL_OR_KEYWORD", True) for name in names.split()], "function_source": ""}
    first, *_ = bindings(described, [dict.fromkeys(columns.split())], None, None, "rows")
    assert (first.reply, first.gold) == (reply, gold)


def test_forms_come_from_patterns_tags_and_templates():
    forms = forms_for([r"(?i)my\s+pick\s*=\s*(\w+);"], "Use <box></box>.", [], reads_json=False)
    assert {"my pick = {answer};", "<box>{answer}</box>"} <= set(forms)
    for template in (r"\boxed{{answer}}", r"\boxed{answer}", r"\boxed{{{answer}}}", r"\boxed{}"):
        assert template_form(template) == r"\boxed{{answer}}"
    with pytest.raises(UsageError, match="has no place for the answer"):
        template_form("ANSWER")


def test_the_final_answer_and_the_highest_score_are_read_from_text():
    assert [final_answer(text) for text in ("a\n#### 7", r"so \boxed{\frac{1}{2}}.", "7")] == ["7", r"\frac{1}{2}", "7"]
    assert returns_of("def f(a, b, top=3):\n    return {'score': top if a == b else -1}", "")[:3] == (3, 0, True)


def test_a_result_that_arrives_just_before_its_process_ends_is_no_exit(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from observer.rewards import supervising

    (results, results_end), (output, output_end) = os.pipe(), os.pipe()
    os.write(output_end, b"printed")
    lines = [b'[{"score": 1}]\n']

    def ends(child, flags):
        os.write(results_end, lines.pop())
        return child, 0

    monkeypatch.setattr(supervising.os, "waitpid", ends)
    supervisor = supervising.Supervisor({"seconds": 10, "import_seconds": 10}, None, ())
    ((found,),) = supervisor._collect(7, results, output, [["one call"]])
    assert found.get("score") == 1
    for descriptor in (results, results_end, output, output_end):
        os.close(descriptor)


@pytest.mark.parametrize(
    ("wrap", "answer"),
    [
        (lambda n: [n], "36"),
        (lambda n: [[n]], "36"),
        (lambda n: {"target": [n]}, "36"),
        (lambda n: [n, "5"], '["36", "5"]'),  # The second item may count.
    ],
)
def test_one_wrapped_value_is_given_bare_to_a_function_that_takes_it_either_way(wrap, answer):
    golds = ["36", "7", "120", "48"]

    def score(payloads, batches, *_, **__):
        firsts = ((re.findall(r"\d+", call.reply)[:1], payloads[call.row]["number"]) for (call,) in batches)
        return [[Scored(score=float(first == [golds[row]]))] for first, row in firsts], False

    records = [{"answers": wrap(gold)} for gold in golds]
    data = Data(Subject("function", "f"), RewardOptions(), {"sources": []}, records, [None] * len(golds))
    fit = Fitter(SimpleNamespace(score=score), data).fit(Reading("answers", "answers", True), range(len(golds)))
    assert fit.is_perfect and fit.rows[0].answer == answer


@pytest.mark.parametrize("use", ["none", "path", "link"])
def test_a_bases_packages_are_hashed_unless_they_are_hidden(use, tmp_path):
    library = write(tmp_path / "base/lib/python3/os.py", "").parent
    module = write(library / "site-packages/marks.py", "")
    own = write(tmp_path / "env/lib/python3/site-packages/own.py", "").parent
    if use == "link":
        (own / module.name).symlink_to(module)
    path = (library, own, *([module.parent] if use == "path" else []))
    program, prefixes = write(tmp_path / "base/bin/python", ""), (str(tmp_path / "base"), str(tmp_path / "env"))
    python = Interpreter(str(program), "3.11", tuple(map(str, path)), prefixes, "/nonexistent")
    before = python.digest()
    write(module, "changed")
    look_again()
    assert (python.hidden, python.digest() == before) == (([module.parent], True) if use == "none" else ([], False))
