"""Writes report.html, a self-contained page. Verdicts are plain HTML, and a script draws a task's details on demand."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from gradeproof.model.findings import Finding
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, headline, worst_first
from gradeproof.reports.words import title_of
from gradeproof.util.text import printable

ASSETS = Path(__file__).with_name("assets")
LONGEST_SUMMARY = 600


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    style, script = (ASSETS / "page.css").read_text("utf-8"), (ASSETS / "page.js").read_text("utf-8")
    verdicts = dict.fromkeys(section.verdict for section in worst_first(sections))
    codes = sorted({finding.code for section in sections for finding in section.findings})
    head, tail = (ASSETS / "page.html").read_text("utf-8").split("$tasks")
    yield Template(head).substitute(
        mark=MARK,
        headline=headline(sections),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        verdicts="".join(f"<option>{verdict}</option>" for verdict in verdicts),
        codes="".join(f"<option>{code}</option>" for code in codes),
    )
    for section in worst_first(sections):
        yield _task(run, section)
    yield Template(tail).substitute(run=_text(str(run)), script=script)


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _text(words: str) -> str:
    return escape(printable(words))


def _task(run: Path, section: Section) -> str:
    first = section.summary.partition("\n")[0][:LONGEST_SUMMARY]
    notes = [section.summary if first != section.summary else "", *section.notes, section.where]
    findings = [_finding(finding, finding in section.counting) for finding in section.findings]
    about = json.dumps({"notes": [printable(note) for note in notes if note], "findings": findings, **_map(section)})
    # With no "<" in it, nothing in the data can end its element.
    data = f"[{about},{keep_matrix(run, section).decode()}]".replace("<", "\\u003c")
    codes = " ".join(sorted({finding.code for finding in section.findings}))
    return (
        f'<details class="task {section.tone}" data-verdict="{section.verdict}" data-codes="{codes}"><summary>'
        f'<b class="verdict">{section.verdict}</b> <span class="name">{_text(section.name)}</span> '
        f'<span class="words">{"as in the baseline: " if section.in_baseline else ""}{_text(first)}</span></summary>'
        f'<script type="application/json">{data}</script></details>\n'
    )


def _map(section: Section) -> dict[str, Any]:
    if not (found := section.output_map):
        return {}
    rows = [[printable(row.name), row.check, printable(row.detail), row.is_file] for row in rows_of(found)]
    return {"outputs": {"caption": caption_of(found), "rows": rows}}


def _finding(finding: Finding, counts: bool) -> dict[str, Any]:
    message, witness = finding.message, finding.witness
    parts = {"Accepted": finding.accepted, "Diff": finding.diff}
    if witness:
        parts["Witness"] = f"input    {witness.input}\nexpected {witness.expected}\ngot      {witness.got}"
    for part in filter(None, (finding.diff, parts.get("Witness"))):
        message = message.replace(f"\n{part}", "")  # The message repeats them, for the terminal.
    parts |= {"Fix": finding.fix, "Without gradeproof": finding.snippet, "Command": finding.reproduce}
    shown = [(label, printable(text)) for label, text in parts.items() if text]
    return {"title": title_of(finding), "counts": counts, "message": printable(message), "parts": shown}
