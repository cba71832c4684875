"""Starts, talks to and stops one candidate's program in its sandbox, for all the cases of a trial."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gradeproof.evidence.journal.view import CaseLog
from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.formats.native.clock import off_the_clock
from gradeproof.model.events import Event
from gradeproof.model.limits import Ending, Limits
from gradeproof.model.task import Tool
from gradeproof.sandbox.protocol import CANDIDATE, STATE, WORKSPACE
from gradeproof.sandbox.supervisor import Launch, Ran, Supervisor, Talk, Then, Turn
from gradeproof.util.errors import HarnessError

OUTPUT_KEPT = 16 << 10


@dataclass
class Program:
    supervisor: Supervisor | None
    command: Sequence[str]
    limits: Limits
    prompt: str = ""
    folder: str = CANDIDATE  # where a round starts
    left_out: tuple[str, ...] = ()  # the cases that it is not asked
    # Once this is set, the program is not started, and the remaining checks fail for this reason.
    refusal: str | None = None
    seconds: float | None = None  # in place of the time for a reply
    talks: int = 0
    most_talks: int | None = None  # after so many it is killed, and not started again
    breaches: int = 0
    running: bool = False
    # Kept, so that a grader which swallows the error cannot turn it into the candidate's failure.
    failure: HarnessError | None = None
    log: CaseLog = field(default_factory=CaseLog)  # of the case under way
    tools: Sequence[Tool] = ()  # of the episode under way

    def begin_case(self, log: CaseLog) -> None:
        self.log = log
        if self.recorder:
            self.recorder.begin_case(log.events.extend, log.case)

    @property
    def recorder(self) -> Recorder | None:
        return self.supervisor.recorder if self.supervisor else None

    def begin_call(self, op: str) -> tuple[str, list[str]]:
        """Log a start of the program. Return its id, and the folders that keep their contents from earlier starts."""
        keep = [STATE] * bool(self.log.starts) + [WORKSPACE] * self.log.has_workspace
        call = self.log.start(op, self.command)
        if self.recorder:
            self.recorder.call = call
        return call, keep

    def start(self, keep: Sequence[str]) -> Ending | None:
        """Start the program. If it is refused, return the ending that says why."""
        self.stop()
        if self.refusal or not self.supervisor:
            return self._not_started()
        with self.waiting():
            self.supervisor.start(Launch(self.command, keep, seconds=self.seconds))
        self.running = True
        return None

    def talk(self, turns: Sequence[Turn], then: Then) -> Talk:
        assert self.supervisor is not None
        if self.most_talks is not None and self.talks >= self.most_talks:
            turns, then, self.refusal = [], "kill", "only the case's opening was wanted"
        self.talks += 1
        with self.waiting():
            talk = self.supervisor.talk(turns, then)
        if talk.ending:
            self._ended(talk.ending)
        return talk

    def stop(self) -> None:
        """Kill a shared start that an earlier case left running."""
        if self.running:
            self.talk([], "kill")

    def play_round(self, number: int, prompt: str) -> Ending:
        log = self.log
        call, keep = self.begin_call("start")
        ran = Ran(b"", self._not_started(), {})
        launch = Launch(self.command, keep, self.folder, {"WORKSPACE": WORKSPACE, "ROUND": str(number)}, self.seconds)
        if self.supervisor and not self.refusal:
            with self.waiting():
                ran = self.supervisor.run(launch, prompt.encode(), OUTPUT_KEPT)
            self._ended(ran.ending)
            log.events.append(Event("attempt", log.case, f"{call}.1", "grader", {"data": prompt.encode()}, call))
            log.events.append(Event("response", log.case, f"{call}.1", "candidate", {"data": ran.output}, call))
        log.end(call, ran.ending, ran.usage, self.limits)
        return ran.ending

    @contextmanager
    def waiting(self) -> Iterator[None]:
        try:
            with off_the_clock():
                yield
        except HarnessError as error:
            self.failure = error
            raise

    def _not_started(self) -> Ending:
        return Ending(summary=f"was not started: {self.refusal}")

    def _ended(self, ending: Ending) -> None:
        self.running = False
        if cap := ending.cap:
            self.breaches += 1
            if cap == "trial_time" or self.breaches == self.limits.breaches:
                self.refusal = f"it had exceeded its limits too often, most recently {self.limits.describe(cap)}"
