"""Collects what the page's script draws of one task, as JSON."""

from pathlib import Path
from typing import Any

from gradeproof.model.findings import Finding
from gradeproof.reports.claims import marked_prompt
from gradeproof.reports.meanings import fix_of, gist_of, meaning_of
from gradeproof.reports.origin import Origin
from gradeproof.reports.output_map import caption_of, rows_of
from gradeproof.reports.questions import parts_of
from gradeproof.reports.sections import Section
from gradeproof.reports.sources import candidate_listings, listings_of
from gradeproof.reports.words import ruling_words, sentence, title_of
from gradeproof.util.text import printable


def severity_of(fault: Finding) -> str:
    """Return the class that colours a proven fault."""
    return "lesser" if fault.in_baseline else "worst" if meaning_of(fault).harm == "shortcut" else "bad"


def data_of(run: Path, origin: Origin, section: Section) -> dict[str, Any]:
    found, coverage = section.found, section.coverage
    lists = {
        "figures": section.figures,
        "gaps": section.gaps,
        "departures": section.departures,
        "inapplicable": section.inapplicable,
        "tried": [*(coverage.checked if coverage else ()), *([f"it ran in {section.where}"] if section.where else [])],
    }
    groups = {"faults": found.faults, "harness": found.harness, "leads": found.leads, "settled": found.settled}
    is_told = section.obstacle in (None, section.summary)
    return {
        "verdict": section.verdict,
        "isAudit": section.is_audit,
        "obstacle": "" if is_told else printable(str(section.obstacle)),
        "notes": [printable(note) for note in section.notes],
        **{name: [printable(sentence(line)) for line in lines] for name, lines in lists.items()},
        **{name: [_finding(run, origin, section, finding) for finding in some] for name, some in groups.items()},
        "questions": [_question(run, origin, section, finding) for finding in found.questions],
        "outputs": _map(section),
        "requirements": _requirements(run, section),
    }


def _requirements(run: Path, section: Section) -> dict[str, Any] | None:
    if not ((found := section.requirement_map) and found.requirements):
        return None
    items = []
    for requirement in found.requirements:
        evidence = [
            (printable(f"{shown.candidate} {shown.shows}"), candidate_listings(run, section, shown.candidate))
            for shown in requirement.evidence
        ]
        items.append({"quote": printable(requirement.quote), "status": requirement.status, "evidence": evidence})
    return {"pieces": [(printable(text), n) for text, n in marked_prompt(found)], "items": items}


def _map(section: Section) -> dict[str, Any] | None:
    if not ((outputs := section.output_map) and outputs.files):
        return None
    rows = [
        [printable(row.name), row.check, printable(row.detail), row.is_file, row.tone]
        for row in rows_of(outputs, found=section.found)
    ]
    return {"caption": sentence(caption_of(outputs)), "rows": rows}


def _finding(run: Path, origin: Origin, section: Section, finding: Finding) -> dict[str, Any]:
    message, witness = finding.message, finding.witness
    shown = witness and f"input    {witness.input}\nexpected {witness.expected}\ngot      {witness.got}"
    for part in filter(None, (finding.diff, shown)):
        message = message.replace(f"\n{part}", "")  # The message repeats them, for the terminal.
    listings = [tuple(listing) for listing in listings_of(run, section, finding)]
    facts = [*(listings if finding.diff else ()), ("The input on which it is wrong", shown, False)]
    facts += [("Ruling", ruling_words(finding), False), ("Accepted", finding.accepted, False)]
    evidence = [
        *(() if finding.diff else listings),
        ("To see it without gradeproof", finding.snippet, False),
        ("To see it again", origin.shortened(finding.reproduce, section.environment), False),
    ]
    return {
        "title": sentence(gist_of(finding)),
        "code": title_of(finding),
        "severity": severity_of(finding),
        "shared": bool(finding.shared_by),
        "message": printable(message.replace("\nLikewise: ", "\nOther candidates that show it: ")),
        "fix": printable(fix_of(finding)),
        "place": printable(origin.place(finding.place)),
        **{
            name: [(label, printable(str(text)), is_diff) for label, text, is_diff in parts if text]
            for name, parts in (("facts", facts), ("evidence", evidence))
        },
    }


def _question(run: Path, origin: Origin, section: Section, finding: Finding) -> dict[str, Any]:
    assert finding.question is not None
    parts, about = parts_of(finding.question), _finding(run, origin, section, finding)
    data = [("The task's files", parts.data, False)] if parts.data else []
    return about | {
        "id": finding.question.id,
        "message": parts.facts,
        "prompt": parts.prompt,
        "proving": finding.proving_answer,
        "facts": [("Ruling", printable(ruling), False)] if (ruling := ruling_words(finding)) else [],
        "evidence": [*data, *about["evidence"]],
    }
