"""Writes the report files of a run folder: an HTML page, JUnit XML, a Markdown summary and, of an audit, SARIF."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gradeproof.model.results import ProbeReport
from gradeproof.reports import html, junit, markdown, sarif
from gradeproof.reports.sections import MARK, Report, sections_of
from gradeproof.util.files import whole

PAGE, SARIF = "report.html", "results.sarif"
WRITERS = {PAGE: html.parts, "junit.xml": junit.parts, "summary.md": markdown.parts, SARIF: sarif.parts}


def write_pages(run: Path, report: Report) -> None:
    sections = sections_of(report)
    for name, parts in WRITERS.items():
        if name == SARIF and not isinstance(report, ProbeReport):
            continue
        # The folder may be one in which the user has a file of that name.
        path = run / f"gradeproof-{name}" if (run / name).exists() else run / name
        with whole(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(parts(run, sections))


def pages_in(run: Path) -> Iterator[str]:
    """Yield the names of the report files in a run folder that gradeproof wrote."""
    for name in (prefix + name for name in WRITERS for prefix in ("", "gradeproof-")):
        with suppress(OSError), (run / name).open("rb") as file:
            if MARK.encode() in file.read(100):
                yield name
