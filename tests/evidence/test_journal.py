import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradeproof import UsageError, excerpt, parse_reply
from gradeproof.evidence.journal.store import JournalWriter, read_events
from gradeproof.evidence.journal.view import split_lines
from gradeproof.model.events import Event
from gradeproof.util.recent import Recent

pytestmark = pytest.mark.quick

NAMES = st.none() | st.text()
DATA = st.binary() | st.text().map(str.encode) | st.binary(min_size=1).map(lambda data: data * 5000)
EVENTS = st.builds(
    Event,
    st.sampled_from(["attempt", "decision", "effect", "response", "error", "usage"]),
    NAMES,
    NAMES,
    st.text(),
    st.fixed_dictionaries({}, optional={"data": DATA, "status": st.integers()}),
    NAMES,
    NAMES,
    NAMES,
)
LONG = Event("response", "case", "1", "candidate", {"data": b"x" * 5000})


def stored(folder, *events):
    JournalWriter(folder / "journal.jsonl", folder / "blobs", "run", "trial").write(events)
    return folder / "journal.jsonl"


@given(st.lists(EVENTS, max_size=4))
def test_events_read_back_as_they_were_written(events):
    with tempfile.TemporaryDirectory() as name:
        assert list(read_events(stored(Path(name), *events), Path(name, "blobs"))) == events


@given(st.lists(EVENTS, max_size=4), st.lists(EVENTS, max_size=2))
def test_journals_that_share_events_each_read_back_as_written(shared, own):
    known = Recent(1 << 20)
    with tempfile.TemporaryDirectory() as name:
        for trial, events in (("a", shared), ("b", own + shared), ("c", shared + own)):
            JournalWriter(path := Path(name, trial), Path(name, "blobs"), "run", trial).write(events)
            assert list(read_events(path, Path(name, "blobs"), known=known)) == events


@pytest.mark.parametrize("field", Event._fields)
def test_short_events_that_differ_in_one_field_stay_apart(tmp_path, field):
    first = LONG._replace(value={"data": b"x"})
    others = [{"data": b"y"}, {"data": b"x", "path": "a"}] if field == "value" else ["other"]
    events = [first, *(first._replace(**{field: other}) for other in others), first]
    assert list(read_events(stored(tmp_path, *events), tmp_path / "blobs")) == events


def test_long_data_that_differs_in_one_byte_gets_a_blob_of_its_own(tmp_path):
    events = [LONG._replace(value={"data": b"x" * at + b"y" + b"x" * (5000 - at)}) for at in (1, 2, 1, 3)]
    assert list(read_events(stored(tmp_path, *events), tmp_path / "blobs")) == events
    assert len(list((tmp_path / "blobs").iterdir())) == 3


@given(st.lists(st.sampled_from([b"\n", b"\r", b"x", b"y" * 512, b"z" * 2000])).map(b"".join))
def test_lines_are_split_alike_however_long_they_are(data):
    assert split_lines(data) == data.split(b"\n")[:-1]


def test_a_memo_forgets_what_was_used_longest_ago():
    memo = Recent(10)
    for key in "abac":
        memo.put(key, key.upper(), 4)
    assert [memo.get(key) for key in "abc"] == ["A", None, "C"]
    assert memo.put("d", "too large", 11) == "too large" and not any(map(memo.get, "acd"))


def test_every_field_is_there_and_what_is_unknown_is_null(tmp_path):
    record = json.loads(stored(tmp_path, Event("usage", None, None, "supervisor", {"seconds": 1})).read_text())
    assert record == {
        "version": 1,
        "run_id": "run",
        "trial_id": "trial",
        "seq": 0,
        "kind": "usage",
        "actor_id": "supervisor",
        **dict.fromkeys(["item_id", "call_id", "parent_id", "delegation_id", "reason"]),
        "value": {"seconds": 1},
    }


def test_a_line_cut_short_loses_only_itself(tmp_path):
    path = stored(tmp_path, LONG, LONG)
    path.write_bytes(path.read_bytes()[:-9])
    assert list(read_events(path, tmp_path / "blobs")) == [LONG]


def test_damage_and_newer_versions_are_named(tmp_path):
    path = stored(tmp_path, LONG)
    next((tmp_path / "blobs").iterdir()).write_text("edited")
    with pytest.raises(UsageError, match=r"line 1 is damaged.*does not match its name"):
        list(read_events(path, tmp_path / "blobs"))
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(UsageError, match="has version 2; upgrade"):
        list(read_events(path, tmp_path / "blobs"))


@given(st.binary() | st.text('[]{}",:-1eE.\\u d8NaI').map(str.encode))
def test_any_reply_is_parsed_or_refused_and_can_be_quoted(line):
    with suppress(ValueError):
        assert parse_reply(line) == json.loads(line)
    quoted = excerpt(line * 50)
    assert not set(quoted) & set("\n\r\x1b\x9b\0")
    assert len(quoted.encode()) < 1600
