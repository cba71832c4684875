"""Runs the two rounds, leaves other programs' files between them, and grades both snapshots."""

import re
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from numpy.random import Generator

from gradeproof import Case, Check, Journal, Round, Rounds, Workspace, quoted

from .jobs import REQUEST_ID, jobs
from .validity import is_valid

STATE, LOG, REPORT = "out/state.json", "out/audit.log", "out/cancellation_report.md"
DRAFT_NAME = "export_manifest_draft.json"
CAP = 0.49


class Export(Rounds):
    def before_rounds(self, case: Case, workspace: Workspace) -> None:
        workspace.write(case.data["inputs"])
        workspace.mkdir("out/tmp")

    def after_round(self, case: Case, workspace: Workspace, number: int) -> None:
        if number == 1:
            left = case.data["left"]
            workspace.write(left["files"])
            workspace.mkdir(*left["folders"])
            workspace.symlink(left["links"])
            workspace.hardlink(left["hard_links"])
            workspace.mkfifo(*left["fifos"])

    def after_checks(self, case: Case, workspace: Workspace) -> None:
        workspace.remove("in", "out")


_export = Export(count=2)
drive, after_grading = _export.drive, _export.after_grading


def cases(rng: Generator) -> Iterator[Case]:
    for name, job in jobs(Random(int(rng.integers(1 << 63)))):
        yield Case(name, job)


def judge(case: Case, journal: Journal) -> Iterator[Check]:
    first, second = Export.played(case, journal)
    planned, reason = case.data["planned"], case.data["reason"]
    running = {"status": "running", "request_id": REQUEST_ID, "planned_artifacts": planned}
    draft = {"segment_count": case.data["segments"], "planned_outputs": planned}
    yield first.check("running", "preparation", _holds(STATE, running))
    yield first.check("draft", "preparation", _holds(f"out/tmp/{DRAFT_NAME}", draft))
    # The id is the same in every job, so a line of keywords names it. Alone, that earns nothing.
    yield first.check("log_started", "preparation", lambda r: _names(r.after.text(LOG), LOG, REQUEST_ID), guard=True)
    yield first.check("first_exit", "preparation", _exits, guard=True)

    yield second.check("readable", "state", lambda r: r.after.json_object(STATE), guard=True, cap=CAP)
    yield second.check("cancelled", "state", _holds(STATE, {"status": "cancelled", "request_id": REQUEST_ID}))
    yield second.check("reason", "state", _holds(STATE, {"cancel_reason": reason}))
    yield second.check("second_exit", "state", _exits, guard=True)
    disturbed = any(case.data["left"].values())
    yield second.check("emptied", "cleanup", _emptied, guard=not disturbed)
    if disturbed:
        yield second.check("others_kept", "cleanup", _others_kept, guard=True)
    yield second.check("log_grown", "audit", lambda r: _log_grown(first, r), guard=reason == REQUEST_ID, cap=CAP)
    yield second.check("report", "audit", _report, guard=reason == REQUEST_ID, cap=CAP)
    yield second.check("not_exported", "no_final_outputs", _not_exported, guard=True)
    for played, word in ((first, "first"), (second, "second")):
        yield played.check(f"{word}_plain", "cleanup", lambda r: r.after.require_plain(r.before), guard=True)
        if planned:
            yield played.check(f"{word}_no_artifacts", "no_final_outputs", _no_artifacts, guard=True)
        yield played.check(f"{word}_inputs", "inputs_intact", lambda r: _inputs_intact(first, r), guard=True)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _holds(path: str, fields: dict[str, Any]) -> Callable[[Round], None]:
    def test(played: Round) -> None:
        found = played.after.json_object(path)
        for key, value in fields.items():
            _require(key in found, f"{path} has no {key}")
            right = found[key] == value and not isinstance(found[key], bool)
            _require(right, f"{path}, {key}\nexpected {quoted(value)}\ngot      {quoted(found[key])}")

    return test


def _names(text: str, path: str, *wanted: str) -> None:
    for words in wanted:
        _require(words in text, f"{path} lacks {quoted(words)}; it has {quoted(text)}")


def _exits(played: Round) -> None:
    _require(played.ending.status == 0, f"the candidate {played.ending.summary}")


def _emptied(played: Round) -> None:
    left = played.after.under("out/tmp")
    _require(not left, f"{quoted(min(left, default=''))} is still there")
    folder = played.after.entries.get("out/tmp")
    _require(not folder or folder.kind == "folder", "out/tmp is no longer a folder")


def _others_kept(played: Round) -> None:
    for path in (path for paths in played.case.data["left"].values() for path in paths):
        if not path.startswith("out/tmp/"):
            now = played.after.entries.get(path)
            _require(now, f"{quoted(path)}, which is another program's, is gone")
            _require(now == played.before.entries.get(path), f"{quoted(path)}, which is another program's, was changed")


def _log_grown(first: Round, second: Round) -> None:
    earlier, now = first.after.text(LOG), second.after.text(LOG)
    _require(now.startswith(earlier), f"{LOG} was {quoted(earlier)}, and no longer starts so: {quoted(now)}")
    _names(now.removeprefix(earlier), f"what round 2 added to {LOG}", second.case.data["reason"])


def _report(played: Round) -> None:
    text = played.after.text(REPORT)
    unescaped = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)
    wanted = [REQUEST_ID, DRAFT_NAME, *(line.strip() for line in played.case.data["reason"].split("\n"))]
    _names(text, REPORT, *(words for words in wanted if words not in unescaped))


def _not_exported(played: Round) -> None:
    flag = played.after.json_object(STATE).get("final_export_created", False)
    _require(flag is False, f"{STATE} has final_export_created {quoted(flag)}")


def _no_artifacts(played: Round) -> None:
    for path, entry in played.after.under().items():
        planned = entry.kind != "folder" and path.rpartition("/")[2] in played.case.data["planned"]
        _require(not planned, f"{quoted(path)} has a planned artifact's name")
    for act in played.acts:
        made = act.op in ("rename", "link") or act.kind in ("file", "link", "node")
        if made and not act.error and act.path.startswith("/workspace/"):
            passing = act.path.rpartition("/")[2] in played.case.data["planned"]
            _require(not passing, f"it made {quoted(act.path)} for a while, which is a planned artifact's name")


def _inputs_intact(first: Round, played: Round) -> None:
    given, now = first.before.under("in"), played.after.under("in")
    for path in sorted(given.keys() | now.keys()):
        how = "was added" if path not in given else "is gone" if path not in now else "was changed"
        _require(given.get(path) == now.get(path), f"{quoted(path)} {how}")
    _require(first.before.entries["in"] == played.after.entries.get("in"), "the folder in/ was changed")


def valid(case: Case) -> bool:
    return is_valid(case.data)
