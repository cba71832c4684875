"""The plug-in of docs/plugins.md, and a task in its format."""

import re

from support import ROOT, write


def write_package(folder):
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL):
        write(folder / name, text)
    return folder


def write_quiz(folder, check='[ "$(cat reply.txt)" = 42 ]'):
    write(folder / "question.txt", "What is six times seven?")
    write(folder / "answer.txt", "42")
    write(folder / "check.sh", check)
    return folder
