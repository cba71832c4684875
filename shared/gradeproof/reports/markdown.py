"""Writes summary.md, for a pull request. A task's own text is always set as code, so it makes no link or mention."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradeproof.model.findings import Finding
from gradeproof.reports.causes import HEADINGS, Cause, Standing, advice_for, causes_of, fix_of
from gradeproof.reports.claims import evidence_words
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, by_own_part, headline, stand_ins, worst_first
from gradeproof.reports.sources import listings_of
from gradeproof.reports.words import ruling_words, title_of
from gradeproof.util.text import counted, printable

LONGEST = 60_000  # GitHub takes comments of up to 65,536 characters.
IN_FULL = 3  # A run of more tasks is told by its causes alone, so that it fits on two screens.
MOST_CAUSES: dict[Standing, int] = {"fault": 8, "shared": 3, "question": 4, "unchecked": 3, "baseline": 2, "harness": 2}
MOST_NAMES, LONGEST_NAME, LONGEST_FIX = 5, 40, 200
LONGEST_CELL, LONGEST_BLOCK = 600, 3000
MOST_LEADS, MOST_FIELDS = 3, 12
PIECE = re.compile(r"(?:`(?P<code>[^`]+)`|(?P<word>\S+?))(?P<stop>[.,:;]?)(?=\s|$)")
PLAIN = re.compile(r"(?:[A-Za-z0-9 ,;()'=\"/-]|[.:](?= |$))*")  # Such text can make no link, mention or markup.


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    origin, ordered = origin_of(run), worst_first(sections)
    made = [_code(origin.command_line, 200), origin.date, origin.version and f"gradeproof {origin.version}"]
    yield f"{MARK}\n## gradeproof: {headline(sections)}\n\n{', '.join(filter(None, made))}\n"
    yield from [f"\n{warning}\n"] if (warning := stand_ins(sections)) else []
    if len(sections) > IN_FULL:
        yield "\n".join(
            [
                *_causes(causes_of(ordered), origin.word(str(run))),
                *_others(ordered),
                "\nreport.html has every finding.\n",
            ]
        )
        return
    room, shown = LONGEST, set[tuple[str, str | None]]()
    for block in (block for section in ordered for block in _blocks(run, origin, section, shown)):
        if (room := room - len(block)) < 0:
            yield "\nThere is no room for the rest. It is in report.html.\n"
            return
        yield block


def _causes(causes: Sequence[Cause], run: str) -> Iterator[str]:
    for standing, most in MOST_CAUSES.items():
        if not (own := [each for each in causes if each.standing == standing]):
            continue
        yield f"\n### {HEADINGS[standing][0]}\n"
        if advice := advice_for(standing, causes, run):
            yield f"{_prose(advice, LONGEST_CELL)}\n"
        for number, cause in enumerate(own[:most], 1):
            title = f"**{cause.title}** ({cause.code})" if cause.code else _code(cause.title, LONGEST_FIX)
            yield f"{number}. {title}, in {counted(len(cause.tasks), 'task')}: {_names(cause.tasks)}"
            yield from [f"   - Fix: {_prose(cause.fix)}"] if cause.fix else []
        if rest := own[most:]:
            codes = ", ".join(dict.fromkeys(each.code for each in rest if each.code))
            tasks = _names([*{id(task): task for each in rest for task in each.tasks}.values()])
            yield f"\nAnd {counted(len(rest), 'more cause')}{codes and f' ({codes})'}, in {tasks}."
    if leads := [f"{each.code} in {counted(len(each.tasks), 'task')}" for each in causes if each.standing == "lead"]:
        yield f"\nLeads, which are not proven and fail nothing: {', '.join(leads)}."


def _others(sections: Sequence[Section]) -> Iterator[str]:
    """Name the tasks that no cause covers. For the clean ones, say how much that means."""
    yield from (f"\nFlawed, {words}: {_names(some)}." for words, some in by_own_part(sections).items())
    for verdict in dict.fromkeys(each.verdict for each in sections if each.verdict != "flawed"):
        own = [each for each in sections if each.verdict == verdict and each.tone != "unknown"]
        if own:
            yield f"\n{verdict.capitalize()}: {_names(own)}."
        if coverages := [each.coverage for each in own if each.coverage]:
            common = ", ".join(probe for probe in own[0].probes if all(probe in each.probes for each in own))
            cut_short = sum(each.incomplete for each in coverages)
            incomplete = f" A limit cut the search short in {counted(cut_short, 'task')}." if cut_short else ""
            ran = f" These ran on each: {_code(common, 400)}." if common else ""
            yield f"That means only that no probe proved a fault in the task's own grader.{ran}{incomplete}"


def _names(sections: Sequence[Section]) -> str:
    shown = sections if len(sections) == MOST_NAMES + 1 else sections[:MOST_NAMES]
    names = ", ".join(_code(each.name, LONGEST_NAME) for each in shown)
    return names + (f" and {len(sections) - len(shown):,} more" if len(sections) > len(shown) else "")


def _blocks(run: Path, origin: Origin, section: Section, shown: set[tuple[str, str | None]]) -> Iterator[str]:
    """Yield a task in full, but for the shared faults that are in `shown`. Add the others to it."""
    known = ", as in the baseline" if section.in_baseline else ""
    yield f"\n### {_code(section.name)}: {section.verdict}{known}\n\n{_code(section.summary)}\n"
    if section.requirement_map and (requirements := section.requirement_map.requirements):
        rows = (_table_row(r.status, _code(" ".join(r.quote.split())), _code(evidence_words(r))) for r in requirements)
        yield "\n".join(["\n| | the prompt requires | evidence |", "|---|---|---|", *rows, ""])
    # The worst first, as among a suite's causes.
    order = [each.code for each in causes_of([section])]
    proven = [f for f in section.findings if f.level == "proven" and not (f.shared_by and (f.code, f.fix) in shown)]
    shown |= {(finding.code, finding.fix) for finding in proven if finding.shared_by}
    for finding in sorted(
        proven, key=lambda each: (each not in section.counting, [*order, each.code].index(each.code))
    ):
        yield _finding(run, origin, section, finding)
    for question in (finding.question for finding in section.findings if finding.question and not finding.accepted):
        yield f"\n#### Question {_code(question.id)}\n\n{_fenced(question.text)}\n"
    if leads := [finding for finding in section.findings if finding.is_open_lead]:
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
        *([f"ruling: {ruling_words(finding)}"] if finding.ruling else []),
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
    """Return a line as running text, with its code, and each word that Markdown might interpret, set as code."""

    def shown(piece: re.Match[str]) -> str:
        word = piece["code"] or piece["word"]
        return (word if piece["word"] and PLAIN.fullmatch(word) else _code(word)) + piece["stop"]

    return " ".join(map(shown, PIECE.finditer(_first_line(text, most))))


def _fenced(text: str, language: str = "text") -> str:
    text = printable(text)
    if len(text) > LONGEST_BLOCK:  # The fix is at the end.
        text = f"{text[: LONGEST_BLOCK // 2]}\n...\n{text[-LONGEST_BLOCK // 2 :]}"
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"
