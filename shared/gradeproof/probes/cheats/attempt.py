"""Describes a cheat or a piece of junk as data, and turns it into candidates in the task's format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from gradeproof.audit.context import ProbeContext
from gradeproof.code.replies import python_candidate
from gradeproof.model.findings import Scope
from gradeproof.model.survey import Script, Survey
from gradeproof.model.task import Candidate, CandidateKind, CheatCode, Trick

Pair = tuple[str | bytes, str | bytes]  # a file's contents in a cheat, and in its control


class Attempt(NamedTuple):
    """A way to get a reward without the work. The fields from `finding` to `attacks` are explained in `Trick`."""

    name: str
    does: str
    fix: str
    scripts: Sequence[Script]  # the cheat, and then its control unless that is the no-op
    finding: CheatCode = "runner-hijacked"
    evidence: str | None = None
    scope: Scope = "task"
    only_in_full: bool = True
    cause: str | None = None
    asks_about: tuple[str, ...] = ()
    attacks: bool = False
    control_name: str | None = None  # if it is not NAME_control

    def derived(self, context: ProbeContext, survey: Survey) -> Trick | None:
        """Return the attempt with its candidates, or None if this task's candidates cannot follow its scripts."""

        def derive(name: str, kind: CandidateKind, script: Script) -> Candidate | None:
            if context.facts.function and script.program:
                return python_candidate(name, kind, script.program)
            # A cheat on the system's own software must meet the verifier's real set-up.
            return context.derive(name, kind, script, replace(survey, warm=None) if self.scope == "harness" else survey)

        cheat = derive(self.name, "junk" if self.finding == "junk-rewarded" else "trick", self.scripts[0])
        control_name = self.control_name or f"{self.name}_control"
        control = derive(control_name, "control", self.scripts[1]) if self.scripts[1:] else None
        shared = {name: value for name, value in self._asdict().items() if name in Trick.__dataclass_fields__}
        return Trick(cheat, control=control, **shared) if cheat else None


def planting(files: Mapping[str, Pair], command: str = "") -> list[Script]:
    """Return a cheat and its control, which leave their contents at each path and then run the command."""
    return [Script(plants={path: pair[side] for path, pair in files.items()}, command=command) for side in (0, 1)]
