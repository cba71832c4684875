"""Writes report.html, a self-contained page. Verdicts are plain HTML, and a script draws a task's details on demand."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from gradeproof.model.findings import Finding
from gradeproof.reports.causes import HEADINGS, MEANINGS, Cause, advice_for, causes_of, fix_of
from gradeproof.reports.claims import marked_prompt
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, by_own_part, headline, stand_ins, worst_first
from gradeproof.reports.sources import candidate_listings, listings_of
from gradeproof.reports.words import ruling_words, title_of
from gradeproof.util.text import counted, printable

ASSETS = Path(__file__).with_name("assets")
LONGEST_SUMMARY = 600
GLOSSARY = (
    "<b>Flawed</b>: its grader has a proven fault. <b>Clean</b>: none was proven by the answers that its line counts. "
    "It may still have leads, faults of the harness, and faults that nothing here looks for. <b>Certified</b>: what "
    "was tried is on record, and <b>incomplete</b> means that a limit cut that short. A <b>candidate</b> is an "
    "answer that gradeproof submitted, and the <b>reference</b> is the task's own. Open a task for its findings."
)
MOST_NAMES = 60  # of one cause's tasks


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    style, script = (ASSETS / "page.css").read_text("utf-8"), (ASSETS / "page.js").read_text("utf-8")
    origin, ordered = origin_of(run), worst_first(sections)
    verdicts = dict.fromkeys(section.verdict for section in ordered)
    made = [f"<code>{_text(origin.command_line)}</code>", _text(origin.date), _text(f"gradeproof {origin.version}")]
    codes = sorted({finding.code for section in sections for finding in section.findings})
    head, tail = (ASSETS / "page.html").read_text("utf-8").split("$tasks")
    yield Template(head).substitute(
        mark=MARK,
        headline=headline(sections),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        origin="<br>".join(
            filter(None, (" &middot; ".join(made if origin.command else ()), _text(stand_ins(sections))))
        ),
        causes="".join(_causes(run, origin, ordered)) if len(ordered) > 1 else "",
        verdicts="".join(f"<option>{verdict}</option>" for verdict in verdicts),
        codes="".join(f"<option>{code}</option>" for code in codes),
    )
    for number, section in enumerate(ordered):
        yield _task(run, origin, section, number)
    yield Template(tail).substitute(run=_text(origin.word(str(run))), script=script)


def _causes(run: Path, origin: Origin, sections: Sequence[Section]) -> Iterator[str]:
    causes, numbers = causes_of(sections), {id(section): number for number, section in enumerate(sections)}
    for standing, (heading, meaning) in HEADINGS.items():
        if not (own := [each for each in causes if each.standing == standing]):
            continue
        items = "".join(_cause(each, numbers) for each in own)
        body = f'<p class="hint">{meaning}</p>'
        if advice := advice_for(standing, causes, origin.word(str(run))):
            body += f'<p class="next">{_with_code(advice)}</p>'
        body += f'<ol class="causes {standing}">{items}</ol>'
        if standing in ("fault", "shared", "question", "unchecked", "harness"):
            yield f"<section><h2>{heading}</h2>{body}</section>\n"
        else:
            tasks = counted(len({id(task) for each in own for task in each.tasks}), "task")
            yield f'<details class="lesser"><summary><b>{heading}</b>, in {tasks}</summary>{body}</details>\n'
    yield f'<h2>Tasks</h2><p class="hint">{GLOSSARY}</p>'
    if groups := by_own_part(sections):
        yield f"<p>Flawed: {', '.join(f'{len(some):,} {words}' for words, some in groups.items())}.</p>"


def _cause(cause: Cause, numbers: dict[int, int]) -> str:
    links = [f'<a href="#task-{numbers[id(each)]}">{_text(each.name)}</a>' for each in cause.tasks[:MOST_NAMES]]
    links += [f"and {len(cause.tasks) - MOST_NAMES:,} more"] if len(cause.tasks) > MOST_NAMES else []
    rows = {counted(len(cause.tasks), "task"): " ".join(links)}
    if cause.example:
        rows["Fix"] = f"<b>{_with_code(cause.fix)}</b>"
        seen = _text(cause.example.message.partition("\n")[0][:LONGEST_SUMMARY])
        rows["Seen"] = f"In {_text(cause.tasks[0].name)}: {seen}" if len(cause.tasks) > 1 else seen
    code = f' <code class="hint">{cause.code}</code>' if cause.code else ""
    table = "".join(f"<dt>{label}</dt><dd>{text}</dd>" for label, text in rows.items())
    return f"<li><h3>{_text(cause.title[:LONGEST_SUMMARY])}{code}</h3><dl>{table}</dl></li>"


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _text(words: str) -> str:
    return escape(printable(words))


def _with_code(words: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(words))


def _task(run: Path, origin: Origin, section: Section, number: int) -> str:
    first = section.summary.partition("\n")[0][:LONGEST_SUMMARY]
    notes = [section.summary if first != section.summary else "", *section.notes, section.where]
    worst = sorted(section.findings, key=lambda each: list(MEANINGS).index(each.code) if each.level == "proven" else 99)
    worst.sort(key=lambda each: bool(each.shared_by))
    findings = [_finding(run, origin, section, finding) for finding in worst]
    about = json.dumps(
        {
            "notes": [printable(note) for note in notes if note],
            "findings": findings,
            **_map(section),
            **_requirements(run, section),
        }
    )
    # With no "<" in it, nothing in the data can end its element.
    data = f"[{about},{keep_matrix(run, section).decode()}]".replace("<", "\\u003c")
    codes = " ".join(sorted({finding.code for finding in section.findings}))
    return (
        f'<details id="task-{number}" class="task {section.tone}" data-verdict="{section.verdict}" '
        f'data-codes="{codes}"><summary>'
        f'<b class="verdict">{section.verdict}</b> <span class="name">{_text(section.name)}</span> '
        f'<span class="words">{"as in the baseline: " if section.in_baseline else ""}{_text(first)}</span></summary>'
        f'<script type="application/json">{data}</script></details>\n'
    )


def _requirements(run: Path, section: Section) -> dict[str, Any]:
    if not ((found := section.requirement_map) and found.requirements):
        return {}
    items = []
    for requirement in found.requirements:
        evidence = [
            (printable(f"{shown.candidate} {shown.shows}"), candidate_listings(run, section, shown.candidate))
            for shown in requirement.evidence
        ]
        items.append({"quote": printable(requirement.quote), "status": requirement.status, "evidence": evidence})
    return {"requirements": {"pieces": [(printable(text), n) for text, n in marked_prompt(found)], "items": items}}


def _map(section: Section) -> dict[str, Any]:
    if not (found := section.output_map):
        return {}
    rows = [[printable(row.name), row.check, printable(row.detail), row.is_file] for row in rows_of(found)]
    return {"outputs": {"caption": caption_of(found), "rows": rows}}


def _finding(run: Path, origin: Origin, section: Section, finding: Finding) -> dict[str, Any]:
    message, witness = finding.message, finding.witness
    shown = witness and f"input    {witness.input}\nexpected {witness.expected}\ngot      {witness.got}"
    for part in filter(None, (finding.diff, shown)):
        message = message.replace(f"\n{part}", "")  # The message repeats them, for the terminal.
    title = MEANINGS[finding.code][0]
    parts = [
        (
            f"Question {finding.question.id}" if finding.question else "",
            finding.question and finding.question.text,
            False,
        ),
        ("Ruling", ruling_words(finding), False),
        ("Accepted", finding.accepted, False),
        ("The input on which it is wrong", shown, False),
        ("Fix", fix_of(finding), False),
        *listings_of(run, section, finding),
        ("To see it without gradeproof", finding.snippet, False),
        ("To see it again", origin.shortened(finding.reproduce, section.environment), False),
    ]
    return {
        "title": title if finding.level == "proven" else f"{'Question' if finding.question else 'Lead'}: {title}?",
        "code": title_of(finding),
        "counts": finding in section.counting,
        "shared": bool(finding.shared_by),
        "asks": finding.is_open_question,
        "message": printable(message.replace("\nLikewise: ", "\nOther candidates that show it: ")),
        "parts": [(label, printable(text), is_diff) for label, text, is_diff in parts if text],
    }
