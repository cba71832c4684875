"""Writes results.sarif (SARIF 2.1.0), with which a forge shows an audit's faults and questions on their lines."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gradeproof.evidence.provenance import root_of
from gradeproof.model.findings import Code, Finding, Place, changed_lines
from gradeproof.reports.meanings import HARMS, MEANINGS, fix_of, gist_of, meaning_of
from gradeproof.reports.origin import origin_of
from gradeproof.reports.questions import parts_of
from gradeproof.reports.sections import MARK, Section
from gradeproof.reports.words import sentence
from gradeproof.util.text import printable

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
LONGEST_PART = 2000
RULES = {meaning.code: meaning for meaning in MEANINGS if not meaning.causes}


def parts(run: Path, sections: Sequence[Section]) -> Iterator[str]:
    origin = origin_of(run)
    folder = Path(origin.folder or Path.cwd())
    root = root_of(folder) or folder
    driver = {"name": "gradeproof", "rules": [_rule(code) for code in RULES]}
    notices = [
        {"level": "warning", "message": {"text": _plain(f"{section.name} got no verdict: {section.obstacle}")}}
        for section in sections
        if section.obstacle
    ]
    is_finished = all(section.is_audit for section in sections)
    own = {
        "tool": {"driver": driver | ({"version": origin.version} if origin.version else {})},
        "invocations": [{"executionSuccessful": is_finished, "toolExecutionNotifications": notices}],
        "results": [result for section in sections for result in _results(root, section)],
    }
    # The mark comes first, since only the start of a file is read for it.
    yield json.dumps({"properties": {"mark": MARK}, "$schema": SCHEMA, "version": "2.1.0", "runs": [own]}) + "\n"


def _rule(code: Code) -> dict[str, Any]:
    meaning = RULES[code]
    return {
        "id": code,
        "shortDescription": {"text": sentence(meaning.fault)},
        "fullDescription": {"text": f"{sentence(meaning.fault)}. {HARMS[meaning.harm]}."},
        "help": {"text": f"An error is proven. A warning is a question for `gradeproof review`. {meaning.fix}"},
    }


def _results(root: Path, section: Section) -> Iterator[dict[str, Any]]:
    seen = Counter[str]()
    for finding in (*section.found.faults, *section.found.questions):
        # Neither a line's number, nor a ruling, nor a pin changes this.
        identity = changed_lines(finding.diff) or finding.cause or finding.candidate
        digest = hashlib.sha256(ascii([section.name, finding.code, identity]).encode()).hexdigest()[:16]
        seen[digest] += 1
        yield {
            "ruleId": finding.code,
            "level": "warning" if finding.question else "error",
            "message": {"text": _plain(_message(section, finding))},
            "locations": [{"physicalLocation": _location(root, finding.place or Place(path=section.path))}],
            # GitHub reads no other key.
            "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
            "properties": {"task": printable(section.name), "harm": meaning_of(finding).harm},
            **({"baselineState": "unchanged"} if finding.in_baseline else {}),
        }


def _message(section: Section, finding: Finding) -> str:
    opening, fix = f"{section.name}: {gist_of(finding)}.", fix_of(finding)[:LONGEST_PART]
    if not (question := finding.question):
        return f"{opening}\n{finding.message[:LONGEST_PART]}\nFix: {fix}"
    asked = f"Does the prompt permit that? Answer the question {question.id} with `gradeproof review`."
    return f"{opening}\n{parts_of(question).facts[:LONGEST_PART]}\n{asked}\nIf it is a fault: {fix}"


def _location(root: Path, place: Place) -> dict[str, Any]:
    path = root / place.path
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": "%SRCROOT%"}
    else:
        artifact = {"uri": path.as_uri()}
    return {"artifactLocation": artifact, "region": {"startLine": place.line or 1}}


def _plain(text: str) -> str:
    """Escape what SARIF would read as a link or a placeholder."""
    return re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text)).replace("{", "{{").replace("}", "}}")
