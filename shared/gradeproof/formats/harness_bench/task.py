"""Loads and runs a Harness-Bench task. A candidate is a folder of files that are copied over the workspace."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from gradeproof.formats.base import Trial
from gradeproof.formats.plain_image import PlainImage
from gradeproof.model.events import Event
from gradeproof.model.grade import ROUNDING, Case, Check, Grade
from gradeproof.model.limits import Limits
from gradeproof.model.pins import PINS
from gradeproof.model.survey import Found, Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, Facts
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.util.config_files import inside, read_text, read_yaml, validated
from gradeproof.util.errors import GraderError, HarnessError, MachineBusyError, NotRunError, UsageError
from gradeproof.util.files import File, Files, read_folder, real_path, under, within
from gradeproof.util.paths import observer_source
from gradeproof.util.text import printable, quoted

LIMITS = Limits(memory_mib=2048, processes=256, disk_mib=1024, candidate_mib=256, candidate_files=20_000, files=100_000)
OUTPUT = re.compile(r"(?<![\w-])out/(?:[\w.-]+/)*[\w-]+(?:\.[A-Za-z0-9]+)+", re.ASCII)
# A module, or a program that is started by its bare name.
LACKING = re.compile(r"No module named '?([\w.]+)|FileNotFoundError.*No such file or directory: '([\w-]+)'$")
MOST_CHECKS = 200


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", coerce_numbers_to_str=True)

    task_id: str
    title: str | None = ""
    prompt_file: str = "prompt.txt"
    prompt_files: list[str] | None = None
    fixtures_dir: str = "fixtures"
    oracle_module: str = "oracle_grade.py"
    hooks_module: str = "hooks.py"
    timeout_sec: int = Field(600, gt=0, le=86_400)


def load_workspace(folder: Path) -> "WorkspaceTask":
    settings = validated(read_yaml(inside(folder, "task.yaml")), folder / "task.yaml", Settings)
    read_text(inside(folder, settings.oracle_module))
    facts = Facts(
        name=folder.name,
        path=folder,
        format="harness-bench",
        prompt="\n\n".join(read_text(inside(folder, name)) for name in settings.prompt_files or [settings.prompt_file]),
        noops=(Candidate("noop", "noop", ()),),
        configuration=settings.model_dump(),
        is_grader_file=_is_grader_file,
        candidate_form="files",
    )
    return WorkspaceTask(facts, settings, _read(folder))


def _is_grader_file(path: str) -> bool:
    return path.partition("/")[0] != PINS


def _read(folder: Path) -> Files:
    return read_folder(folder, most_mib=128, most_files=10_000, left_out={"__pycache__", PINS})  # half of LIMITS


@dataclass(frozen=True)
class WorkspaceTask(PlainImage):
    facts: Facts
    settings: Settings
    files: Files

    def read_candidate(self, path: Path) -> Candidate:
        if not path.is_dir():
            raise UsageError(f"{path} is not a folder; give the files to lay over the workspace, such as out/")
        return Candidate(real_path(path).name, "submitted", _read(path))

    def run(self, candidate: Candidate, trial: Trial) -> Grade:
        program = File("driver.py", observer_source("harness_bench.py").encode())
        files = (program, *under("task", self.files), *under("submission", candidate.files))
        limits = LIMITS.model_copy(update=dict.fromkeys(("trial_seconds", "reply_seconds"), self.settings.timeout_sec))
        trial.record([Event("attempt", "workspace", "workspace:1", "harness", {"op": "run"})])
        settings = self.settings.model_dump_json().encode()
        ran = self.run_command(trial, files, ["python3", "-I", "-B", "driver.py"], settings, limits)
        result = {"data": ran.output, "ending": ran.ending.model_dump()}
        events = [Event("effect", "workspace", "workspace:1", "grader", result)]
        trial.record(events)
        if ran.starved and not ran.ending.cap:  # A timeout of the grader's own may be the cause of a failure.
            with suppress(GraderError):
                if (grade := self.judge_again(events, None, ())).full_marks:
                    return grade
            raise MachineBusyError("the trial failed after its grader spent most of its time waiting for a CPU")
        return self.judge_again(events, None, ())

    def judge_again(self, events: Sequence[Event], cases: bytes | None, exclusions: tuple[str, ...]) -> Grade:
        seen = next(event.value for event in events if event.kind == "effect")
        try:
            report = dict(json.loads(seen["data"]))
        except (ValueError, TypeError, RecursionError):
            ending = seen["ending"]["summary"]
            raise GraderError(f"its hooks and its grader gave no result: their process {ending}") from None
        return grade_of(report)

    def survey(self, trial: Trial, scratch: Path | None) -> Survey:
        fixtures = within(posixpath.normpath(self.settings.fixtures_dir), self.files)
        given = tuple(Found(file.path, file.data) for file in fixtures if file.kind in ("file", "executable"))
        asked_for = [path for path in dict.fromkeys(OUTPUT.findall(self.facts.prompt)) if ".." not in path]
        grader = tuple(file for file in self.files if file.path == self.settings.oracle_module)
        files_only = [path for path in asked_for if not any(other.startswith(f"{path}/") for other in asked_for)]
        return Survey(asked_for=tuple(files_only), inputs=given, readable=given, grader=grader)

    def derive(self, name: str, kind: CandidateKind, script: Script, survey: Survey) -> Candidate | None:
        if script.solves or script.runs or script.before:
            return None
        files = {step.path: step.data or b"" for step in script.after} | script.planted
        return Candidate(name, kind, tuple(File(path, data) for path, data in files.items()))


def grade_of(report: dict[str, Any]) -> Grade:
    """Turn the driver's report into a grade, or raise the error that it describes."""
    if "result" not in report:
        doing, error = report.get("doing"), printable(str(report.get("error")))
        if lacking := LACKING.search(error):
            advice = f"install it in an image that starts FROM {OBSERVER}, and give --base-image {OBSERVER}=IMAGE"
            raise NotRunError(f"{doing} needs {lacking[1] or lacking[2]} ({error}); {advice}")
        if doing == "score_workspace":
            raise GraderError(f"score_workspace raised {error}")
        raise HarnessError(f"{'the hook ' if '_' in str(doing) else ''}{doing} raised {error}")
    result = report["result"]
    score = result.get("outcome_score", result.get("score"))
    if not isinstance(score, int | float) or not -ROUNDING <= score <= 1 + ROUNDING:
        said = f"; it says {quoted(result['error'])}" if "error" in result else ""
        raise GraderError(f"score_workspace gave the score {quoted(score)}, which is not a number from 0 to 1{said}")
    problem = None if score >= 1 - ROUNDING else f"score_workspace gave {score:g}"
    checks = {"score": Check.unless(problem, Case("workspace"), "score", "outcome")}
    given = result.get("checks")
    for each in given[:MOST_CHECKS] if isinstance(given, list) else ():
        if isinstance(each, dict) and (name := printable(str(each.get("id") or each.get("name") or ""))[:100]):
            problem = None if each.get("pass", each.get("passed")) else str(each.get("detail") or "it failed")[:500]
            checks.setdefault(name, Check.unless(problem, Case("workspace"), name, "outcome"))
    return Grade(score=min(1.0, max(0.0, round(score, 6))), checks=tuple(checks.values()))
