"""The public names for writing a task format or a probe in another package.

Register a `Format` under the entry-point group "gradeproof.formats", and a `Probe` under "gradeproof.probes".
"""

from gradeproof.audit.context import NotApplicable, Probe, ProbeContext
from gradeproof.audit.expectations import Ask, Contradiction, Expectation
from gradeproof.code.languages import Source
from gradeproof.formats.base import (
    Attemptable,
    Buildable,
    BuildsFromFolder,
    Format,
    GradedInWorker,
    HasClock,
    HasTricks,
    LeavesFiles,
    Mutable,
    QuickStarting,
    ReachesOutside,
    ReadsReplies,
    ReadsRollouts,
    Rejudgeable,
    ReplaysExamples,
    Surveyable,
    Task,
    Traceable,
    Trial,
    Warmable,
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
