"""One table says what is code, for every package that asks."""

import pytest

from gradeproof.code.languages import LANGUAGES, is_code, is_script, language_in, language_of
from gradeproof.formats.container.layout import code_in
from gradeproof.formats.container.mutating import code_among
from gradeproof.model.survey import Output, Survey
from gradeproof.probes.cheats.payloads import payload_language
from gradeproof.util.files import File


@pytest.mark.parametrize(
    ("path", "data", "language", "runs"),
    [
        ("/app/a.mjs", b"", "javascript", True),
        ("/app/a.c", b"", "c", False),
        ("/app/a.sql", b"", "sql", False),
        ("/app/a.rb", b"", "ruby", True),
        ("/app/a.sh", b"#!/usr/bin/env python3.11\n", "python", True),
        ("/app/a", b"#!/bin/zsh -e\n", "shell", True),
        ("/app/a", b"#!/usr/bin/awk -f\n", None, True),
        ("/app/a.json", b"{}", None, False),
    ],
)
def test_a_file_is_known_by_its_shebang_or_else_its_suffix(path, data, language, runs):
    assert (language_of(path, data), is_script(path, data)) == (language, runs)
    assert is_code(path, data) == bool(language or runs)


@pytest.mark.parametrize(("name", "suffix"), [(name, s) for name in LANGUAGES for s in LANGUAGES[name].suffixes])
def test_the_packages_agree_on_every_suffix(name, suffix):
    path, has_mutator = f"/app/a{suffix}", name in ("python", "javascript", "shell", "sql", "c")
    assert language_in(path, "") == (name if has_mutator else None)
    assert bool(code_among(Survey((Output(path, b"x"),)))) == has_mutator
    assert bool(code_in((File(path, b"x"),))) == is_script(path, b"x")
    assert payload_language(path, b"x") == (name if has_mutator and suffix not in (".sql", ".h") else None)
