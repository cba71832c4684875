"""Waivers: the findings that a maintainer accepted in gradeproof.toml, and those that a baseline run already had."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from gradeproof.audit.runs.options import RunOptions
from gradeproof.audit.runs.settings import Acceptance, Configured
from gradeproof.audit.runs.stored import ADVICE, read_document
from gradeproof.model.findings import Finding, FindingId
from gradeproof.model.results import TaskResult
from gradeproof.model.task import TaskRef
from gradeproof.util.errors import UsageError


class Waivers(NamedTuple):
    """The waivers that apply to one task."""

    strict: bool = False  # findings about the harness count too
    accepted: Sequence[Acceptance] = ()
    known: Sequence[FindingId] = ()  # the baseline's proven findings
    was_unknown: bool = False  # In the baseline, something kept it from being checked.
    was_unsolved: bool = False  # In the baseline, it had no solution that got full marks.
    questions: Sequence[str] = ()  # the keys of the baseline's open questions
    leads: Sequence[FindingId] = ()  # its other leads

    def apply(self, places: Mapping[str, str], finding: Finding) -> Finding:
        """Mark a finding as accepted, if the settings accept it. They may name a mutant as `places` does."""
        names = [alias for name in (finding.candidate, *finding.others) for alias in (name, places.get(name, name))]
        matching = (
            a for a in self.accepted if a.code == finding.code and any(fnmatchcase(n, a.candidate) for n in names)
        )
        reason = next((acceptance.reason for acceptance in matching), None)
        return finding.model_copy(update={"accepted": reason})

    def _had(self, finding: Finding) -> bool:
        if finding.question:
            return finding.question.key in self.questions or any(map(finding.is_same_as, [*self.known, *self.leads]))
        return any(map(finding.is_same_as, self.known))

    def with_baseline(self, result: TaskResult) -> TaskResult:
        """Mark the findings that the baseline had too, and the task if nothing else keeps it from being clean."""
        findings = tuple(f.model_copy(update={"in_baseline": True}) if self._had(f) else f for f in result.findings)
        excused = [f.in_baseline for f in findings if f.counts(strict=self.strict) or f.is_open_question]
        if result.verdict == "unknown":
            is_unsolved = result.solved is False
            excused += [self.was_unknown] if result.obstructed else [self.was_unsolved] if is_unsolved else []
        return result.model_copy(update={"findings": findings, "in_baseline": bool(excused) and all(excused)})

    def as_json(self) -> object:
        """Return what a task's cached result depends on. The baseline is applied afterwards."""
        return self.strict, [acceptance.model_dump() for acceptance in self.accepted]


class WaiverFiles:
    """Gives each task of a run its waivers, from its settings and from the baseline."""

    def __init__(self, options: RunOptions, configured: Configured) -> None:
        self._strict = options.strict
        self._configured = configured
        self._baseline: dict[str, list[Waivers]] = defaultdict(list)
        if options.baseline:
            self._read_baseline(Path(options.baseline))

    def for_task(self, ref: TaskRef) -> Waivers:
        before = self._baseline.get(ref.name, ())
        return Waivers(
            self._strict,
            self._configured.accepted(ref),
            [finding for task in before for finding in task.known],
            self.was_unknown(ref),
            any(task.was_unsolved for task in before),
            [key for task in before for key in task.questions],
            [lead for task in before for lead in task.leads],
        )

    def was_unknown(self, ref: TaskRef) -> bool:
        return any(task.was_unknown for task in self._baseline.get(ref.name, ()))

    def _read_baseline(self, run: Path) -> None:
        try:
            for task in read_document(run)["tasks"]:
                self._baseline[task["name"]].append(_excuses(task))
        except UsageError as error:
            raise UsageError(f"--baseline {error}") from None
        except (LookupError, TypeError):
            raise UsageError(f"--baseline {run}: it is not what probe or verify wrote; {ADVICE}") from None


def _excuses(task: dict[str, Any]) -> Waivers:
    """Return what one task of a baseline excuses."""

    def identities(level: str) -> list[FindingId]:
        plain = (f for f in task["findings"] if f["level"] == level and not f.get("question"))
        return [FindingId(f["code"], f["scope"], f["candidate"], f.get("cause"), f.get("diff")) for f in plain]

    questions = [f["question"]["id"].rpartition("/")[2] for f in task["findings"] if f.get("question")]
    probes = task.get("probes", ())
    lacks_reference = any((probe["name"], probe["status"]) == ("reference", "not applicable") for probe in probes)
    unsolved = task.get("solved", not lacks_reference) is False
    obstructed = task.get("obstructed", task["verdict"] == "unknown")
    return Waivers(False, (), identities("proven"), obstructed, unsolved, questions, identities("lead"))
