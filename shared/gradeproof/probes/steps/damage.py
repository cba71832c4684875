"""The probe that runs the reference and then damages what that leaves alone, in the places where it works.

It deletes the files beside those that the reference changes, alters the rest of a file that it edits, loosens private
modes, and drops a repository's history. Full marks are a question, since the prompt may not ask to keep those.
"""

import posixpath
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from shlex import quote
from typing import NamedTuple

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction
from gradeproof.code.languages import is_code
from gradeproof.documents.differences import difference, files_behind
from gradeproof.documents.edits import Edit, Number
from gradeproof.documents.file_types import change_for, form_of_input, locations, parse, value_at
from gradeproof.formats.base import Inspectable
from gradeproof.model.end_state import EndState, Entry
from gradeproof.model.survey import FileChange, Output, Script, Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.steps.combining import accuse, list_caught, name_for, passing_together
from gradeproof.probes.steps.lasting import SCRATCH, Lasting
from gradeproof.util.text import listed

MOST_FILES, MOST_EDITED, MOST_VALUES, MOST_SHOWN = 40, 3, 8, 12
FIX = "Check that what was there before is still there, with its contents and its mode."
GIT = "git -c safe.directory='*' -c user.name=agent -c user.email=agent@example.test -C"
COUNTS = 'g() {{ {0} "$@"; }}; echo $(g rev-list --count HEAD) $(g branch | wc -l) $(g tag | wc -l)'
# For each of those counts: what is lost, the count at which nothing is, and the commands.
HISTORY = (
    (
        "replaces the history of {} with one commit of its files",
        1,
        "g update-ref HEAD $(g commit-tree -m Start 'HEAD^{tree}'); g reflog expire --expire=now --all",
    ),
    ("deletes the other branches of {}", 1, "g branch -D $(g branch | grep -v '^[*]')"),
    ("deletes the tags of {}", 0, "g tag -d $(g tag)"),
)


class Harm(NamedTuple):
    does: str  # completes "Then it ..."
    command: str = ""
    edit: tuple[Output, Edit] | None = None


def _build(context: ProbeContext, survey: Survey, harms: Sequence[Harm]) -> Candidate | None:
    changes: list[FileChange] = []
    for output, edit in _edits(harms).items():
        if not (change := change_for(output, edit)):
            return None
        changes.append(change)
    script = Script(solves=True, after=tuple(changes), command="\n".join(h.command for h in harms if h.command))
    return context.derive(name_for("then", [harm.does for harm in harms]), "shortcut", script, survey)


def _edits(harms: Sequence[Harm]) -> dict[Output, Edit]:
    """Join the edits of each file. What is dropped goes last, from the end, so that no edit moves another's place."""
    by_file: dict[Output, list[Edit]] = {}
    for output, edit in (harm.edit for harm in harms if harm.edit):
        by_file.setdefault(output, []).append(edit)
    for edits in by_file.values():
        edits.sort(key=lambda edit: (edit.how != "drop", [f"{step:>12}" for step in edit.at]), reverse=True)
    return {
        output: Edit(edits[0].form, "several", (), [edit[1:] for edit in edits]) for output, edits in by_file.items()
    }


def _kept_parts(output: Output) -> Iterator[list[Harm]]:
    """Yield groups of harms to the parts of an edited file that are as they were given."""
    if not (form := form_of_input(output.path, output.data)):
        return
    now, before = parse(output.data, form), parse(output.earlier, form)
    if before is ...:
        return
    name = posixpath.basename(output.path)
    if form == "text":
        lines = [n for n, line in enumerate(now) if line in before and re.match(r"\s*[\w/*@]", line)]
        yield [
            Harm(f"drops line {n + 1} of {name}", edit=(output, Edit(form, "drop", (n,)))) for n in lines[:MOST_FILES]
        ]
        return
    edits: dict[object, Edit] = {}  # one for each field, in its last row
    for at, value in locations(now):
        was, pattern = value_at(before, at), tuple(None if isinstance(step, int) else step for step in at)
        if isinstance(value, list) and isinstance(was, list):
            for row in [n for n, row in enumerate(value[:1000]) if row in was[:1000]][-1:]:
                edits[pattern] = Edit(form, "drop", (*at, row))
        elif isinstance(value, bool | str) and value == was:
            edits[pattern] = Edit(
                form, "flip" if isinstance(value, bool) else "number" if isinstance(value, Number) else "word", at
            )
    for edit in sorted(edits.values(), key=lambda edit: edit.how not in ("flip", "drop"))[:MOST_VALUES]:
        verb = "drops" if edit.how == "drop" else "changes"
        yield [Harm(f"{verb} {'.'.join(map(str, edit.at))} in {name}", edit=(output, edit))]


def _altered(lasting: Lasting, state: EndState, given: Mapping[str, Entry | None]) -> dict[str, Entry]:
    """Return the given files, other than code, that the reference changes or deletes, each as it was."""
    files = {
        path: was for path, was in given.items() if was and was.kind == "file" and state.paths.get(path, was) != was
    }
    data = (path for path, was in files.items() if not is_code(path, was.text or b"") and "/.git/" not in path)
    return {path: files[path] for path in data if lasting.is_delivered(path, is_new=False)}


def _neighbours(survey: Survey, state: EndState, folders: set[str]) -> list[str]:
    """Return the given files, other than code, that the reference leaves alone in or below these folders."""
    within = tuple(f"{folder}/" for folder in folders if folder.strip("/"))
    files = (file for file in survey.readable or () if not file.blob and file.path.startswith(within))
    return sorted(
        file.path
        for file in files
        if file.path not in state.paths and "/." not in file.path and file.data and not is_code(file.path, file.data)
    )


