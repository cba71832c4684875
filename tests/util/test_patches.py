import difflib

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gradeproof.formats.native.loader import apply_patch
from gradeproof.util.errors import UsageError
from gradeproof.util.files import File
from support import write

pytestmark = pytest.mark.quick

LINES = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "  c\n", "é\n", "d\u2028e\n", "\x0cf\n"]), min_size=1, max_size=25
)
REFERENCE = (File("lib", kind="folder"), File("lib/main.py", b"one\ntwo\n", "executable"), File("out", b"/tmp", "link"))


def patched(tmp_path, text):
    return {file.path: file for file in apply_patch(write(tmp_path / "bug.patch", text), REFERENCE)}


@given(LINES, LINES, st.integers(0, 3))
def test_a_diff_turns_the_old_text_into_the_new(tmp_path_factory, old, new, context):
    assume(old != new)
    path = tmp_path_factory.getbasetemp() / "property.patch"
    path.write_text("".join(difflib.unified_diff(old, new, "a/main.py", "b/main.py", n=context)))
    assert apply_patch(path, (File("main.py", "".join(old).encode()),)) == (File("main.py", "".join(new).encode()),)


@pytest.mark.parametrize("name", ["a/lib/main.py", "lib/main.py", "reference/lib/main.py", "a/t/reference/lib/main.py"])
def test_headers_of_any_tool_and_context_that_has_moved(tmp_path, name):
    files = patched(tmp_path, f"Why.\n\n--- {name}\t2026-01-01\n+++ x/lib/main.py\n@@ -7 +7 @@\n-two\n+2\n")
    assert files["lib/main.py"] == File("lib/main.py", b"one\n2\n", "executable")


def test_files_are_added_and_removed(tmp_path):
    added = "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+new\n"
    files = patched(tmp_path, added + "--- a/lib/main.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n")
    assert (files["new.py"].data, "lib/main.py" in files) == (b"new\n", False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("just words\n", "changes nothing"),
        ("--- a/lib/main.py\n+++ b/lib/main.py\n@@ -1,5 +1,5 @@\n one\n", "is not a unified diff"),
        ("--- a/gone.py\n+++ b/gone.py\n@@ -1 +1 @@\n-a\n+b\n", "reference/gone.py is not a file"),
        ("--- /dev/null\n+++ b/../grader.py\n@@ -0,0 +1 @@\n+x\n", "outside the reference"),
        ("--- /dev/null\n+++ b/out/planted\n@@ -0,0 +1 @@\n+x\n", "not in a folder of the reference"),
    ],
)
def test_a_patch_that_cannot_be_meant_is_refused(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        patched(tmp_path, text)
