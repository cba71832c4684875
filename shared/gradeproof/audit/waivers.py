"""Waivers: the findings that a maintainer accepted in gradeproof.toml, and those that a baseline run already had."""

import functools
import os
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from gradeproof.model.findings import Finding, FindingId
from gradeproof.model.results import Verdict
from gradeproof.model.task import TaskRef
from gradeproof.runs.options import RunOptions
from gradeproof.runs.settings import SETTINGS, Acceptance, read_settings
from gradeproof.runs.stored import ADVICE, read_document
from gradeproof.util.errors import UsageError


class Waivers(NamedTuple):
    """The waivers that apply to one task."""

    strict: bool = False  # findings about the harness count too
    accepted: Sequence[Acceptance] = ()
    known: Sequence[FindingId] = ()  # the baseline's proven findings
    was_unknown: bool = False  # in the baseline

    def apply(self, finding: Finding) -> Finding:
        """Mark a finding as accepted, or as known from the baseline."""
        names = (finding.candidate, *finding.others)
        matching = (
            a for a in self.accepted if a.code == finding.code and any(fnmatchcase(n, a.candidate) for n in names)
        )
        reason = next((acceptance.reason for acceptance in matching), None)
        return finding.model_copy(update={"accepted": reason, "in_baseline": any(map(finding.is_same_as, self.known))})

    def in_baseline(self, verdict: Verdict, findings: Sequence[Finding]) -> bool:
        """Return whether everything that keeps the task from being clean was in the baseline too."""
        if verdict == "unknown":
            return self.was_unknown
        return verdict == "flawed" and all(each.in_baseline for each in findings if each.counts(strict=self.strict))

    def as_json(self) -> object:
        """Return these waivers as JSON, for the task's cache key."""
        return self._replace(accepted=[]), [acceptance.model_dump() for acceptance in self.accepted]


class WaiverFiles:
    """Reads a run's settings files and its baseline, each once. A mistake in a named file shows before any trial."""

    def __init__(self, options: RunOptions) -> None:
        self._strict = options.strict
        self._config = Path(options.config) if options.config else None
        self._read = functools.cache(read_settings)
        self._nearest = functools.cache(self._nearest_settings)
        self._known: dict[str, list[FindingId]] = defaultdict(list)
        self._unknown: set[str] = set()
        if options.baseline:
            self._read_baseline(Path(options.baseline))
        if self._config:
            self._read(self._config)

    def for_task(self, ref: TaskRef) -> Waivers:
        path = self._config or self._nearest(ref.source)
        accepted = [each for each in self._read(path).accept if fnmatchcase(ref.name, each.task)] if path else []
        return Waivers(self._strict, accepted, self._known.get(ref.name, ()), self.was_unknown(ref))

    def was_unknown(self, ref: TaskRef) -> bool:
        return ref.name in self._unknown

    def _nearest_settings(self, folder: Path) -> Path | None:
        if os.path.isfile(f"{folder}/{SETTINGS}"):
            return folder / SETTINGS
        return None if folder == folder.parent else self._nearest(folder.parent)

    def _read_baseline(self, run: Path) -> None:
        try:
            for task in read_document(run)["tasks"]:
                proven = (each for each in task["findings"] if each["level"] == "proven")
                self._known[task["name"]] += [
                    FindingId(f["code"], f["scope"], f["candidate"], f.get("cause"), f.get("diff")) for f in proven
                ]
                if task["verdict"] == "unknown":
                    self._unknown.add(task["name"])
        except UsageError as error:
            raise UsageError(f"--baseline {error}") from None
        except (LookupError, TypeError):
            raise UsageError(f"--baseline {run}: it is not what probe or verify wrote; {ADVICE}") from None