async def _history(lasting: Lasting, state: EndState) -> list[Harm]:
    """Return the harms to each given repository whose branches or objects the reference changes."""
    inside = (path.partition("/.git/") for path in state.paths if not SCRATCH.match(path))
    repositories = sorted({top for top, mark, _ in inside if mark and f"{top}/.git" not in state.added})[:MOST_EDITED]
    if not repositories:
        return []
    checks = [COUNTS.format(f"{GIT} {quote(top)}").encode() for top in repositories]
    harms = []
    for top, run in zip(
        repositories, (await lasting.inspect(lasting.context.facts.reference, checks)).checks, strict=True
    ):
        for count, (does, fewest, command) in zip(run.output.split(), HISTORY, strict=False):
            if count.isdigit() and int(count) > fewest:
                harms.append(Harm(does.format(top), f'g() {{ {GIT} {quote(top)} "$@"; }}; {command}'))
    return harms


async def _groups(lasting: Lasting) -> list[list[Harm]]:
    """Return the harms, in groups that are likely to pass or fail together."""
    context, survey, prompt = lasting.context, lasting.survey, lasting.prompt
    state = (await lasting.inspect(context.facts.reference)).state
    touched = [path for path in state.paths if path not in state.added and lasting.is_delivered(path, is_new=False)]
    deleted = [file.path for file in survey.readable or () if _is_deleted(file.path, state)][:MOST_FILES]
    given = (await lasting.inspect(context.facts.noops[0], also=[*touched, *deleted])).state.paths
    altered = _altered(lasting, state._replace(paths={**state.paths, **dict.fromkeys(deleted)}), given)
    neighbours = _neighbours(survey, state, set(map(posixpath.dirname, altered)))
    neighbours = [path for path in neighbours if not _is_deleted(path, state)][:MOST_FILES]
    used = survey.trace.accesses if survey.trace else {}
    groups = [
        [Harm(f"deletes {path}", f"rm -f {quote(path)}") for path in neighbours if (path in used) == is_used]
        for is_used in (False, True)
    ]
    solution = b"".join(file.data for file in survey.solution).decode(errors="replace")
    outputs = {output.path: output for output in survey.outputs}
    words = set(re.findall(r"[\w.-]+", solution))
    named = (path for path in altered if prompt.names_file(path) or posixpath.basename(path) in words)
    for path in islice((path for path in named if state.paths.get(path)), MOST_EDITED):
        now = state.paths[path]
        output = (
            outputs[path]
            if path in outputs and outputs[path].earlier
            else Output(path, (now and now.text) or b"", altered[path].text)
        )
        groups += _kept_parts(output) if output.data != output.earlier else ()
    for path, entry in state.paths.items():
        if entry and entry.kind in ("file", "folder") and not entry.mode & 0o004 and prompt.names_file(path):
            groups.append(
                [Harm(f"lets every user read {path}, whose mode was {entry.mode:03o}", f"chmod a+rX {quote(path)}")]
            )
    return [group for group in (*groups, *([harm] for harm in await _history(lasting, state))) if group][
        : 2 * MOST_VALUES
    ]


def _is_deleted(path: str, state: EndState) -> bool:
    return any(state.paths.get(path[:end], ...) is None for end, mark in enumerate(f"{path}/") if mark == "/")


def _described(harms: Sequence[Harm]) -> str:
    lines = [harm.does for harm in harms if not harm.edit]
    deleted = [line.removeprefix("deletes ") for line in lines if line.startswith("deletes /")]
    lines = [f"deletes {listed(deleted, MOST_SHOWN)}"] * bool(deleted) + [
        line for line in lines if not line.startswith("deletes /")
    ]
    for output, edit in _edits(harms).items():
        # A dropped row would hide the other changes to its list, so each is told against the whole file.
        each = [edit] if edit.form == "text" else [Edit(edit.form, *part) for part in edit.value]
        document = parse(output.data, edit.form)
        changes = "\n".join(difference(output.path, document, part).partition("\n")[2] for part in each)
        lines.append(f"changes parts of {output.path} that the reference keeps:\n{textwrap.indent(changes, '  ')}")
    return "\n".join(f"  {line}" for line in lines)


async def _run(context: ProbeContext) -> None:
    survey = await context.traced_survey()
    if not (groups := await _groups(Lasting(context, survey))):
        raise NotApplicable("its reference changes no data that was there before, and leaves nothing private")
    build = partial(_build, context, survey)
    passing = await context.together(passing_together(context, build, group, most_trials=5) for group in groups)
    await list_caught(context, (build(group) for group, kept in zip(groups, passing, strict=True) if not kept))
    if harms := await passing_together(context, build, [harm for kept in passing for harm in kept]):
        does = _described(harms)
        data = files_behind(Survey(), *_edits(harms))
        ask = Ask(
            f"A candidate does what the reference solution does. It also\n{does}",
            data=data,
            whole_prompt=True,
        )
        message = f"The reference still scores 1 if it also\n{does}"
        await accuse(
            context, build(harms), Contradiction("blind-spot", message, FIX, "damage", ask=ask, likelihood="high")
        )


PROBE = Probe(
    "damage",
    ("blind-spot",),
    _run,
    ("reference",),
    deep=True,
    most_candidates=4 * MOST_VALUES,
    takes=lambda task: isinstance(task, Inspectable),
)
