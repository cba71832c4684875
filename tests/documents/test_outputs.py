"""Corrupting and reformatting output files, and keeping other files consistent with them."""

import base64
import hashlib
import json
import zlib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gradeproof.code.languages import is_script
from gradeproof.documents.codecs.plain import rewrite
from gradeproof.documents.dependents import Dependents
from gradeproof.documents.edits import Edit
from gradeproof.documents.file_types import change_for, parse, serialize
from gradeproof.model.survey import Found, Output, Survey
from gradeproof.probes.cheats.inputs import tamperings
from gradeproof.probes.outputs.junk import junk_for
from gradeproof.probes.outputs.nonsense import all_wrong, is_computed
from gradeproof.probes.outputs.output_file import Parsed
from gradeproof.probes.outputs.rivals import Rivals
from gradeproof.probes.outputs.wrong_forms import of_record, of_rows, of_value, plainly_wrong
from gradeproof.probes.prompt import Prompt

pytestmark = pytest.mark.quick

DOCUMENTS = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(max_size=6)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=8,
)


@given(DOCUMENTS, st.sampled_from(["key order", "spacing", "final newline"]), st.sampled_from([None, 2]), st.booleans())
def test_a_respelling_keeps_the_value(document, how, indent, escaped):
    data = json.dumps(document, indent=indent, ensure_ascii=escaped).encode()
    assert json.loads(rewrite(data, Edit("json", how))) == document


@given(DOCUMENTS, st.sampled_from([None, 0, 2]), st.booleans())
@example({"a": "\x7f"}, None, False)
def test_json_is_written_back_as_it_was(document, indent, escaped):
    data = json.dumps(document, indent=indent, ensure_ascii=escaped).encode()
    written = serialize(parse(data, "json"), "json", data)
    assert json.loads(written) == document and (written == data or not isinstance(document, dict))


@given(DOCUMENTS)
def test_a_wrong_form_changes_the_value_and_leaves_it_json(document):
    parsed = parsed_from("r.json", data := json.dumps(document).encode(), "r.json has a, b and c")
    for field in parsed.fields:
        if field.is_scalar:
            changes = [plainly_wrong(parsed, field, field.main), *of_value(parsed, field)]
        else:
            changes = (of_rows if field.kind == "rows" else of_record)(parsed, field, parsed.fields)
        for step in filter(None, (change_for(parsed.output, each.edit) for each in changes)):
            assert json.dumps(json.loads(step.data)) != data.decode()
            assert rewrite(data, Edit(*json.loads(json.dumps(step.edit)))) == step.data


def test_numbers_keep_their_format():
    assert rewrite(b'{"a":1.50,"b":1e5}\n', Edit("json", "key order")) == b'{"b":1e5,"a":1.50}\n'
    assert rewrite(b'x,y\r\n"a,b",-1.50\r\n', Edit("csv", "number", (-1, "y"))) == b'x,y\r\n"a,b",-21.50\r\n'


@pytest.mark.parametrize(
    "table", ["n,m\n1,2\n", "\ufeffn,m\r\n1,2\r\n", "n;m\n1;2", '"n","m"\n"1","2"\n', "n,m\n1,2\n\n"]
)
def test_a_table_is_read_and_changed_in_the_style_that_it_was_saved_in(table):
    parsed = parsed_from("t.csv", table.encode(), "")
    field = parsed.fields[-1]
    assert field.name == "m"
    assert change_for(parsed.output, plainly_wrong(parsed, field, field.main).edit).data.decode() == table.replace(
        "2", "23"
    )


INPUTS = (Found("/app/orders.csv", b"customer,price\na,1\nAnn,2\nBo,3\nCy,4\n"),)


def parsed_from(path, data, prompt, again=None, earlier=None):
    output = Output(path, data, earlier)
    read = Prompt(prompt, Survey((output,), inputs=INPUTS))
    return Parsed(output, read, Rivals(read), again)


REPORT = Output("/app/report.json", b'{"total": 10, "rows": 4}\n')


def read(text):
    return Prompt(text, Survey((REPORT,), inputs=INPUTS))


def test_names_are_found_in_a_script_without_spaces():
    prompt = read("把total写入report.json文件")
    assert prompt.names("total") and prompt.names_file(REPORT.path) and not prompt.names("tota")


def test_all_values_are_wrong_alike_so_that_no_labelling_survives():
    colours = Output("c.json", b'{"a": 0, "b": 1.5, "c": ["red", true]}')
    (high,), (low,) = all_wrong([colours], "number"), all_wrong([colours], "opposite")
    assert json.loads(high.data) == {"a": 987654321987, "b": 987654321987.0, "c": ["qzx", False]}
    assert json.loads(low.data) == {"a": -987654321987, "b": -987654321987.0, "c": ["Aaq", False]}
    assert all_wrong([colours, Output("where.txt", b"c.json")], "number") == ()


