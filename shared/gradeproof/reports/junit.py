"""Writes junit.xml, with a suite for each task. A suite fails exactly if its task makes the exit status nonzero."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

from gradeproof.reports.sections import MARK, Section
from gradeproof.reports.words import text_of, title_of
from gradeproof.util.text import printable


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{MARK}\n<testsuites name="gradeproof">\n'
    for section in sections:
        yield ElementTree.tostring(_suite(section), encoding="unicode") + "\n"
    yield "</testsuites>\n"


def _cases(section: Section) -> Iterator[tuple[str, str | None, str]]:
    """Yield a task's test cases: the name, the outcome's element (None if it passed), and that element's text."""
    counting = section.found.faults
    outcome = None if counting else {"good": None, "bad": "failure", "unknown": "error"}[section.tone]
    if not counting:
        failed = (f"failed: {check}" for row in section.rows for trial in row.trials for check in trial.failed)
        text = [section.obstacle or section.summary, *(f"not checked: {gap}" for gap in section.gaps), *section.notes]
        text += dict.fromkeys(failed) if outcome == "failure" else ()
        yield "verdict", "skipped" if section.in_baseline else outcome, "\n".join(text)
    for finding in section.findings:
        fails = finding in counting and not finding.in_baseline
        name = f"{title_of(finding)}: {finding.candidate}".removesuffix(": ")
        yield name, "failure" if fails else "skipped", text_of(finding)
    yield from ((row.label, None, "") for row in section.rows if row.status == "as expected")


def _suite(section: Section) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name=printable(section.name))
    counts = {"failure": 0, "error": 0, "skipped": 0}
    for name, outcome, text in _cases(section):
        case = ElementTree.SubElement(suite, "testcase", classname=printable(section.name), name=printable(name))
        if outcome:
            counts[outcome] += 1
            ElementTree.SubElement(case, outcome, message=printable(text).partition("\n")[0]).text = printable(text)
    totals = {
        "tests": len(suite),
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }
    suite.attrib |= {name: str(count) for name, count in totals.items()}
    return suite
