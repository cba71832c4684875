"""How two texts differ, as a question shows it."""

import pytest

from gradeproof.documents.differences import line_difference

pytestmark = pytest.mark.quick


def test_many_removed_lines_do_not_hide_the_added_one():
    shown = line_difference(b"old\n" * 99, b"new\n", most_lines=2)
    assert shown.splitlines() == ["-old", "-old", "+new", "[more lines differ]"]


def test_context_shows_where_a_line_moved():
    shown = line_difference(b"head\na\nb\n", b"a\nb\nhead\n", context=1)
    assert shown.splitlines() == ["-head", " a", " b", "+head"]
