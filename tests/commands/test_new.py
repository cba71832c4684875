"""`new`, and the tutorial that starts from it."""

import re
import shlex
import subprocess

import pytest
from markdown_it import MarkdownIt

import gradeproof
from support import COMMAND, ROOT, cli, cli_json, edit, write

KINDS = ["service", "episode", "function", "workspace"]


def test_each_kind_probes_clean_at_once_in_any_folder(no_engine, tmp_path):
    (home := tmp_path / "my répo").mkdir()
    for kind in KINDS:
        assert cli("new", f"my_{kind}", "--kind", kind, cwd=home).returncode == 0
    status, report = cli_json("probe", "tasks", cwd=home)
    assert (status, len(report["tasks"])) == (0, 4)
    for task in report["tasks"]:
        assert task["findings"] == []
        assert {each["kind"] for each in task["candidates"]} >= {"noop", "reference", "bug"}


QUIETLY_WRONG = [
    ("function", "min(max(value, low), high)", "value + (value < low) - (value > high)"),
    ("function", "max(value, low)", "max(value, min(low, 0))"),
    ("workspace", "sum(numbers)", "abs(sum(numbers))"),
    ("workspace", ".read_text())", ".read_text())[:10000]"),
    ("episode", '"text": text', '"text": __import__("unicodedata").normalize("NFC", text)'),
    ("episode", '"text": text', '"text": text.replace("\\n", " ")'),
    ("service", "in sys.stdin", 'in __import__("itertools").islice(sys.stdin, 500)'),
    ("service", "str(total))", "str(total)[:20])"),
]


@pytest.mark.parametrize(("kind", "right", "wrong"), QUIETLY_WRONG)
def test_a_template_catches_what_is_wrong_only_at_an_edge(no_engine, tmp_path, kind, right, wrong):
    task = ROOT / "templates" / kind
    edit(write(tmp_path / "wrong/main.py", (task / "reference/main.py").read_text()), right, wrong)
    assert gradeproof.grade(task, tmp_path / "wrong").score < 1


@pytest.mark.parametrize("name", ["", "..", "a b", "x/.", "taken", "file/below"])
def test_a_bad_or_taken_name_is_refused_and_nothing_is_lost(tmp_path, name):
    mine = [write(tmp_path / "tasks/taken/notes", "mine"), write(tmp_path / "file", "mine")]
    assert cli("new", name, cwd=tmp_path).returncode == 2
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == sorted(mine)


def test_the_tutorial_does_what_it_says(no_engine, tmp_path):
    file, commands = None, 0
    for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text()):
        if token.type == "inline":
            file = tmp_path / named[1] if (named := re.search(r"`([^`]+)`:$", token.content)) else None
        elif token.info == "console":
            for step in token.content.split("$ ")[1:]:
                follow(*step.splitlines(), folder=tmp_path)
                commands += 1
        elif token.info == "diff" and file.suffix != ".patch":
            lines = token.content.splitlines(keepends=True)
            edit(file, *("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-"))
        elif token.type == "fence":
            file.write_text(token.content)
    assert commands == 9


def follow(command, *expected, folder):
    program, *arguments = shlex.split(command)
    words = [*(COMMAND if program == "gradeproof" else [program]), *arguments]
    done = subprocess.run(words, capture_output=True, text=True, cwd=folder)
    assert done.returncode == any("flawed:" in line for line in expected), done.stdout + done.stderr
    for line in expected:
        assert re.search("^" + ".*".join(map(re.escape, line.split("..."))) + "$", done.stdout, re.MULTILINE), (
            done.stdout
        )
