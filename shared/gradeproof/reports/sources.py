"""Shows what a finding's candidate is: its files, or how they differ from the reference's."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gradeproof.model.claims import CHECK_FILE, INPUT_FILE
from gradeproof.model.findings import Finding
from gradeproof.model.results import TrialResult
from gradeproof.reports.sections import Section
from gradeproof.util.files import head_of, real_path, walk
from gradeproof.util.text import counted, printable

MOST_FILES, MOST_LINES, LONGEST_LINE = 4, 40, 200
COPIES = re.compile(r"(?m)^cat /solution/(gradeproof-data/\d+) > (.+) \|\| [\w ]+$")
PLUMBING = re.compile(r'#!|mkdir -p |chmod \+x |cat /solution/gradeproof-data/|\[ -n "\$GRADEPROOF_SOLVED')


class Listing(NamedTuple):
    label: str
    text: str
    is_diff: bool = False


def candidate_folder(run: Path, trials: Sequence[TrialResult]) -> Path | None:
    """Return the folder in which a run keeps the candidate of these trials. A run from elsewhere is not trusted."""
    folder = real_path((run / trials[0].folder).with_name("candidate")) if trials else None
    return folder if folder and folder.is_relative_to(real_path(run)) and folder.is_dir() else None


def listings_of(run: Path, section: Section, finding: Finding) -> list[Listing]:
    """Return what there is to read of a finding's candidate. Files that it has from the reference are left out."""
    if finding.diff:
        return [Listing("Its change to the reference", printable(finding.diff), is_diff=True)]
    return [] if finding.snippet else candidate_listings(run, section, finding.candidate)


def candidate_listings(run: Path, section: Section, name: str) -> list[Listing]:
    """Return the files of the candidate with this name and, if it came with a claim, its check."""
    rows = sorted((row for row in section.rows if row.name == name), key=lambda row: row.status == "as expected")
    if not rows or rows[0].kind == "reference":
        return []
    own = _files(candidate_folder(run, rows[0].trials))
    reference = next((_files(candidate_folder(run, row.trials)) for row in section.rows if row.kind == "reference"), {})
    changed = [path for path, data in own.items() if not data or data not in reference.values()]
    # A derived container candidate is a script that copies numbered files into place.
    script = own.get("solve.sh", b"").decode(errors="replace")
    targets = dict(COPIES.findall(script))
    if targets and all(map(PLUMBING.match, script.splitlines())):
        changed = [path for path in changed if path != "solve.sh"]
    listings = [_listing(path, own[path], reference.get(path), targets.get(path)) for path in changed[:MOST_FILES]]
    if rest := changed[MOST_FILES:]:
        listings.append(Listing(f"And {counted(len(rest), 'more file')}", printable("\n".join(rest[:MOST_LINES]))))
    folder = candidate_folder(run, rows[0].trials)
    for check in (folder.with_name(name) for name in (CHECK_FILE, INPUT_FILE) if folder):
        if check.is_file() and not check.is_symlink():
            listings.append(_listing(check.name, head_of(check), None, None)._replace(label="What shows it wrong"))
    return listings


def _files(folder: Path | None) -> dict[str, bytes]:
    if folder is None:
        return {}
    paths = sorted(walk(folder), key=lambda path: (path.count("/"), path))
    return {p: head_of(folder / p) for p in paths if (folder / p).is_file() and not (folder / p).is_symlink()}


def _listing(path: str, data: bytes, original: bytes | None, target: str | None) -> Listing:
    name = printable(path)
    label = f"What it writes to {printable(target)}" if target else f"Its file {name}"
    if b"\0" in data or not data:
        return Listing(label, f"(a binary file: it is {name} in the candidate's folder)" if data else "(empty)")
    lines = data.decode(errors="replace").splitlines()
    diff = list(difflib.unified_diff((original or b"").decode(errors="replace").splitlines(), lines, n=2, lineterm=""))
    is_diff = len(diff) - 2 < len(lines)
    shown = diff[2:] if is_diff else lines
    more = [f"... and {counted(len(shown) - MOST_LINES, 'more line')}"] if len(shown) > MOST_LINES else []
    text = printable("\n".join([*(line[:LONGEST_LINE] for line in shown[:MOST_LINES]), *more]))
    return Listing(f"Its change to the reference's {name}" if is_diff else label, text, is_diff)
