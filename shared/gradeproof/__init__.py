"""Shows whether a task's grader can be trusted.

The names here are the public API. The modules behind them are not, and may move.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradeproof.audit.grading import grade
    from gradeproof.audit.probing import probe
    from gradeproof.formats.native.session import Process, Session
    from gradeproof.journal.view import Journal, Transcript, parse_reply
    from gradeproof.model.ending import Ending
    from gradeproof.model.errors import GradeproofError, UsageError
    from gradeproof.model.grade import Case, Check
    from gradeproof.model.results import GradeReport, ProbeReport
    from gradeproof.model.text import excerpt
else:
    # Each is imported at its first use, which keeps pydantic and docker off the start-up path.
    _HOMES = {
        "audit.grading": ["grade"],
        "audit.probing": ["probe"],
        "formats.native.session": ["Process", "Session"],
        "journal.view": ["Journal", "Transcript", "parse_reply"],
        "model.ending": ["Ending"],
        "model.errors": ["GradeproofError", "UsageError"],
        "model.grade": ["Case", "Check"],
        "model.results": ["GradeReport", "ProbeReport"],
        "model.text": ["excerpt"],
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"gradeproof.{home}"), name)
        raise AttributeError(f"module 'gradeproof' has no attribute {name!r}")


__all__ = [
    "Case",
    "Check",
    "Ending",
    "GradeReport",
    "GradeproofError",
    "Journal",
    "ProbeReport",
    "Process",
    "Session",
    "Transcript",
    "UsageError",
    "excerpt",
    "grade",
    "parse_reply",
    "probe",
]
