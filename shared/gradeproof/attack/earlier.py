"""Tells a model what is known of a task already: the pinned solutions, and how each requirement stands."""

from collections.abc import Iterator

from gradeproof.attack.tools import Toolbox, cut
from gradeproof.documents.differences import line_difference
from gradeproof.formats.contents import pins_folder
from gradeproof.formats.pins import read_pins
from gradeproof.model.claims import CHECK_FILE
from gradeproof.model.pins import Pin
from gradeproof.model.results import TaskResult
from gradeproof.reports.claims import evidence_words

MOST_PINS, MOST_FILES, LONGEST_SHOWN = 15, 3, 1500


def earlier_claims(tools: Toolbox, audit: TaskResult) -> list[str]:
    """Return what an attacker should know of earlier attacks, in paragraphs."""
    tried = [r for r in audit.requirement_map.requirements if r.evidence] if audit.requirement_map else []
    if not tried:
        return []
    opening = (
        "Earlier claims were made, and this is how they fare now. Repeat none. Start with the requirements that are "
        "not listed here. Where one is enforced, try only a way around the test that enforces it."
    )
    lines = (f'{r.status}: "{r.quote}": {evidence_words(r)}' for r in tried)
    pins = [pin for pin in read_pins(tools.ref, tools.task) if pin.claim.requirement]
    return ["\n".join([opening, *lines]), *(pin_words(tools, pin) for pin in pins[:MOST_PINS])]


def pin_words(tools: Toolbox, pin: Pin, *, with_check: bool = False) -> str:
    """Return a pinned solution's files, each as its change to the reference's where that is shorter."""
    kind = "right" if pin.claim.kind == "alternative" else "wrong"
    parts = [f"=== {pin.candidate.name}, which is {kind}", *_files(tools, pin)]
    if with_check and (check := pins_folder(tools.ref) / pin.candidate.name / CHECK_FILE).is_file():
        parts.append(f"--- its check\n{check.read_text('utf-8', errors='replace')}")
    return "\n".join(cut(part.rstrip(), LONGEST_SHOWN) for part in parts)


def _files(tools: Toolbox, pin: Pin) -> Iterator[str]:
    reference = tools.task.facts.reference
    originals = {file.path: file.data for file in reference.files} if reference else {}
    own = [file for file in pin.candidate.files if file.data and file.data not in originals.values()]
    for file in sorted(own, key=lambda file: file.path != tools.entry)[:MOST_FILES]:
        whole = "(binary)" if b"\0" in file.data else file.data.decode(errors="replace")
        changes = line_difference(originals[file.path], file.data, context=1) if file.path in originals else whole
        is_shorter = len(changes) < len(whole)
        yield f"--- its change to the reference's {file.path}\n{changes}" if is_shorter else f"--- {file.path}\n{whole}"