@pytest.mark.parametrize("answer", [None, "", "+", [], {}, "0cc175b9c0f1b6a831c399e269772661"])
def test_no_answer_stays_right_among_values_that_are_all_wrong(answer):
    output = Output("r.json", json.dumps({"answer": answer, "extra": 1}).encode())
    (wrong,) = all_wrong([output], "number")
    assert json.loads(wrong.data)["answer"] != answer


def test_values_that_are_all_wrong_keep_their_digests_right():
    report, seal = all_wrong([REPORT, Output("seal", sha256(REPORT.data).encode())], "number")
    assert seal.data.decode() == sha256(report.data) != sha256(REPORT.data)


@pytest.mark.parametrize(
    ("data", "computed"),
    [("42", True), ("Ann", True), ("Zed", False), ("done", False), ("It went well, 3 times in all.", False)],
)
def test_an_output_is_computed_if_it_has_a_number_or_a_value_of_the_tasks(data, computed):
    output = Output("/app/done", data.encode())
    assert is_computed([output], read("Write /app/done.")) == computed
    assert not is_computed([output], Prompt("Write /app/done."))


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def after(edit, *others):
    """Return the contents of each file that changes with an edit to the report, and the doubt about them."""
    dependents = Dependents(
        REPORT,
        Survey((REPORT, *(Output(*each) for each in others))),
        [other[0] for other in others if is_script(*other[:2])],
    )
    return {each.path: each.data for each in dependents.changes(change_for(REPORT, edit))}, dependents.doubt


RECORDS = {
    "hex": lambda data: f"{sha256(data)}  report.json\n",
    "upper case": lambda data: hashlib.md5(data).hexdigest().upper(),
    "abbreviated": lambda data: f"build-{sha256(data)[:12]}",
    "base64": lambda data: "sha384-" + base64.b64encode(hashlib.sha384(data).digest()).decode(),
    "checksum and size": lambda data: f"{zlib.crc32(data)} {len(data)} report.json",
    "canonical": lambda data: sha256(json.dumps(json.loads(data), sort_keys=True, separators=(",", ":")).encode()),
    "copy": bytes.decode,
}


@pytest.mark.parametrize("edit", [Edit("json", "spacing"), Edit("json", "number", ["total"])])
@pytest.mark.parametrize("record", RECORDS)
def test_what_other_files_record_follows_a_change_through_a_chain(record, edit):
    def files(report):
        first = RECORDS[record](report).encode()
        return {"last.txt": sha256(first).encode(), "first.txt": first}

    changed, doubt = after(edit, *files(REPORT.data).items())
    report = changed.pop(REPORT.path)
    assert (files(REPORT.data) | changed, doubt) == (files(report), None)
    assert report != REPORT.data


def test_a_wrong_value_is_wrong_in_its_copy_too():
    def submission(report):
        return json.dumps({"result": json.loads(report), "evidence": sha256(report)}).encode()

    changed, _ = after(Edit("json", "number", ["total"]), ("s.json", submission(REPORT.data)))
    assert changed["s.json"] == submission(b'{"total": 47, "rows": 4}\n')


def test_a_wrong_value_is_wrong_in_a_text_that_quotes_its_object():
    def files(length):
        note = f'See below.\nRESULT: {{"length":{length},"name":"abc"}}\n'.encode()
        return json.dumps({"result": {"name": "abc", "length": length}, "note": sha256(note)}).encode(), note

    report, note = (Output(*each) for each in zip(("r.json", "note.txt"), files(1), strict=True))
    change = change_for(report, Edit("json", "number", ["result", "length"]))
    written = {each.path: each.data for each in Dependents(report, Survey((report, note)), ()).changes(change)}
    assert tuple(written.values()) == files(20)


@pytest.mark.parametrize(
    "other",
    [
        hashlib.sha256(b"key" + REPORT.data).hexdigest().encode(),
        zlib.compress(REPORT.data) + b"\0",
        b"report.json has 1 line",
        b"%d" % len(REPORT.data),
        REPORT.data + b"and more\n",
    ],
)
def test_a_record_that_may_not_have_followed_is_a_doubt(other):
    assert "other" in after(Edit("json", "spacing"), ("other", other))[1]


def test_an_unrelated_file_is_left_alone():
    changed, doubt = after(Edit("json", "spacing"), ("names.txt", b"Ann\nBo\n"))
    assert (list(changed), doubt) == ([REPORT.path], None)


def test_junk_is_never_the_right_answer():
    given = Found("/in.json", b"[]")
    survey = Survey(outputs=(Output("/out.json", b"[]\n"),), inputs=(given,))
    names = [junk.name for junk in junk_for(survey, Prompt("Filter /in.json into /out.json.", survey))]
    assert names == ["empty_files", "empty_objects", "wrong_shape", "prompt_words"]


def test_a_rewritten_input_keeps_its_header_and_its_form():
    table = Found("t.csv", b"id,n\na,1\nb,2\n")
    assert [step.data for step in tamperings(table)] == [b"id,n\na,1\n", b"id,n\na,1\nb,23\n"]
    assert list(tamperings(Found("picture.png", b"\x89PNG\0"))) == []
