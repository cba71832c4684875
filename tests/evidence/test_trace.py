"""The trace parser, on what strace really writes and on damaged copies of that."""

import os
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradeproof.evidence.observation.paths import FileTree
from gradeproof.evidence.observation.trace import Trace
from gradeproof.model.events import Act, Gap
from observed import observing, py

pytestmark = pytest.mark.quick

NAMES = st.binary(min_size=1, max_size=12) | st.sampled_from(
    [
        b'", O_RDONLY) = 3',
        b"<unfinished ...>",
        b"a\n1 +++ exited with 0 +++",
        b"x (deleted)",
        b"\\x41",
        b"=> <>",
        b"n" * 250,
    ]
)
THREADED = """
def work(number, name):
    path = b"work/%d/" % number + name
    os.mkdir(os.path.dirname(path))
    for _ in range(5):
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY))
        os.rename(path, path + b"~")
        os.unlink(path + b"~")
for each in [threading.Thread(target=work, args=pair) for pair in enumerate({names!r})]:
    each.start()
"""


@pytest.fixture(scope="module")
def run(bubblewrap):
    with observing("bwrap") as running:
        yield running


def parsed(seen, pieces):
    tree = FileTree()
    tree.begin(seen.begun["nodes"])
    trace = Trace(tree, seen.begun["launcher"], "/workspace", 10**6)
    return [*(found for piece in pieces for found in trace.feed(piece)), *trace.finish()]


@settings(max_examples=25)
@given(st.lists(NAMES.filter(lambda name: not {0, 47} & set(name) and name.strip(b".")), min_size=1, max_size=6))
def test_every_call_of_every_thread_is_read_whatever_the_names(run, names):
    seen = run(py(THREADED.format(names=names)))
    found = parsed(seen, [seen.trace])
    expected = Counter()
    for number, name in enumerate(names):
        path = f"/workspace/work/{number}/{name.decode(errors='surrogateescape')}"
        expected.update({("create", os.path.dirname(path)): 1, ("write", path): 5})
        expected.update({("rename", f"{path}~"): 5, ("delete", f"{path}~"): 5})
    assert not any(isinstance(each, Gap) for each in found)
    assert Counter((act.op, act.path) for act in found if act.path.startswith("/workspace/")) == expected


@pytest.fixture(scope="module")
def sample(run):
    extra = (
        "import subprocess; http(POST); subprocess.run('ln -s a work/l; mv work/l work/m; cat private/key', shell=True)"
    )
    seen = run(py(THREADED.format(names=[b"a", b"b", b"c", b"d"]) + extra))
    assert b"<unfinished ...>" in seen.trace and b"resumed>" in seen.trace
    return seen, parsed(seen, [seen.trace])


@settings(max_examples=40)
@given(st.lists(st.floats(0, 1), max_size=30))
def test_it_reads_the_same_however_the_stream_is_cut(sample, shares):
    seen, whole = sample
    cuts = [0, *sorted(int(share * len(seen.trace)) for share in shares), len(seen.trace)]
    assert parsed(seen, [seen.trace[start:end] for start, end in pairwise(cuts)]) == whole


@settings(max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 200), st.binary(max_size=6)), min_size=1, max_size=20))
def test_damage_never_crashes_it(sample, changes):
    data = sample[0].trace
    for share, length, filler in changes:
        at = int(share * len(data))
        data = data[:at] + filler + data[at + length :]
    assert all(isinstance(each, Act | Gap) for each in parsed(sample[0], [data]))


def test_a_line_that_it_cannot_read_is_never_taken_as_harmless(run):
    seen = run(["cat", "private/key"])
    lines = seen.trace.split(b"\n")
    key = "".join(f"\\x{byte:02x}" for byte in b"private/key").encode()
    (place,) = [place for place, line in enumerate(lines) if key + b'", O_RDONLY' in line]
    line = lines[place]
    spoilt = [line[:end] for end in range(len(line))] + [
        line[:at] + b"\xff" + line[at + 1 :] for at in range(len(line))
    ]
    for each in [*spoilt, line.replace(b"openat", b"openat3"), b"strace: something went wrong"]:
        found = parsed(seen, [b"\n".join([*lines[:place], each, *lines[place + 1 :]])])
        assert any(isinstance(f, Gap) or (f.op, f.path) == ("read", "/workspace/private/key") for f in found), each
