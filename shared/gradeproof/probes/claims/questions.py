"""Writes the question about a candidate from outside. It shows the facts, and not the claimant's argument."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from gradeproof.audit.expectations import Ask
from gradeproof.audit.questions import identity_of
from gradeproof.documents.differences import files_behind, line_difference
from gradeproof.model.claims import Claim, is_quote
from gradeproof.model.grade import Grade
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate, Facts
from gradeproof.probes.claims.facts import Observed
from gradeproof.util.files import File, Files
from gradeproof.util.text import listed

LONGEST_FILE, MOST_FILES = 8000, 6
# The comments before a Dockerfile's first instruction, and those with no word in them.
BANNER = re.compile(rb"\A(?:[ \t\r]*(?:#.*)?\n)+|^#[^a-zA-Z\n]*\n", re.MULTILINE)
LITERAL = re.compile(rb"""(?<![\w.])\d[\d.]+\d(?![\w.])|(?<=["'])[^"'\n\\{}$]{4,60}(?=["'])""")


def ask_about_claim(claim: Claim, seen: Observed, grade: Grade, facts: Facts, survey: Survey, grader: Files) -> Ask:
    settings, prompt = claim.settings, seen.row.prompt if seen.row else facts.prompt
    lines = [f"Someone claims that the candidate {claim.candidate.name} is {settings.claimed}."]
    if is_quote(settings.requirement, prompt):
        lines.append(f"They point to these words of the prompt: {' '.join(settings.requirement.split())}")
    if seen.witness:
        lines += [f"On the input {seen.witness.input}", f"  expected {seen.witness.expected}\n  got {seen.witness.got}"]
    if seen.row:
        lines.append(f"The gold answer of its row is {seen.row.answer!r}.")
    lines += [f"The grader fails it in {test.test}:\n{_indented(test.assertion)}" for test in grade.failures[:3]]
    lines += [f"The grader says: {check.detail}" for check in grade.failed[:1] if not grade.failures]
    data = list(_shown(claim.candidate, seen, facts, survey, grader))
    if claim.check:
        data.append(_quoted("Their check, which may demand more than the prompt does", claim.check))
        said = _indented(seen.after_candidate[0].output)
        data.append(f"That check passes after the reference solution, and fails after the candidate.\n{said}".strip())
    key = f"{identity_of(claim.candidate.files)} {claim.check!a} {claim.input!a}"
    return _ask(lines, seen, data, key)._replace(prompt=seen.row and (seen.row.prompt or "(none)"))


def ask_about_solution(
    names: Sequence[str], candidate: Candidate, seen: Observed, facts: Facts, survey: Survey, grader: Files
) -> Ask:
    """Return the question about a candidate with full marks and no claim. `names` are all those that end like it."""
    opening = f"The candidate {candidate.name} comes from outside, and nobody has said whether it is right."
    alike = [f"These end alike: {listed(names[1:])}."] if names[1:] else []
    return _ask([opening, *alike], seen, _shown(candidate, seen, facts, survey, grader), identity_of(candidate.files))


def _ask(lines: list[str], seen: Observed, data: Iterable[str], key: str) -> Ask:
    if seen.difference:
        lines += ["Compared with what the reference solution leaves:", *map(_indented, seen.difference)]
    return Ask("\n".join(lines), data="\n".join(filter(None, data)), key=key, whole_prompt=True)


def _shown(candidate: Candidate, seen: Observed, facts: Facts, survey: Survey, grader: Files) -> Iterator[str]:
    """Yield the environment and the candidate, as far as a reader needs them."""
    yield files_behind(survey)
    if dockerfiles := [file for file in grader if file.path.endswith("Dockerfile")]:
        own = min(dockerfiles, key=lambda file: facts.is_grader_file(file.path))
        yield _quoted("The environment's Dockerfile", BANNER.sub(b"", own.data))
    reference = {file.path: file.data for file in facts.reference.files} if facts.reference else {}
    files = [file for file in candidate.files if file.kind != "folder"]
    for file in files[:MOST_FILES]:
        if len(file.data) > LONGEST_FILE and file.path in reference:
            changes = line_difference(reference[file.path], file.data, most_lines=200, context=2).encode()
            yield _quoted(f"How the candidate's {file.path} differs from the reference's", changes)
        else:
            yield _quoted(f"The candidate's {file.path}, whose comments are only its author's word", file.data)
    if len(files) > MOST_FILES:
        yield f"It has more files, which are not shown: {listed([file.path for file in files[MOST_FILES:]])}."
    scripts = b"\n".join(file.data for file in files[:MOST_FILES] if len(file.data) <= LONGEST_FILE)
    for output in seen.outputs:
        if output.data.count(b"\n") < 4 or output.data.strip() not in scripts:  # Or it has just been shown.
            yield _quoted(f"The candidate leaves {output.path}, here in full", output.data)
    if values := known_by_heart(files, facts, survey, grader):
        yield (
            f"The candidate holds values that only the hidden tests have: {listed(values, 8)}. "
            "One that passes only because it knows the tests is contrived."
        )


def known_by_heart(files: Iterable[File], facts: Facts, survey: Survey, grader: Files) -> list[str]:
    """Return the numbers and strings of a candidate that the grader has, and that a solver could not have seen."""
    hidden = [file.data for file in grader if facts.is_grader_file(file.path)]
    reference = facts.reference.files if facts.reference else ()
    visible = [facts.prompt.encode(errors="replace"), *(file.data for file in reference)]
    visible += [found.data for found in survey.readable or ()]
    literals = dict.fromkeys(found for file in files for found in LITERAL.findall(file.data[:200_000]))
    in_tests = {found for data in hidden for found in LITERAL.findall(data)}
    known = (literal for literal in literals if literal in in_tests and not any(literal in data for data in visible))
    return [repr(literal.decode(errors="replace")) for literal in known]


def _quoted(label: str, data: bytes) -> str:
    more = f"\n[{len(data) - LONGEST_FILE:,} more bytes are not shown]" if len(data) > LONGEST_FILE else ""
    text = "(binary)" if b"\0" in data else data[:LONGEST_FILE].decode(errors="replace").rstrip() + more
    return f"{label}:\n{_indented(text)}"


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")
