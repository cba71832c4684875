"""`--help` lists each flag once, under a heading."""

import re

import pytest
import typer

from gradeproof.cli import app
from gradeproof.cli.help import HEADINGS
from support import cli

pytestmark = pytest.mark.quick

COMMANDS = typer.main.get_command(app).commands


def flags_of(name):
    return [flag for parameter in COMMANDS[name].params for flag in parameter.opts if flag.startswith("--")]


@pytest.mark.parametrize("name", ["probe", "verify", "run"])
def test_each_flag_of_a_long_list_is_under_one_heading(name):
    text = cli(name, "--help").stdout
    assert sorted(re.findall(r"(?m)^  (--[\w-]+)", text)) == sorted([*flags_of(name), "--help"])
    assert "\nOptions:" not in text and re.search(r"\nWhere trials run:\n(  .*\n)*  --jobs N", text)


def test_a_short_list_has_no_headings_and_no_heading_has_a_flag_that_is_gone():
    assert re.findall(r"(?m)^(\w.*):$", cli("pin", "--help").stdout) == ["Arguments", "Options"]
    assert set(HEADINGS) <= {"--help", *(flag for name in COMMANDS for flag in flags_of(name))}
