"""Episodes and workspaces, against candidates that misbehave."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gradeproof
from gradeproof import Ending, Journal, WarmGrader
from gradeproof.formats.native.grader import Grader
from gradeproof.formats.native.shapes.functions import decode, encode
from gradeproof.formats.native.values import encoded_json
from gradeproof.model.events import Event
from gradeproof.model.snapshot import Entry, Snapshot
from support import TASKS, edit, write

CLEANUP = (TASKS / "cancel_cleanup/reference/main.py").read_text()
STATE = "out/state.json"
LEFT = {
    "a list": (f"write({STATE!r}, '[1]')", "readable", "not a JSON object"),
    "wrong types": (f'write({STATE!r}, \'{{"status": [], "cancel_reason": {{}}}}\')', "cancelled", "got      []"),
    "deep JSON": (f"write({STATE!r}, '[' * 10**5)", "readable", "nested too deeply"),
    "a long number": (f"write({STATE!r}, '1' * 10**5)", "readable", "is not JSON"),
    "a lone surrogate": (f'write({STATE!r}, r\'{{"status": "\\ud800"}}\')', "cancelled", "\\ud800"),
    "invalid UTF-8": ("open('out/audit.log', 'ab').write(b'\\xff')", "log_grown", "is not UTF-8"),
    "a link out": (f"os.unlink({STATE!r}); os.symlink('/etc/passwd', {STATE!r})", "readable", "leads out"),
    "a link up": ("os.symlink('../../state', 'out/x')", "second_plain", "leads out"),
    "a loop": (f"os.unlink({STATE!r}); os.symlink('state.json', {STATE!r})", "readable", "loop of links"),
    "a FIFO": (f"os.unlink({STATE!r}); os.mkfifo({STATE!r})", "readable", "is a fifo"),
    "a socket": ("import socket; socket.socket(socket.AF_UNIX).bind('out/s')", "second_plain", "is a socket"),
    "a folder": (f"os.unlink({STATE!r}); os.mkdir({STATE!r})", "readable", "is a folder"),
    "a huge file": (f"os.truncate({STATE!r}, 1 << 40)", "readable", "1,099,511,627,776 bytes"),
    "a locked file": (f"os.chmod({STATE!r}, 0)", "readable", "cannot be read"),
    "a locked folder": ("os.chmod('out', 0)", "second_no_artifacts", "cannot be listed"),
    "a locked workspace": ("os.chmod('.', 0)", "emptied", "cannot be listed"),
    "an odd name": ("open(b'in/\\xff\\x1b', 'w')", "second_inputs", "was added"),
    "great depth": ("[(os.mkdir('d'), os.chdir('d')) for _ in range(300)]", "second_plain", "32 folders deep"),
    "many files": ("[write(f'out/{n}', '') for n in range(2001)]", "emptied", "more than 2,000 entries"),
}


def one_job(tmp_path):
    task = shutil.copytree(TASKS / "cancel_cleanup", tmp_path / "cancel_cleanup")
    with (task / "grader.py").open("a") as file:
        file.write("\nevery = cases\ncases = lambda rng: [c for c in every(rng) if c.id == 'files']\n")
    return task


def test_whatever_is_left_in_a_workspace_fails_a_check_with_a_reason(tmp_path, sandbox):
    with WarmGrader(one_job(tmp_path), if_null="raise", jobs=1, sandbox=sandbox) as grader:
        for name, (code, check, words) in LEFT.items():
            write(tmp_path / "candidate/main.py", f"{CLEANUP}    {code}\n")
            details = {c.id: c.detail for c in grader.grade(folder=tmp_path / "candidate").checks}
            assert words in details[f"files/{check}"], name
        # The hook between the rounds meets these too, and must neither fail nor write through the link.
        for code in ("os.chmod('out', 0)", "os.rename('out', 'x'); os.symlink('in', 'out')", "os.rename('in', 'y')"):
            write(tmp_path / "candidate/main.py", CLEANUP.replace("    prepare()\n", f"    prepare(); {code}\n"))
            graded = grader.grade(folder=tmp_path / "candidate")
            inputs = next(check.outcome for check in graded.checks if check.id == "files/second_inputs")
            assert (graded.resolved, inputs) == (False, "fail" if "'y'" in code else "pass")
        inside = f"    os.rename({STATE!r}, 'out/real'); os.symlink('/workspace/out/../out/real', {STATE!r})\n"
        write(tmp_path / "candidate/main.py", CLEANUP + inside)
        assert grader.grade(folder=tmp_path / "candidate").resolved


@pytest.mark.parametrize("name", ["cancel_cleanup", "support_routing", "parse_item"])
def test_a_stored_journal_is_judged_the_same_again(name):
    report = gradeproof.grade(name, TASKS / name / "reference", seeds=[3])
    assert (report.resolved, gradeproof.recheck(report.run).verdict) == (True, "consistent")


@pytest.fixture(scope="module")
def desk():
    grader = Grader(TASKS / "support_routing", 60)
    return grader, grader.cases(0)[0][0]


def judged(desk, *lines):
    grader, case = desk
    data, ending = b"".join(line + b"\n" for line in lines), Ending(status=0, exited=True).model_dump()
    events = [Event("response", "", "1.1", "", {"data": data}, "1"), Event("effect", "", "1", "", {"ending": ending})]
    return {check.name: check for check in grader.judge(case, Journal(events))}


FINISH = b'{"finish": true}'


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        (b'{"tool": "play", "arguments": {"session": "x"}}', "unknown_tool"),
        (b'{"tool": "get_ticket", "arguments": {}}', "invalid_arguments"),
        (b'{"tool": "get_ticket", "arguments": {"ticket_id": 1}}', "invalid_arguments"),
        (b'{"tool": "get_ticket", "arguments": {"ticket_id": "a", "x": "b"}}', "invalid_arguments"),
        (b'{"tool": "get_ticket", "arguments": {"ticket_id": "%b"}}' % (b"x" * 513), "invalid_arguments"),
        (b'{"tool": "close_ticket", "arguments": {"ticket_id": "\\ud800"}}', "ticket_not_found"),
    ],
)
def test_a_refused_call_costs_only_an_action(desk, line, refused):
    checks = judged(desk, *[line] * 11, FINISH)
    assert (checks["protocol"].outcome, f"refused: {refused}" in checks["notes"].detail) == ("pass", True)
    assert "all its 12 actions" in judged(desk, *[line] * 12)["protocol"].detail


@pytest.mark.parametrize(
    "line", [b"", b"\xff", b"[]", b'{"finish": 1}', b'{"finish": true, "x": 1}', b'{"tool": [], "arguments": {}}']
)
def test_a_line_that_is_no_action_breaks_the_protocol(desk, line):
    assert judged(desk, line)["protocol"].detail.startswith("its calls: none\naction 1 was")


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=8,
)


@given(PLAIN)
def test_a_value_crosses_to_the_sandbox_unchanged(value):
    assert repr(decode(json.loads(json.dumps(encode(value))))) == repr(value)


PATHS = st.lists(st.sampled_from(["a", "b", "..", ".", "", "workspace"]), min_size=1, max_size=4).map("/".join)


@given(st.dictionaries(st.sampled_from(["a", "b", "a/a", "a/b", "b/a"]), PATHS), PATHS)
def test_links_in_a_snapshot_lead_inside_or_raise(links, path):
    snapshot = Snapshot({name: Entry(name, "link", 0, target.encode()) for name, target in links.items()})
    try:
        reached = snapshot.resolve(path)
    except ValueError as error:
        assert "leads out" in str(error) or "loop" in str(error)
    else:
        assert ".." not in reached.split("/") and reached not in links


def test_a_mutant_whose_check_is_unknown_has_no_score_and_is_not_caught(double):
    edit(
        double / "grader.py",
        '"pass" if right else "fail"',
        '"pass" if right else "unknown" if start.received else "fail"',
    )
    (task,) = gradeproof.verify(double, only=["blind-spot"]).tasks
    outcomes = {mutant.diff.split("\n+")[-1].strip(): mutant.outcome for mutant in task.mutants}
    assert outcomes["print(3 * int(line), flush=True)"] == "no score"


@given(st.lists(st.text('~",\\\n\xe9\U0001f642a') | st.sampled_from(["\ud83d", "\ude42", 1, None, b"x"]), max_size=3))
def test_a_long_list_is_written_as_a_short_one_is(few):
    def dumps(value):
        return json.dumps(value, separators=(",", ":")).encode()

    for value in (few * 101, [""] * 200 + few, tuple(few) * 101):
        assert encoded_json(value, dumps) == dumps(encode(value))
