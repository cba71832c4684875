"""Writes summary.md, for a pull request. A task's own text is always set as code, so it makes no link or mention."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradeproof.model.findings import Finding
from gradeproof.reports.causes import HEADINGS, Cause, Standing, causes_of, gaps_of
from gradeproof.reports.claims import evidence_words
from gradeproof.reports.meanings import fix_of, gist_of
from gradeproof.reports.next_steps import Step, next_steps
from gradeproof.reports.origin import Origin, origin_of
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, by_own_part, headline, worst_first
from gradeproof.reports.sources import listings_of
from gradeproof.reports.words import ruling_words, sentence, title_of
from gradeproof.util.text import counted, printable

LONGEST = 60_000  # GitHub takes comments of up to 65,536 characters.
IN_FULL = 3  # A run of more tasks is told by its causes alone, so that it fits on two screens.
MOST_CAUSES: dict[Standing, int] = {"fault": 8, "question": 4, "unchecked": 3, "baseline": 2, "harness": 2}
MOST_NAMES, LONGEST_NAME, LONGEST_FIX = 5, 40, 200
LONGEST_CELL, LONGEST_BLOCK = 600, 3000
MOST_LEADS, MOST_FIELDS = 3, 12
PIECE = re.compile(r"(?:`(?P<code>[^`]+)`|(?P<word>\S+?))(?P<stop>[.,:;]?)(?=\s|$)")
PLAIN = re.compile(r"(?:[A-Za-z0-9 ,;()'=\"/-]|[.:](?= |$))*")  # Such text can make no link, mention or markup.


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    origin, ordered = origin_of(run), worst_first(sections)
    causes, is_one_audit = causes_of(ordered), len(sections) == 1 and sections[0].is_audit
    title = _verdict(sections[0]) if is_one_audit else f"{headline(sections)}\n"
    yield f"{MARK}\n## gradeproof: {title}"
    if steps := next_steps(ordered, causes, origin.word(str(run))):
        yield "\n".join(["\n### What to do next\n", *(_step(n, step) for n, step in enumerate(steps, 1)), ""])
    if len(sections) > IN_FULL:
        yield "\n".join([*_causes(causes), *_others(ordered), "\nreport.html has every finding.\n"])
    room, shown = LONGEST, set[tuple[str, str | None]]()
    for section in ordered if len(sections) <= IN_FULL else ():
        yield "" if is_one_audit else f"\n### {_verdict(section)}"
        for block in _blocks(run, origin, section, shown):
            if (room := room - len(block)) < 0:
                yield "\nThere is no room for the rest. It is in report.html.\n"
                return
            yield block
    made = [_code(origin.command_line, 200), origin.date, origin.version and f"gradeproof {origin.version}"]
    yield f"\n{', '.join(filter(None, made))}\n"


def _verdict(section: Section) -> str:
    known = ", as in the baseline" if section.in_baseline else ""
    reason = _code(section.summary) if section.obstacle else _prose(sentence(section.summary), LONGEST_CELL)
    return f"{_code(section.name)}: {section.verdict}{known}\n\n{reason}\n"


def _step(number: int, step: Step) -> str:
    words = f"{number}. **{_prose(step.action)}** {_prose(step.detail, LONGEST_CELL)}".rstrip()
    return words if "\n" in step.command else f"{words} {_code(step.command)}".rstrip()


def _causes(causes: Sequence[Cause]) -> Iterator[str]:
    for standing, most in MOST_CAUSES.items():
        if not (own := [each for each in causes if each.standing == standing]):
            continue
        yield f"\n### {HEADINGS[standing][0]}\n"
        for number, cause in enumerate(own[:most], 1):
            title = f"**{cause.title}** ({cause.example.code})" if cause.example else _code(cause.title, LONGEST_FIX)
            yield f"{number}. {title}, {cause.reach}: {_names(cause.tasks)}"
            yield from [f"   - Fix: {_prose(cause.fix)}"] if cause.fix and standing != "question" else []
        if rest := own[most:]:
            codes = ", ".join(dict.fromkeys(each.example.code for each in rest if each.example))
            tasks = _names([*{id(task): task for each in rest for task in each.tasks}.values()])
            yield f"\nAnd {counted(len(rest), 'more cause')}{codes and f' ({codes})'}, in {tasks}."
    if led := {id(task) for cause in causes if cause.standing == "lead" for task in cause.tasks}:
        yield f"\nLeads, which are not proven and fail nothing: in {counted(len(led), 'task')}."


def _others(sections: Sequence[Section]) -> Iterator[str]:
    """Name the tasks that no cause covers, and say what was not checked."""
    yield from (f"\nFlawed, {words}: {_names(some)}." for words, some in by_own_part(sections).items())
    for verdict in dict.fromkeys(each.verdict for each in sections if each.verdict != "flawed"):
        if own := [each for each in sections if each.verdict == verdict and each.tone != "unknown"]:
            yield f"\n{verdict.capitalize()}: {_names(own)}."
    common, own_gaps = gaps_of(sections)
    yield from ["\n### Not checked by this audit\n"] if common or own_gaps else []
    yield from (f"- In {where}: {_prose(gap)}" for where, gap in common)
    yield from [f"- More, in {_names([section for section, _ in own_gaps])}."] if own_gaps else []


def _names(sections: Sequence[Section]) -> str:
    shown = sections if len(sections) == MOST_NAMES + 1 else sections[:MOST_NAMES]
    names = ", ".join(_code(each.name, LONGEST_NAME) for each in shown)
    return names + (f" and {len(sections) - len(shown):,} more" if len(sections) > len(shown) else "")


def _blocks(run: Path, origin: Origin, section: Section, shown: set[tuple[str, str | None]]) -> Iterator[str]:
    """Yield a task in full, but for the shared faults that are in `shown`. Add the others to it."""
    found = section.found
    if section.obstacle and "\n" in section.obstacle:
        yield f"\n{_fenced(section.obstacle)}\n"
    if section.requirement_map and (requirements := section.requirement_map.requirements):
        rows = (_table_row(r.status, _code(" ".join(r.quote.split())), _code(evidence_words(r))) for r in requirements)
        yield "\n".join(["\n| | the prompt requires | evidence |", "|---|---|---|", *rows, ""])
    proven = [f for f in found.faults if not (f.shared_by and (f.code, f.fix) in shown)]
    shown |= {(finding.code, finding.fix) for finding in proven if finding.shared_by}
    yield from (_finding(run, origin, section, finding) for finding in proven)
    for finding in found.questions:
        assert finding.question is not None
        yield f"\n#### Question {_code(finding.question.id)}: {gist_of(finding)}\n\n{_fenced(finding.question.text)}\n"
    yield _map(section)
    if section.gaps:
        yield "\n".join(
            ["\n#### Not checked by this audit\n", *(f"- {_prose(gap, LONGEST_CELL)}" for gap in section.gaps), ""]
        )
    for finding in (*found.harness, *(finding for finding in found.settled if finding.level == "proven")):
        yield f"\nNot counted: {title_of(finding)}. {_code(finding.message)} {_prose(finding.accepted or '')}\n"
    if leads := found.leads:
        yield f"\nLeads, which are not proven: {', '.join(dict.fromkeys(lead.code for lead in leads))}.\n"
        for lead in [lead for lead in leads if lead.likelihood == "high"][:MOST_LEADS]:
            yield f"- {_code(lead.message)}\n"
    if section.tone == "bad" and not section.findings:
        failed = dict.fromkeys(
            f"failed: {check}" for row in section.rows for each in row.trials for check in each.failed
        )
        yield "\n" + _fenced("\n".join([*failed, *section.notes])) + "\n"


def _finding(run: Path, origin: Origin, section: Section, finding: Finding) -> str:
    said = [
        finding.message,
        *([f"ruling: {ruling_words(finding)}"] if finding.ruling else []),
        f"fix: {fix_of(finding)}",
        *([f"see: {origin.place(finding.place)}"] if finding.place else []),
    ]
    lines = [f"\n#### {sentence(gist_of(finding))}: {title_of(finding)}\n", _fenced("\n".join(said))]
    # A mutant's message has its diff.
    listings = [] if finding.diff and finding.diff in finding.message else listings_of(run, section, finding)
    if listings:
        lines.append("<details><summary>The candidate</summary>\n")
        lines += [f"{_code(each.label)}\n{_fenced(each.text, 'diff' if each.is_diff else 'text')}" for each in listings]
        lines.append("\n</details>\n")
    lines += [_fenced(finding.snippet, "python")] if finding.snippet else []
    return "\n".join([*lines, _fenced(origin.shortened(finding.reproduce, section.environment), "sh"), ""])


def _map(section: Section) -> str:
    if not (found := section.output_map):
        return ""
    lines = ["\n#### What the grader checks\n", "| file or field | check | |", "|---|---|---|"]
    for row in rows_of(found, MOST_FIELDS, section.found):
        name = _code(row.name) if row.is_file else f"&emsp;{_code(row.name)}"
        lines.append(_table_row(name, f"**{row.check}**" if row.tone else row.check, _code(row.detail)))
    return "\n".join([*lines, f"\n{sentence(caption_of(found))}.\n"])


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
