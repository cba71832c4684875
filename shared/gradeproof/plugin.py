"""The public names for writing a task format or a probe in another package.

Register a `Format` under the entry-point group "gradeproof.formats", and a `Probe` under "gradeproof.probes".
"""

import types
from typing import Any, Protocol, runtime_checkable

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.code.languages import Source
from gradeproof.formats.base import (
    Format,
    FullTask,
    HasTricks,
    LeavesFiles,
    Mutable,
    ReplaysExamples,
    Surveyable,
    Task,
    Traceable,
    Trial,
    has,
)
from gradeproof.formats.oracle import Input, Oracle, Refuted, Screen, Screened
from gradeproof.formats.plain_image import PlainImage
from gradeproof.formats.scoring import score_checks
from gradeproof.model.events import Event
from gradeproof.model.findings import Witness
from gradeproof.model.grade import Grade
from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.model.survey import FileChange, Found, Output, Script, Survey
from gradeproof.model.task import Bug, Candidate, Cheat, Environment, Facts, Image, TaskRef, Trick
from gradeproof.model.trace import Access, Trace
from gradeproof.util.errors import GraderError, HarnessError, NotRunError
from gradeproof.util.files import File, read_folder


def _protocol(name: str, *methods: str) -> Any:
    """Return a protocol with some methods of `FullTask`, for `isinstance` or as a base class."""
    members = {method: getattr(FullTask, method) for method in methods}
    return runtime_checkable(types.new_class(name, (Protocol,), exec_body=lambda body: body.update(members)))


Attemptable: Any = _protocol("Attemptable", "attempt")
Buildable: Any = _protocol("Buildable", "build")
BuildsFromFolder: Any = _protocol("BuildsFromFolder", "ignore_files")
GradedInWorker: Any = _protocol("GradedInWorker", "moved_to", "outside_use")
HasClock: Any = _protocol("HasClock", "run_later")
QuickStarting: Any = _protocol("QuickStarting", "can_start_quickly")
ReachesOutside: Any = _protocol("ReachesOutside", "outside_use")
ReadsReplies: Any = _protocol("ReadsReplies", "read_reply")
ReadsRollouts: Any = _protocol("ReadsRollouts", "rollouts_in")
Rejudgeable: Any = _protocol("Rejudgeable", "judge_again")
Warmable: Any = _protocol("Warmable", "warmed")
