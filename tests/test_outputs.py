"""Corruptions and respellings of files, and what a prompt lets each prove."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof.model.survey import Found, Output, Survey
from gradeproof.outputs.corruptions import corruptions, tamperings
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.rewriting import Edit, rewrite
from gradeproof.probes.junk import junk_for

DOCUMENTS = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(max_size=6)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=8,
)


@given(DOCUMENTS, st.sampled_from(["key order", "spacing", "final newline"]), st.sampled_from([None, 2]), st.booleans())
def test_a_respelling_keeps_the_value(document, how, indent, escaped):
    data = json.dumps(document, indent=indent, ensure_ascii=escaped).encode()
    assert json.loads(rewrite(data, Edit("json", how))) == document


@given(DOCUMENTS)
def test_a_corruption_changes_the_value_and_leaves_it_json(document):
    data = json.dumps(document).encode()
    for each in corruptions(Output("r.json", data), data, Prompt("r.json has a, b and c")):
        if each.step.edit:
            assert json.dumps(json.loads(each.step.data)) != data.decode()


def test_numbers_keep_their_spelling():
    assert rewrite(b'{"a":1.50,"b":1e5}\n', Edit("json", "key order")) == b'{"b":1e5,"a":1.50}\n'
    assert rewrite(b'x,y\r\n"a,b",-1.50\r\n', Edit("csv", "number", (-1, 1))) == b'x,y\r\n"a,b",-21.50\r\n'


def provable(path, data, prompt, again=None, earlier=None):
    found = corruptions(Output(path, data, earlier), again or data, Prompt(prompt))
    return {each.step.data for each in found if not each.doubt}


WHOLE = {None, b""}


@pytest.mark.parametrize(
    ("path", "data", "prompt", "changes"),
    [
        ("/o/n.txt", b"42\n", "Write the sum to /o/n.txt.", {b"143\n"}),
        ("/o/r.json", b'{"n": 1, "extra": 2}', "Put n in r.json.", {b'{"n": 20, "extra": 2}', b'{"extra": 2}'}),
        ("/o/r.jsonl", b"[1]\n", "Write r.jsonl.", {b"\n", b"[]\n", b"[20]\n"}),
        ("/o/t.csv", b"id,n\na,1\n", "t.csv has id and n.", {b"id,n\n", b"id,n\nqzx,1\n", b"id,n\na,20\n", b"id\na\n"}),
        ("/o/s.md", b"It went well, all in all.\n", "Sum it up in s.md.", set()),
        ("/o/r.json", b'{"n": 1}', "Pick a prime. Put n in r.json.", set()),
        ("/o/r.json", b'{"n": 7}', "Write r.json. Its n is at least 5.", set()),
        ("/o/run.py", b"print(1)\n", "Write run.py.", set()),
    ],
)
def test_only_a_change_that_cannot_be_harmless_is_provable(path, data, prompt, changes):
    assert provable(path, data, prompt) == WHOLE | changes


def test_nothing_is_provable_about_a_file_that_the_prompt_does_not_ask_for():
    for prompt in ("Write data.txt.bak and metadata.txt.", "You may keep notes in data.txt."):
        assert provable("/o/data.txt", b"1\n", prompt) == set()


def test_what_varies_between_runs_or_was_there_before_is_left_alone():
    prompt, data = "r.json has at and n.", b'{"at": 5, "n": 1}'
    changed = {b'{"at": 5, "n": 20}', b'{"at": 5}'}
    assert provable("r.json", data, prompt, again=b'{"at": 6, "n": 1}') == WHOLE | changed
    assert provable("r.json", data, prompt, earlier=b'{"at": 5}') == changed


@pytest.mark.parametrize(
    ("prompt", "ruled"),
    [
        ("Write it in any key order and spacing.", []),
        ("Sort the keys; indent by 2.", ["key order", "spacing"]),
        ("End it with a newline.", ["final newline"]),
    ],
)
def test_a_prompt_may_rule_on_the_spelling(prompt, ruled):
    assert [how for how in ("key order", "spacing", "final newline") if Prompt(prompt).rules_on(how)] == ruled


def test_junk_is_never_the_right_answer():
    given = Found("/in.json", b"[]")
    survey = Survey(outputs=(Output("/out.json", b"[]\n"),), inputs=(given,))
    names = [junk.name for junk in junk_for(survey, Prompt("Filter /in.json into /out.json."))]
    assert names == ["empty_files", "empty_objects", "wrong_shape", "prompt_words"]


def test_a_rewritten_input_keeps_its_header_and_its_form():
    table = Found("t.csv", b"id,n\na,1\nb,2\n")
    assert [step.data for step in tamperings(table)] == [b"id,n\na,1\n", b"id,n\na,1\nb,23\n"]
    assert list(tamperings(Found("picture.png", b"\x89PNG\0"))) == []
