"""gradeproof shows whether a task's grader can be trusted.

The names here, in `gradeproof.plugin` and in `gradeproof.sessions` are the public API. The other modules may move.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradeproof.agents.server import Model
    from gradeproof.commands.compare import compare
    from gradeproof.commands.fix import fix
    from gradeproof.commands.grade import grade
    from gradeproof.commands.observe import observe
    from gradeproof.commands.pin import pin
    from gradeproof.commands.probe import probe, verify
    from gradeproof.commands.publish import publish
    from gradeproof.commands.recheck import recheck
    from gradeproof.commands.review import review
    from gradeproof.commands.run import run
    from gradeproof.commands.warm import WarmGrader
    from gradeproof.evidence.journal.view import Journal, Transcript
    from gradeproof.formats.native.session import Process, Session, Workspace
    from gradeproof.formats.native.shapes.episodes import Service, tool
    from gradeproof.formats.native.shapes.functions import FunctionTests
    from gradeproof.formats.native.shapes.rounds import Round, Rounds
    from gradeproof.model.events import Act, Request
    from gradeproof.model.evidence import ObserveReport, RecheckReport
    from gradeproof.model.grade import Case, Check
    from gradeproof.model.limits import Ending
    from gradeproof.model.results import Graded, GradeReport, ProbeReport, RunReport
    from gradeproof.model.snapshot import Snapshot
    from gradeproof.util.errors import GradeproofError, NoScoreError, UsageError
    from gradeproof.util.text import excerpt, parse_reply, quoted
else:
    # Each name is imported at its first use, which keeps pydantic and docker off the start-up path.
    _HOMES = {
        "agents.server": ["Model"],
        "commands.compare": ["compare"],
        "commands.fix": ["fix"],
        "commands.grade": ["grade"],
        "commands.observe": ["observe"],
        "commands.pin": ["pin"],
        "commands.probe": ["probe", "verify"],
        "commands.publish": ["publish"],
        "commands.recheck": ["recheck"],
        "commands.review": ["review"],
        "commands.run": ["run"],
        "commands.warm": ["WarmGrader"],
        "formats.native.session": ["Process", "Session", "Workspace"],
        "formats.native.shapes.episodes": ["Service", "tool"],
        "formats.native.shapes.functions": ["FunctionTests"],
        "formats.native.shapes.rounds": ["Round", "Rounds"],
        "evidence.journal.view": ["Journal", "Transcript"],
        "model.events": ["Act", "Request"],
        "model.evidence": ["ObserveReport", "RecheckReport"],
        "model.grade": ["Case", "Check"],
        "model.limits": ["Ending"],
        "model.results": ["Graded", "GradeReport", "ProbeReport", "RunReport"],
        "model.snapshot": ["Snapshot"],
        "util.errors": ["GradeproofError", "NoScoreError", "UsageError"],
        "util.text": ["excerpt", "parse_reply", "quoted"],
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"gradeproof.{home}"), name)
        raise AttributeError(f"module 'gradeproof' has no attribute {name!r}")


__all__ = [
    "Act", "Case", "Check", "Ending", "FunctionTests", "GradeReport", "Graded", "GradeproofError", "Journal", "Model",
    "NoScoreError", "ObserveReport", "ProbeReport", "Process", "RecheckReport", "Request", "Round", "Rounds",
    "RunReport", "Service", "Session", "Snapshot", "Transcript", "UsageError", "WarmGrader", "Workspace", "compare",
    "excerpt", "fix", "grade", "observe", "parse_reply", "pin", "probe", "publish", "quoted", "recheck",
    "review", "run", "tool", "verify",
]  # fmt: skip
