"""Which findings count against a task: not those that a maintainer accepted, nor the harness's unless it is strict."""

import functools
import os
from collections import defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from gradeproof.model.findings import Finding
from gradeproof.model.results import TaskResult
from gradeproof.model.task import Facts
from gradeproof.runs.settings import SETTINGS, Acceptance, Settings
from gradeproof.runs.stored import ADVICE, read_document
from gradeproof.util.config_files import parse_toml, read_text
from gradeproof.util.errors import UsageError


@dataclass(frozen=True)
class Baseline:
    findings: frozenset[tuple[str, str, str, str]] = frozenset()
    unknown: frozenset[str] = frozenset()

    @classmethod
    def read(cls, run: Path) -> "Baseline":
        """A run folder, or the JSON that `probe` or `verify` printed."""
        try:
            tasks = read_document(run)["tasks"]
            proven = [(task["name"], f) for task in tasks for f in task["findings"] if f["level"] == "proven"]
            known = frozenset((name, f["code"], f["scope"], f["candidate"]) for name, f in proven)
            return cls(known, frozenset(task["name"] for task in tasks if task["verdict"] == "unknown"))
        except UsageError as error:
            raise UsageError(f"--baseline {error}") from None
        except (LookupError, TypeError):
            raise UsageError(f"--baseline {run}: it is not what probe or verify wrote; {ADVICE}") from None


@dataclass
class Waivers:
    strict: bool = False
    settings: Path | None = None  # None: the nearest gradeproof.toml above each task
    baseline: Baseline = field(default_factory=Baseline)

    def __post_init__(self) -> None:
        self._read = functools.cache(lambda path: parse_toml(read_text(path), path, Settings))
        self._nearest = functools.cache(self._nearest_settings)
        self._known = defaultdict(list)
        for name, *finding in sorted(self.baseline.findings):
            self._known[name].append(finding)
        if self.settings:
            self._read(self.settings)

    def _nearest_settings(self, folder: Path) -> Path | None:
        if os.path.isfile(f"{folder}/{SETTINGS}"):
            return folder / SETTINGS
        return None if folder == folder.parent else self._nearest(folder.parent)

    def terms_for(self, name: str, place: Path) -> object:
        """As JSON, all of this that bears on one task's result."""
        return [self.strict, [each.model_dump() for each in self.acceptances(name, place)], self._known.get(name)]

    def acceptances(self, name: str, place: Path) -> tuple[Acceptance, ...]:
        path = self.settings or self._nearest(place)
        return tuple(each for each in self._read(path).accept if fnmatchcase(name, each.task)) if path else ()

    def applied(self, facts: Facts, finding: Finding) -> Finding:
        matching = (
            a
            for a in self.acceptances(facts.name, facts.path)
            if a.code == finding.code and fnmatchcase(finding.candidate, a.candidate)
        )
        known = (facts.name, finding.code, finding.scope, finding.candidate) in self.baseline.findings
        return finding.model_copy(update={"accepted": next((a.reason for a in matching), None), "in_baseline": known})

    def counts(self, finding: Finding) -> bool:
        return finding.level == "proven" and not finding.accepted and (self.strict or finding.scope == "task")

    def is_known(self, task: TaskResult) -> bool:
        """Whether all that keeps it from being clean was in the baseline too."""
        if task.verdict == "unknown":
            return task.name in self.baseline.unknown
        return task.verdict == "flawed" and all(each.in_baseline for each in task.findings if self.counts(each))
