"""Writes report.html, a self-contained page. Its opening is plain HTML, and a script draws each task on demand."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from string import Template

from gradeproof.model.rulings import CHOICES_OPENING, MEANINGS
from gradeproof.reports.causes import HEADINGS, Cause, Standing, causes_of, gaps_of, outlook_of
from gradeproof.reports.matrix import keep_matrix
from gradeproof.reports.meanings import harm_heading, meaning_of, rank_of
from gradeproof.reports.next_steps import Step, next_steps
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.page_data import data_of, severity_of
from gradeproof.reports.sections import MARK, Section, by_own_part, headline, tally, worst_first
from gradeproof.util.text import counted, printable

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("elements.js", "heat_map.js", "answers.js", "task.js", "page.js")
LONGEST_SUMMARY = 600
MOST_NAMES, MOST_GAPS = 60, 5
MUTANT = " A <b>mutant</b> is the reference with one small change."
COLOURS = "Solid red: a shortcut of its own. Pale red: a lesser fault. Outlined: only shared faults are proven."


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    style = (ASSETS / "page.css").read_text("utf-8")
    script = "\n".join(['"use strict";', *((ASSETS / name).read_text("utf-8") for name in SCRIPTS)])
    origin, ordered = origin_of(run), worst_first(sections)
    causes, folder, alone = causes_of(ordered), origin.word(str(run)), len(ordered) == 1
    subject = "this task's grader" if alone else "these tasks' graders"
    purpose = f"can {subject} be trusted?" if any(section.is_audit for section in sections) else ""
    head, tail = (ASSETS / "page.html").read_text("utf-8").split("$tasks")
    yield Template(head).substitute(
        mark=MARK,
        title=_text(f"{ordered[0].name}: {ordered[0].verdict}" if alone else headline(sections)),
        policy=f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
        style=style,
        brand=_text(": ".join(filter(None, ("gradeproof", purpose)))),
        verdict=_verdict(ordered[0]) if alone else _verdicts(ordered, causes),
        steps=_steps(next_steps(ordered, causes, folder), has_gaps=any(section.gaps for section in ordered)),
        overview="" if alone else "".join(_Overview(ordered, origin).parts(causes)),
    )
    for number, section in enumerate(ordered):
        data = _script(f"[{json.dumps(data_of(run, origin, section))},{keep_matrix(run, section).decode()}]")
        yield f'<article id="task-0" class="alone">{data}</article>\n' if alone else _task(section, number, data)
    asking = sorted((rank_of(s.found.questions[0]), n) for n, s in enumerate(ordered) if s.found.questions)
    questions = [(n, asked.question.id) for _, n in asking for asked in ordered[n].found.questions if asked.question]
    shared = {"run": origin.id, "questions": questions, "asked": CHOICES_OPENING, "rulings": MEANINGS}
    yield Template(tail).substitute(
        command=_text(origin.command_line),
        made=_text(", ".join(filter(None, (origin.date, f"gradeproof {origin.version}")))),
        run=_text(folder),
        mutant=MUTANT * any("mutants" in probe for section in sections for probe in section.probes),
        shared=_script(json.dumps(shared | {"headings": HEADINGS}), ' id="shared"'),
        script=script,
    )


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _text(words: str) -> str:
    return escape(printable(words))


def _with_code(words: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(words))


def _script(document: str, attributes: str = "") -> str:
    data = document.replace("<", "\\u003c")  # With no "<" in it, nothing in the data can end its element.
    return f'<script type="application/json"{attributes}>{data}</script>'


def _badge(section: Section) -> str:
    """Return a verdict in the colour of the worst thing that the task has of its own."""
    own = section.found.own_faults
    level = severity_of(own[0]) if own else "shared" if section.found.faults else section.tone
    return f'<b class="verdict {level}">{section.verdict}</b>'


def _reason(section: Section) -> str:
    return _text("as in the baseline: " * section.in_baseline + section.summary[:LONGEST_SUMMARY])


def _verdict(section: Section) -> str:
    return f'{_badge(section)} <span class="name">{_text(section.name)}</span>: {_reason(section)}'


def _verdicts(sections: Sequence[Section], causes: Sequence[Cause]) -> str:
    badges = ", ".join(f'<b class="verdict {tone}">{words}</b>' for words, tone in tally(sections))
    return f"{counted(len(sections), 'task')}: {badges}{outlook_of(causes, sections)}" if sections else "no task"


def _steps(steps: Sequence[Step], *, has_gaps: bool) -> str:
    items = []
    for step in steps:
        command = f"<pre>{_text(step.command)}</pre>" if step.command else ""
        if step.asks:
            command = f'<div class="either"><button id="begin">Answer on this page</button> or run {command}</div>'
        items.append(f"<li><b>{_text(step.action)}</b> {_with_code(step.detail[: 2 * LONGEST_SUMMARY])}{command}</li>")
    caveat = '<p class="hint">There may be faults in <a href="#gaps">what was not checked</a>.</p>' * has_gaps
    return f'<section class="next"><h2>What to do next</h2><ol>{"".join(items)}</ol>{caveat}</section>' if items else ""


def _task(section: Section, number: int, data: str) -> str:
    codes = " ".join(sorted({finding.code for finding in section.findings}))
    return (
        f'<details id="task-{number}" class="task" data-verdict="{section.verdict}" data-codes="{codes}"><summary>'
        f'{_badge(section)} <span class="name">{_text(section.name)}</span> '
        f'<span class="words">{_reason(section)}</span></summary>{data}</details>\n'
    )


class _Overview:
    """What a suite's page has above its tasks: the causes, what was not checked, and the filters."""

    def __init__(self, sections: Sequence[Section], origin: Origin) -> None:
        self._sections, self._origin = sections, origin
        self._numbers = {id(section): number for number, section in enumerate(sections)}

    def parts(self, causes: Sequence[Cause]) -> Iterator[str]:
        folded = []
        for standing, group in groupby(causes, lambda cause: cause.standing):
            own, (heading, meaning) = list(group), HEADINGS[standing]
            body = f'<p class="hint">{meaning}</p>{"".join(self._causes(standing, own))}'
            if standing in ("fault", "question", "unchecked"):
                yield f'<section id="{standing}s"><h2>{heading}</h2>{body}</section>\n'
            else:
                tasks = counted(len({id(task) for cause in own for task in cause.tasks}), "task")
                folded.append(f'<details class="fold"><summary>{heading}, in {tasks}</summary>{body}</details>\n')
        yield self._gaps()
        yield from ["<section><h2>Not counted in any verdict</h2>", *folded, "</section>"] if folded else []
        yield self._filters()

    def _causes(self, standing: Standing, causes: Sequence[Cause]) -> Iterator[str]:
        for harm, some in groupby(causes, lambda cause: cause.example and meaning_of(cause.example).harm):
            if harm and standing in ("fault", "question"):
                yield f'<h3 class="harm">{harm_heading(harm, is_proven=standing == "fault")}</h3>'
            yield f'<ul class="causes">{"".join(map(self._cause, some))}</ul>'

    def _cause(self, cause: Cause) -> str:
        tasks, example = cause.tasks, cause.example
        links = self._links(tasks, "question" if cause.standing == "question" else "")
        rows, level, code = {counted(len(tasks), "task"): links}, "unknown", ""
        if cause.standing == "question":
            rows = {"Answer": f"{cause.reach}: {links}"}
        if example:
            code = f' <code class="hint">{example.code}</code>'
            level = {"fault": severity_of(example), "question": "unknown"}.get(cause.standing, "lesser")
        if example and cause.standing != "question":
            seen = _text(example.message.partition("\n")[0][:LONGEST_SUMMARY])
            rows = {"Seen": f"In {_text(tasks[0].name)}: {seen}" if tasks[1:] else seen} | rows
            once = " The same change fixes each of these tasks." * bool(example.shared_by)
            rows["Fix"] = _with_code(cause.fix) + once
            if example.place:
                rows["See"] = f"<code>{_text(self._origin.place(example.place))}</code>"
        table = "".join(f"<dt>{label}</dt><dd>{text}</dd>" for label, text in rows.items())
        return f'<li class="card {level}"><h4>{_text(cause.title[:LONGEST_SUMMARY])}{code}</h4><dl>{table}</dl></li>'

    def _links(self, tasks: Sequence[Section], target: str = "") -> str:
        links = [
            f'<a class="to" href="#task-{self._numbers[id(task)]}" data-to="{target}">{_text(task.name)}</a>'
            for task in tasks[:MOST_NAMES]
        ]
        return " ".join(links) + (f" and {len(tasks) - MOST_NAMES:,} more" if tasks[MOST_NAMES:] else "")

    def _gaps(self) -> str:
        common, own = gaps_of(self._sections)
        items = "".join(f"<li><b>In {where}:</b> {_with_code(gap)}</li>" for where, gap in common)
        more = "".join(f"<li>{self._links([task], 'gaps')}{_with_code('; '.join(gaps))}</li>" for task, gaps in own)
        if len(own) > MOST_GAPS:
            summary = f"<summary>More in {counted(len(own), 'task')}</summary>"
            more = f'<li><details>{summary}<ul class="gaps">{more}</ul></details></li>'
        body = f'<h2>Not checked by this audit</h2><ul class="gaps">{items}{more}</ul>'
        return f'<section id="gaps">{body}</section>\n' if items or more else ""

    def _filters(self) -> str:
        verdicts = dict.fromkeys(section.verdict for section in self._sections)
        codes = sorted({finding.code for section in self._sections for finding in section.findings})
        groups = ", ".join(f"{len(some):,} {words}" for words, some in by_own_part(self._sections).items())
        return Template((ASSETS / "filters.html").read_text("utf-8")).substitute(
            groups=(f"Flawed: {groups}. " if groups else "") + COLOURS * any(s.found.faults for s in self._sections),
            verdicts="".join(f"<option>{verdict}</option>" for verdict in verdicts),
            codes="".join(f"<option>{code}</option>" for code in codes),
        )
