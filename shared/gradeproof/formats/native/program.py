"""A native submission: a program in its sandbox, which the cases of one trial start in turn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gradeproof.formats.native.clock import off_the_clock
from gradeproof.model.ending import Ending
from gradeproof.model.errors import HarnessError
from gradeproof.model.limits import Limits
from gradeproof.sandbox.supervisor import Supervisor, Talk, Then, Turn


@dataclass
class Program:
    supervisor: Supervisor | None
    command: Sequence[str]
    limits: Limits
    # Once this is set, the program is not started, and the remaining checks fail for this reason.
    refusal: str | None = None
    breaches: int = 0
    # Kept, so that a grader which swallows the error cannot turn it into the candidate's failure.
    failure: HarnessError | None = None

    def start(self, *, keep_state: bool) -> Ending | None:
        """Gives an ending at once if the program is not to be started."""
        if self.refusal or not self.supervisor:
            return Ending(summary=f"was not started: {self.refusal}")
        with self._waiting():
            self.supervisor.start(self.command, keep_state=keep_state)
        return None

    def talk(self, turns: Sequence[Turn], then: Then) -> Talk:
        assert self.supervisor is not None
        with self._waiting():
            talk = self.supervisor.talk(turns, then)
        if talk.ending and (cap := talk.ending.cap):
            self.breaches += 1
            if cap == "trial_time" or self.breaches == self.limits.breaches:
                self.refusal = f"it had passed its caps too often, last {self.limits.describe(cap)}"
        return talk

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        try:
            with off_the_clock():
                yield
        except HarnessError as error:
            self.failure = error
            raise
