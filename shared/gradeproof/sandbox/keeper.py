"""Keeps one sandbox from trial to trial, for grading that is too frequent to make one each time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from gradeproof.sandbox.supervisor import Supervisor
from gradeproof.util.errors import HarnessError
from gradeproof.util.files import Files

# What cannot be cleared, such as closed ports that the kernel still holds, cannot pile up for longer than this.
MOST_TRIALS = 200


class Keeper(ExitStack):
    """After each trial, every process is killed and every writable folder emptied, as between two cases."""

    _supervisor: Supervisor | None = None
    _trials = 0

    @contextmanager
    def lend(self, files: Files, make: Callable[[], AbstractContextManager[Supervisor]]) -> Iterator[Supervisor]:
        """`make` gives a new sandbox that holds the files, when there is none to reuse."""
        supervisor, self._supervisor = self._supervisor, None
        if not (supervisor and self._trials < MOST_TRIALS and _loads(supervisor, files)):
            self.close()
            supervisor, self._trials = self.enter_context(make()), 0
        self._trials += 1
        try:
            yield supervisor
            self._supervisor = supervisor if _loads(supervisor, ()) else None
        finally:
            if not self._supervisor:
                self.close()


def _loads(supervisor: Supervisor, files: Files) -> bool:
    try:
        supervisor.load(files)
    except HarnessError:
        return False
    return True
