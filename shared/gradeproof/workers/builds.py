"""Prepares tasks in worker processes of this machine, so that their builds overlap with each other and with trials."""

from dataclasses import dataclass, replace
from typing import Any

from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import Task
from gradeproof.model.setup import Setup
from gradeproof.model.task import Environment
from gradeproof.util.errors import HarnessError, UsageError, reason_for
from gradeproof.workers.worker import tell

REPORTED = ("notes", "no_overlay")  # the fields of an Environment that may quote a script
_shared: dict[object, Any] = {}  # in a worker: `Setup.shared`, from one task of the run to the next


def prepare(task: Task, setup: Setup) -> Environment:
    """Prepare a task. That may run its scripts with the allowed variables, so what it reports is redacted."""
    with (redaction := Redaction(setup.variables)).of_errors():
        environment = task.prepare(setup)
    return environment.model_copy(update={name: redaction.redact(getattr(environment, name)) for name in REPORTED})


@dataclass(frozen=True)
class BuildJob:
    task: Task
    setup: Setup
    owner = None  # so any build may use any worker

    @classmethod
    def of(cls, task: Task, setup: Setup) -> "BuildJob":
        return cls(task, replace(setup, progress=tell, base_images=dict(setup.base_images)))

    def __call__(self) -> Environment | Exception:
        self.setup.shared.update(_shared)
        try:
            return prepare(self.task, self.setup)
        except Exception as error:
            return (UsageError if isinstance(error, UsageError) else HarnessError)(reason_for(error))
        finally:
            _shared.update(self.setup.shared)

    def lost(self, exit_code: int) -> Exception:
        return HarnessError(f"the process that built its image ended with status {exit_code}")
