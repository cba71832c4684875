"""Writes summary.md, for a pull request. A task's own text is always set as code, so it makes no link or mention."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.sections import MARK, Section, headline, worst_first
from gradeproof.reports.words import text_of, title_of
from gradeproof.util.text import printable

LONGEST = 60_000  # GitHub takes comments of up to 65,536 characters.
MOST_ROWS, LONGEST_CELL, LONGEST_BLOCK = 50, 600, 3000
MOST_LEADS, MOST_FIELDS = 3, 12


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    ordered = worst_first(sections)
    lines = [f"{MARK}\n## gradeproof: {headline(sections)}\n"]
    if sections:
        lines += ["| task | verdict | |", "|---|---|---|"]
    for section in ordered[:MOST_ROWS]:
        verdict = f"**{section.verdict}**" if section.tone != "good" else section.verdict
        known = ", as in the baseline" if section.in_baseline else ""
        lines.append(_table_row(_code(section.name), verdict + known, _code(section.summary)))
    if rest := ordered[MOST_ROWS:]:
        lines.append(f"\nAnd {headline(rest)}.")
    yield (top := "\n".join(lines) + "\n")
    room = LONGEST - len(top)
    findings = (block for section in ordered for block in _blocks(section))
    for what, blocks in (("findings", findings), ("maps", filter(None, map(_map, ordered)))):
        for block in blocks:
            if (room := room - len(block)) < 0:
                yield f"\nThere is no room for the other {what}. They are in report.html.\n"
                return
            yield block


def _map(section: Section) -> str:
    if not (found := section.output_map):
        return ""
    lines = [f"\n### {_code(section.name)}: what the grader checks\n", "| file or field | check | |", "|---|---|---|"]
    for row in rows_of(found, MOST_FIELDS):
        name = _code(row.name) if row.is_file else f"&emsp;{_code(row.name)}"
        lines.append(_table_row(name, f"**{row.check}**" if row.is_weak else row.check, _code(row.detail)))
    return "\n".join([*lines, f"\n{caption_of(found)}.\n"])


def _table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _blocks(section: Section) -> Iterator[str]:
    for finding in section.findings:
        if finding.level == "proven":
            yield f"\n### {_code(section.name)}: {title_of(finding)}\n\n{_fenced(text_of(finding))}\n"
    if leads := [finding for finding in section.findings if finding.level == "lead"]:
        yield f"\nLeads in {_code(section.name)}: {', '.join(dict.fromkeys(lead.code for lead in leads))}.\n"
        for lead in [lead for lead in leads if lead.likelihood == "high"][:MOST_LEADS]:
            yield f"- {_code(lead.message)}\n"
    if section.tone == "bad" and not section.findings:
        failed = dict.fromkeys(
            f"failed: {check}" for row in section.rows for each in row.trials for check in each.failed
        )
        yield f"\n### {_code(section.name)}\n\n" + _fenced("\n".join([*failed, *section.notes])) + "\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    line = printable(text).partition("\n")[0][:LONGEST_CELL].strip()
    padded = f" {line} " if "`" in line else line
    return f"{_ticks(line, 1)}{padded}{_ticks(line, 1)}" if line else ""


def _fenced(text: str) -> str:
    text = printable(text)
    if len(text) > LONGEST_BLOCK:  # The command is at the end.
        text = f"{text[: LONGEST_BLOCK // 2]}\n...\n{text[-LONGEST_BLOCK // 2 :]}"
    return f"{_ticks(text, 3)}text\n{text}\n{_ticks(text, 3)}"
