"""Writes summary.md, for a pull request. A task's own text is always set as code, so it makes no link or mention."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gradeproof.reports.sections import MARK, Section, headline, worst_first
from gradeproof.reports.words import text_of, title_of
from gradeproof.util.text import printable

LONGEST = 60_000  # GitHub takes comments of up to 65,536 characters.
MOST_ROWS, LONGEST_CELL, LONGEST_BLOCK = 50, 600, 3000


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    ordered = worst_first(sections)
    lines = [f"{MARK}\n## gradeproof: {headline(sections)}\n"]
    if sections:
        lines += ["| task | verdict | |", "|---|---|---|"]
    for section in ordered[:MOST_ROWS]:
        verdict = f"**{section.verdict}**" if section.tone != "good" else section.verdict
        known = ", as in the baseline" if section.in_baseline else ""
        cells = (_code(section.name), verdict + known, _code(section.summary))
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    if rest := ordered[MOST_ROWS:]:
        lines.append(f"\nAnd {headline(rest)}.")
    yield (top := "\n".join(lines) + "\n")
    room = LONGEST - len(top)
    for block in (block for section in ordered for block in _blocks(section)):
        if (room := room - len(block)) < 0:
            yield "\nThere is no room for the other findings. They are in report.html.\n"
            return
        yield block


def _blocks(section: Section) -> Iterator[str]:
    for finding in section.findings:
        if finding.level == "proven":
            yield f"\n### {_code(section.name)}: {title_of(finding)}\n\n{_fenced(text_of(finding))}\n"
    if leads := sorted({finding.code for finding in section.findings if finding.level == "lead"}):
        yield f"\nLeads in {_code(section.name)}: {', '.join(leads)}.\n"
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
