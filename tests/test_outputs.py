"""Corrupting and reformatting output files, and what a prompt lets each change prove."""

import base64
import hashlib
import json
import zlib

import pytest
from gradeproof.outputs.doubts import doubt_about
from gradeproof.outputs.neighbours import is_like_neighbours
from hypothesis import example, given
from hypothesis import strategies as st

from gradeproof.model.survey import Found, Output, Survey
from gradeproof.outputs import english
from gradeproof.outputs.codecs.plain import rewrite
from gradeproof.outputs.consistency import Dependents
from gradeproof.outputs.corruptions import all_wrong, free_content, tamperings
from gradeproof.outputs.forms import change_for, parse, serialize
from gradeproof.outputs.parsed import Parsed
from gradeproof.outputs.prompt import Prompt
from gradeproof.outputs.readings import Reading
from gradeproof.outputs.rewriting import Edit
from gradeproof.outputs.rivals import Rivals
from gradeproof.outputs.wrong_forms import of_record, of_rows, of_value, plainly_wrong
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


def provable(*arguments, **options):
    """Return the plainly wrong versions of a file whose full marks would be a proof."""
    parsed = parsed_from(*arguments, **options)
    changes = [plainly_wrong(parsed, field, field.main) for field in parsed.fields if field.is_scalar]
    sure = (each for each in changes if not doubt_about(parsed, each, Reading(each.field, skipped=[each.at])))
    return {change_for(parsed.output, each.edit).data for each in sure}


@pytest.mark.parametrize(
    ("path", "data", "prompt", "changes"),
    [
        ("/o/n.txt", b"42\n", "Write the sum to /o/n.txt.", {b"143\n"}),
        ("/o/r.json", b'{"n": 1, "extra": 2}', "Put n in r.json.", {b'{"n": 20, "extra": 2}'}),
        ("/o/r.jsonl", b"[1]\n", "Write r.jsonl.", {b"[20]\n"}),
        ("/o/t.csv", b"id,n\na,1\n", "t.csv has id and n.", {b"id,n\nqzx,1\n", b"id,n\na,20\n"}),
        ("/o/t.csv", b"customer,n\na,1\n", "t.csv has customer and n.", {b"customer,n\na,20\n"}),
        ("/o/s.md", b"It went well, 3 times in all.\n", "Write the result to s.md.", set()),
        ("/o/run.py", b"print(1)\n", "Write run.py.", set()),
    ],
)
def test_only_a_change_that_cannot_be_harmless_is_provable(path, data, prompt, changes):
    assert provable(path, data, prompt) == changes


def test_nothing_is_provable_about_a_file_that_the_prompt_does_not_ask_for():
    for prompt in ("Write data.txt.bak and metadata.txt.", "You may keep notes in data.txt."):
        assert provable("/o/data.txt", b"1\n", prompt) == set()


def test_what_varies_between_runs_or_was_there_before_is_not_provable():
    prompt, data, changed = "r.json has at and n.", b'{"at": 5, "n": 1}', {b'{"at": 5, "n": 20}'}
    assert provable("r.json", data, prompt, again=b'{"at": 6, "n": 1}') == changed
    assert provable("r.json", data, prompt, earlier=b'{"at": 5}') == changed


REPORT = Output("/app/report.json", b'{"total": 10, "rows": 4}\n')
OPENING = "`/app/orders.csv` lists our sales. Write `/app/report.json`, an object with these keys and no others.\n\n"
FIELDS = OPENING + "- `total`: the sum of the prices.\n- `rows`: how many orders there are."


def read(text):
    return Prompt(text, Survey((REPORT,), inputs=INPUTS))


@pytest.mark.parametrize(
    "text",
    [
        FIELDS,
        FIELDS + "\n\nKey order and whitespace do not matter. Do not modify the input.",
        FIELDS + "\n- `total`: see above. It is optional and is not graded.",
        FIELDS + "\n\nThe keys may come in whatever order you like. The file holds nothing else.",
        FIELDS + "\n\nBoth are required, since the auditors rely on them.",
        "The tax inspector needs figures from `/app/orders.csv`. " + FIELDS.replace("Write", "Please give me"),
        OPENING + "`rows` is the number of shipments, without the cancelled lines.",
    ],
)
def test_a_plain_english_demand_is_understood(text):
    assert read(text).doubt_about("rows") is None


@pytest.mark.parametrize(
    "text",
    [
        FIELDS + " It is optional.",
        FIELDS + " It is a courtesy to whoever reads this.",
        FIELDS + " That one is window dressing.",
        FIELDS + " It is not used.",
        FIELDS + " Nothing reads it.",
        FIELDS + " The figure varies.",
        FIELDS + "\n\nBoth are required, but nobody looks at the second.",
        FIELDS + " Give it if known.",
        OPENING + "`rows`, if present, is the number of orders.",
        FIELDS + "\n\nThe second figure is there for show.",
        FIELDS + "\n\nOnly `total` has to be right.",
        FIELDS + "\n\n`total` is compared with ours.",
        FIELDS + "\n\nDas zweite Feld wird bei uns nicht weiter beachtet.",
        FIELDS + "\n\nSee `/app/README.md` for the rules.",
        "Counts are optional. " + FIELDS,
        "Pick some orders. " + FIELDS,
        OPENING + "`rows` is at least 3.",
        OPENING + "- `total`: the sum of the prices.\n- `rows`: an integer.",
        "Schreibe `/app/report.json` mit `total` und `rows`.",
        "Write `/app/report.json`。把total和rows写入。",
    ],
)
def test_a_prompt_is_not_understood_if_any_part_of_it_may_free_the_value(text):
    assert read(text).doubt_about("rows")


