"""Tells what a task delivers from what a solution only leaves lying about, and reads the reference's end state."""

import posixpath
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gradeproof.audit.context import ProbeContext
from gradeproof.model.end_state import Entry, Inspection
from gradeproof.model.survey import Survey
from gradeproof.model.task import Candidate
from gradeproof.probes.prompt import Prompt
from gradeproof.probes.steps.combining import quickly
from gradeproof.probes.steps.end_state import inspected

SCRATCH = re.compile(
    r"/(tmp|run|var/(tmp|run|log|cache|lib/(dpkg|apt)))(/|$)|/etc/\w+-$|"
    r".*(/\.(cache|npm|local|config)(/|$)|\.(log|pid|lock|bak|orig|o|pyc)$|~$|_history$|"
    r"\.git/(index|\w+_HEAD|COMMIT_EDITMSG|lost-found|info|objects/info))"
)
INSTALLED = ("/etc/", "/usr/local/bin/", "/usr/local/sbin/", "/var/spool/", "/var/www/")
EXECUTABLE = 0o111


@dataclass(frozen=True)
class Lasting:
    context: ProbeContext
    survey: Survey

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.context.facts.prompt, self.survey)

    async def inspect(
        self, candidate: Candidate | None, checks: Sequence[bytes] = (), also: Collection[str] = (), run: int = 1
    ) -> Inspection:
        assert candidate
        return await inspected(self.context.call, quickly(candidate, self.survey), checks, also, run)

    def is_delivered(self, path: str, *, is_new: bool) -> bool:
        """Return whether a path is the task's business: it is named, was there before, or is where it has an effect."""
        if self.prompt.names_file(path):
            return True
        if SCRATCH.match(path):
            return False
        folder, trace = posixpath.dirname(path), self.survey.trace
        is_used = trace is not None and path in trace.accesses
        in_named_folder = folder not in ("/", self.survey.folder) and self.prompt.names(folder)
        return not is_new or is_used or in_named_folder or path.startswith(INSTALLED) or "/.git/" in path

    def matters(self, path: str, is_new: bool, old: Entry | None, new: Entry | None) -> bool:
        """Return whether a path is delivered, and differs in more than its layout or whether a new file can be run."""
        if not self.is_delivered(path, is_new=is_new):
            return False
        if not (old and new and old.kind == new.kind == "file" and (old.owner, old.acl) == (new.owner, new.acl)):
            return True
        has_other_values = old.content != new.content and (not old.text or values_in(old.text) != values_in(new.text))
        return has_other_values or bool((old.mode ^ new.mode) & ~(EXECUTABLE if is_new else 0))


def values_in(data: bytes | None) -> list[str]:
    """Return a file's words and numbers, without their order and their formatting."""
    values = []
    for word in re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|[^\W\d]+", (data or b"").decode("latin-1")):
        with suppress(ValueError):
            word = f"{float(word):.3g}" if "." in word else str(int(word))
        values.append(word)
    return sorted(values)
