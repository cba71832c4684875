"""Writes summary.md, for a pull request. A task's own text is always set as code, so it makes no link or mention."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradeproof.model.findings import Finding
from gradeproof.reports.causes import HEADINGS, Cause, Standing, causes_of, fix_of
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, headline, worst_first
from gradeproof.reports.sources import listings_of
from gradeproof.reports.words import title_of
from gradeproof.util.text import counted, printable

LONGEST = 60_000  # GitHub takes comments of up to 65,536 characters.
IN_FULL = 3  # A run of more tasks is told by its causes alone, so that it fits on two screens.
MOST_CAUSES: dict[Standing, int] = {"fault": 8, "unchecked": 3, "baseline": 2, "harness": 2}
MOST_NAMES, LONGEST_NAME, LONGEST_FIX = 5, 40, 240
LONGEST_CELL, LONGEST_BLOCK = 600, 3000
MOST_LEADS, MOST_FIELDS = 3, 12
PLAIN = re.compile(r"(?:[A-Za-z0-9 ,;()'=\"/-]|[.:](?= |$))*")  # Such text can make no link, mention or markup.


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    origin, ordered = origin_of(run), worst_first(sections)
    made = [_code(origin.command_line, 200), origin.date, origin.version and f"gradeproof {origin.version}"]
    yield f"{MARK}\n## gradeproof: {headline(sections)}\n\n{', '.join(filter(None, made))}\n"
    if len(sections) > IN_FULL:
        yield "\n".join([*_causes(causes_of(ordered)), *_others(ordered), "\nreport.html has every finding.\n"])
        return
    room = LONGEST
    for block in (block for section in ordered for block in _blocks(run, origin, section)):
        if (room := room - len(block)) < 0:
            yield "\nThere is no room for the rest. It is in report.html.\n"
            return
        yield block


def _causes(causes: Sequence[Cause]) -> Iterator[str]:
    for standing, most in MOST_CAUSES.items():
        if not (own := [each for each in causes if each.standing == standing]):
            continue
        yield f"\n### {HEADINGS[standing][0]}\n"
        for number, cause in enumerate(own[:most], 1):
            title = f"**{cause.title}** ({cause.code})" if cause.code else _code(cause.title, LONGEST_FIX)
            yield f"{number}. {title}, in {counted(len(cause.tasks), 'task')}: {_names(cause.tasks)}"
            yield from [f"   - Fix: {_prose(cause.fix)}"] if cause.fix else []
        if rest := own[most:]:
            codes = ", ".join(dict.fromkeys(each.code for each in rest if each.code))
            tasks = counted(len({id(task) for each in rest for task in each.tasks}), "task")
            yield f"\nAnd {counted(len(rest), 'more cause')}, in {tasks}" + (f": {codes}." if codes else ".")
    if leads := [f"{each.code} in {counted(len(each.tasks), 'task')}" for each in causes if each.standing == "lead"]:
        yield f"\nLeads, which are not proven and fail nothing: {', '.join(leads)}."


def _others(sections: Sequence[Section]) -> Iterator[str]:
    """Name the tasks that no cause covers. For the clean ones, say how much that means."""
    for verdict in dict.fromkeys(each.verdict for each in sections if each.verdict != "flawed"):
        own = [each for each in sections if each.verdict == verdict and each.tone != "unknown"]
        if own:
            yield f"\n{verdict.capitalize()}: {_names(own)}."
        if coverages := [each.coverage for each in own if each.coverage]:
            probes = Counter(probe for each in own for probe in each.probes)
            ran = ", ".join(name if n == len(own) else f"{name} (on {n})" for name, n in probes.items())
            cut_short = sum(each.incomplete for each in coverages)
            incomplete = f" For {cut_short}, a budget or a limit left something untried." if cut_short else ""
            yield f"That covers only the probes that ran: {_prose(ran, 400)}.{incomplete}"


def _names(sections: Sequence[Section]) -> str:
    names = ", ".join(_code(each.name, LONGEST_NAME) for each in sections[:MOST_NAMES])
    return names + (f" and {len(sections) - MOST_NAMES:,} more" if len(sections) > MOST_NAMES else "")


def _blocks(run: Path, origin: Origin, section: Section) -> Iterator[str]:
    known = ", as in the baseline" if section.in_baseline else ""
    yield f"\n### {_code(section.name)}: {section.verdict}{known}\n\n{_code(section.summary)}\n"
    # The worst first, as among a suite's causes.
    order = [each.code for each in causes_of([section])]
    proven = [finding for finding in section.findings if finding.level == "proven"]
    for finding in sorted(
        proven, key=lambda each: (each not in section.counting, [*order, each.code].index(each.code))
    ):
        yield _finding(run, origin, section, finding)
    if leads := [finding for finding in section.findings if finding.level == "lead"]:
        yield f"\nLeads, which are not proven: {', '.join(dict.fromkeys(lead.code for lead in leads))}.\n"
        for lead in [lead for lead in leads if lead.likelihood == "high"][:MOST_LEADS]:
            yield f"- {_code(lead.message)}\n"
    if section.tone == "bad" and not section.findings:
        failed = dict.fromkeys(
            f"failed: {check}" for row in section.rows for each in row.trials for check in each.failed
        )
        yield "\n" + _fenced("\n".join([*failed, *section.notes])) + "\n"
    yield _map(section)


def _finding(run: Path, origin: Origin, section: Section, finding: Finding) -> str:
    said = [
        finding.message,
        *([f"accepted: {finding.accepted}"] if finding.accepted else []),
        f"fix: {fix_of(finding)}",
    ]
    lines = [f"\n#### {title_of(finding)}\n", _fenced("\n".join(said))]
    # A mutant's message has its diff.
    listings = [] if finding.diff and finding.diff in finding.message else listings_of(run, section, finding)
    if listings and finding in section.counting:
        lines.append("<details><summary>The candidate</summary>\n")
        lines += [f"{_code(each.label)}\n{_fenced(each.text, 'diff' if each.is_diff else 'text')}" for each in listings]
        lines.append("\n</details>\n")
    lines += [_fenced(finding.snippet, "python")] if finding.snippet else []
    return "\n".join([*lines, _fenced(origin.shortened(finding.reproduce, section.environment), "sh"), ""])


def _map(section: Section) -> str:
    if not (found := section.output_map):
        return ""
    lines = ["\n#### What the grader checks\n", "| file or field | check | |", "|---|---|---|"]
    for row in rows_of(found, MOST_FIELDS):
        name = _code(row.name) if row.is_file else f"&emsp;{_code(row.name)}"
        lines.append(_table_row(name, f"**{row.check}**" if row.is_weak else row.check, _code(row.detail)))
    return "\n".join([*lines, f"\n{caption_of(found)}.\n"])


def _table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _first_line(text: str, most: int) -> str:
    line = printable(text).partition("\n")[0].strip()
    return line if len(line) <= most else f"{line[: most - 3]}..."


def _code(text: str, most: int = LONGEST_CELL) -> str:
    line = _first_line(text, most)
    padded = f" {line} " if "`" in line else line
    return f"{_ticks(line, 1)}{padded}{_ticks(line, 1)}" if line else ""


def _prose(text: str, most: int = LONGEST_FIX) -> str:
    """Return a line as running text, with each word that Markdown might interpret set as code."""
    return " ".join(word if PLAIN.fullmatch(word) else _code(word) for word in _first_line(text, most).split())


def _fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    if len(text) > LONGEST_BLOCK:  # The fix is at the end.
        text = f"{text[: LONGEST_BLOCK // 2]}\n...\n{text[-LONGEST_BLOCK // 2 :]}"
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