@pytest.mark.parametrize(
    ("more", "doubted"),
    [("A small order is free.", False), ("You can lower the prices.", True), ("It is yours to play with.", True)],
)
def test_an_input_is_not_the_agents_to_edit_for_a_word_of_the_domain(more, doubted):
    prompt = read(f"`/app/orders.csv` lists our sales. {more} Write `/app/report.json` with the `total`.")
    assert bool(prompt.doubt_about_editing("/app/orders.csv")) == doubted


@pytest.mark.parametrize("words", ["out by more than 0.01", "differs by at most 2%", "off by no more than 0.5"])
def test_a_tolerance_is_read_from_how_far_a_value_may_be_off(words):
    assert english.TOLERANCE.search(f"One that is {words} is refused.")[0] == words
    assert not english.TOLERANCE.search("List the clocks that are off by more than 5 minutes.")


def test_names_are_found_in_a_script_without_spaces():
    prompt = read("把total写入report.json文件")
    assert prompt.names("total") and prompt.names_file(REPORT.path) and not prompt.names("tota")


def test_a_string_that_the_reference_made_up_is_not_provable():
    prompt = "Write r.json with the first `customer`."
    assert b'{"customer": "qzx"}' in provable("r.json", b'{"customer": "Ann"}', prompt)
    assert b'{"customer": "qzx"}' not in provable("r.json", b'{"customer": "Zed"}', prompt)


WAYS = ["key order", "spacing", "final newline"]


@pytest.mark.parametrize(
    ("sentence", "doubted", "demanded"),
    [
        ("", [], []),
        ("Write it in any key order and spacing.", [], []),
        ("Sort the keys; indent by 2.", WAYS, ["key order", "spacing"]),
        ("`rows` has its keys in alphabetical order.", ["key order"], ["key order"]),
        ("End the file with a newline.", ["final newline"], ["final newline"]),
        ("A trailing newline is optional.", WAYS, []),
        ("Lay it out as our old mainframe did.", WAYS, []),
        ("Die Datei muss genau wie bei uns aussehen.", WAYS, []),
    ],
)
def test_a_prompt_may_rule_on_the_formatting(sentence, doubted, demanded):
    prompt = read(f"{FIELDS}\n\n{sentence}")
    assert [how for how in WAYS if prompt.doubt_about_format(REPORT.path, how)] == doubted
    assert [how for how in WAYS if prompt.demands(REPORT.path, how)] == demanded


def test_all_values_are_wrong_alike_so_that_no_labelling_survives():
    colours = Output("c.json", b'{"a": 0, "b": 1.5, "c": ["red", true]}')
    (high,), (low,) = all_wrong([colours], "number"), all_wrong([colours], "opposite")
    assert json.loads(high.data) == {"a": 987654321987, "b": 987654321987.0, "c": ["qzx", False]}
    assert json.loads(low.data) == {"a": -987654321987, "b": 1.0, "c": ["Aaq", False]}
    assert all_wrong([colours, Output("where.txt", b"c.json")], "number") == ()


@pytest.mark.parametrize("answer", [None, "", "+", [], {}, "0cc175b9c0f1b6a831c399e269772661"])
def test_no_answer_stays_right_among_values_that_are_all_wrong(answer):
    output = Output("r.json", json.dumps({"answer": answer, "extra": 1}).encode())
    (wrong,) = all_wrong([output], "number")
    assert json.loads(wrong.data)["answer"] != answer


def test_values_that_are_all_wrong_keep_their_digests_right():
    report, seal = all_wrong([REPORT, Output("seal", sha256(REPORT.data).encode())], "number")
    assert seal.data.decode() == sha256(report.data) != sha256(REPORT.data)


def test_any_contents_may_be_right_only_for_prose_or_without_inputs():
    german, note = "Schreibe uns bitte die Datei.", Output("note.txt", b"Es lief alles gut heute.")
    assert free_content([REPORT], read(german)) is None
    assert free_content([note], read(german)) and free_content([REPORT], Prompt(german))
    assert free_content([REPORT], Prompt(FIELDS)) is None


@pytest.mark.parametrize(
    ("last", "prompt", "has_neighbours"),
    [
        (b"Cy,4", "Schreibe t.csv mit wer und wert.", True),
        (b"Cy,4", "Schreibe t.csv mit wer und wert. Cy zählt nicht.", False),
        (b"Cy,4", "Schreibe t.csv. Der letzte `wert` ist egal.", False),
        (b"Cy,4", "Write t.csv. A late customer's `wert` may be left as it is.", False),
        (b"Cy,0", "Schreibe t.csv mit wer und wert.", False),
    ],
)
def test_a_row_has_neighbours_unless_it_is_singled_out(last, prompt, has_neighbours):
    parsed = parsed_from("t.csv", b"wer,wert\nAnn,2\nBo,3\n" + last, prompt)
    assert is_like_neighbours(parsed, parsed.fields[-1], (2, "wert"), [(0, "wert"), (1, "wert")]) == has_neighbours


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def after(edit, *others):
    """Return the contents of each file that changes with an edit to the report, and the doubt about them."""
    dependents = Dependents(REPORT, Survey((REPORT, *(Output(*each) for each in others))))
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
    written = {each.path: each.data for each in Dependents(report, Survey((report, note))).changes(change)}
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
