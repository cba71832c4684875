"""One trial, stage by stage, in the order in which Harbor does things."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gradeproof.formats.harbor import artifacts
from gradeproof.formats.harbor.layout import Stage
from gradeproof.formats.harbor.offline import MISSING, offline
from gradeproof.formats.harbor.place import CHORE_SECONDS, Place, Ran, opened
from gradeproof.formats.harbor.reward import Rewards, goes_on, grade_of, read_rewards
from gradeproof.model.errors import GraderError, HarnessError, NotRunError
from gradeproof.model.events import Event
from gradeproof.model.files import under, within
from gradeproof.model.grade import Grade
from gradeproof.model.task import Candidate, Trial
from gradeproof.model.text import last_lines

if TYPE_CHECKING:
    from gradeproof.formats.harbor.task import HarborTask

REWARD_FILES = ("/logs/verifier/reward.json", "/logs/verifier/reward.txt")
# A derived candidate skips the reference when this is set, and exits with that status if it cannot do its part.
SOLVED, CANNOT = "GRADEPROOF_SOLVED", 97
NOT_REMOVED = 98
STATE_FILES, STATE_DELETED = "files.tar", "deleted.json"


@dataclass
class Runner:
    task: "HarborTask"
    candidate: Candidate
    trial: Trial
    place: Place
    verifier_seconds: float | None = None  # in place of the task's

    def set_up(self, stage: Stage) -> None:
        """Raises HarnessError if the step's own set-up fails."""
        if stage is not self.task.stages[0]:
            self.place.empty("/logs/verifier", "/logs/agent", "/tests")
        if stage.workdir:
            folder = self.place.put_in_workdir(stage.workdir, stage.agent_user)
            if any(file.path == "setup.sh" for file in stage.workdir):
                done = self.place.run(f"bash {shlex.quote(folder)}/setup.sh", stage.agent_seconds, stage.agent_user)
                if done.status != 0:
                    said = last_lines((done.output + done.errors).decode(errors="replace"))
                    raise HarnessError(f"the setup.sh of the step {stage.name} failed: {said}")
        if stage.healthcheck:
            self.place.await_health(stage.healthcheck, stage.agent_user)

    def solve(self, stage: Stage) -> Ran:
        files = within(f"steps/{stage.name}", self.candidate.files) or self.candidate.files
        if not any(file.path == "solve.sh" for file in files):
            return Ran(0, "")
        variables = {"DEBIAN_FRONTEND": "noninteractive", **self.task.config.solution.env}
        if self.candidate.forked and (state := self.candidate.state):
            self.place.container.put_archive((state / STATE_FILES).read_bytes())
            if deleted := json.loads((state / STATE_DELETED).read_bytes()):
                self.place.run(shlex.join(["rm", "-rf", "--", *deleted]), CHORE_SECONDS, "0")
            variables[SOLVED] = "1"
        self.place.upload(under("solution", files))
        item, script = f"{stage.name}:agent".lstrip(":"), "/solution/solve.sh"
        self.trial.record([Event("attempt", item, script, "harness", {"op": "run", "user": stage.agent_user})])
        ran = self.place.script(script, "/logs/agent/oracle.txt", stage.agent_seconds, stage.agent_user, variables)
        self.trial.record(
            [Event("response", item, script, "candidate", {"data": ran.output.encode(), "status": ran.status})]
        )
        if ran.status == CANNOT and self.candidate.kind in ("corruption", "respelling", "mutant", "control"):
            raise NotRunError(f"it could not change the reference's output{ran.tail}")
        return ran

    def verify(self, stage: Stage) -> tuple[Ran, list[bytes | None]]:
        for hook in stage.collect:
            self.place.run(hook.command, hook.timeout_sec, hook.user)
        if not stage.separate:
            if stage.name:
                self.place.empty("/logs/verifier", "/tests")
            return self._run_tests(self.place, stage)
        found, environment = artifacts.collect(self.place, stage.artifacts), self.trial.environment
        with opened(stage.separate, environment.verifier_images[stage.case], environment, verifies=True) as place:
            artifacts.deliver(place, found)
            return self._run_tests(place, stage)

    def _run_tests(self, place: Place, stage: Stage) -> tuple[Ran, list[bytes | None]]:
        verifier, script, remove = stage.verifier, "/tests/test.sh", f"rm -f {' '.join(REWARD_FILES)}"
        if stage.tests_in_image:
            place.run(f"chmod +x {script}", CHORE_SECONDS, "0")
        else:
            place.upload(under("tests", stage.tests))
        self.trial.record([Event("attempt", stage.case, script, "harness", {"op": "run", "user": verifier.user})])
        how = (script, "/logs/verifier/test-stdout.txt", self.verifier_seconds or verifier.timeout_sec, verifier.user)
        ran = place.script(*how, verifier.env, first=f"{remove} 2>/dev/null || exit {NOT_REMOVED}")
        if ran.status == NOT_REMOVED and not ran.output:
            place.run(remove, CHORE_SECONDS, "0")
            ran = place.script(*how, verifier.env)
        as_json = place.container.read(REWARD_FILES[0], 65_536)
        files = [as_json, None if as_json is not None else place.container.read(REWARD_FILES[1], 65_536)]
        events = [Event("response", stage.case, script, "grader", {"data": ran.output.encode(), "status": ran.status})]
        for path, data in zip(REWARD_FILES, files, strict=True):
            events += (
                [] if data is None else [Event("effect", stage.case, script, "harness", {"path": path, "data": data})]
            )
        self.trial.record(events)
        return ran, files

    def grade(self) -> Grade:
        results, notes, clues = list[tuple[Rewards, str]](), list[str](), dict[str, object]()
        for stage in self.task.stages:
            try:
                self.set_up(stage)
            except HarnessError as error:
                if not results:
                    raise
                notes.append(str(error))
                break
            solution = self.solve(stage)
            ran, files = self.verify(stage)
            notes += _notes(self.candidate, stage, solution)
            try:
                if ran.status is None:
                    raise GraderError(f"tests/test.sh overran verifier.timeout_sec ({stage.verifier.timeout_sec:g} s)")
                results.append((read_rewards(*files), ran.tail))
            except GraderError as error:
                broken = Grade(
                    score=None, fault="grader", reason=f"{error}{ran.tail}{_crlf(stage.script, 'tests/test.sh')}"
                )
                return broken.model_copy(update={"notes": tuple(notes), **self._clues(stage, solution, ran)})
            if not clues and not grade_of([stage], results[-1:], "mean").resolved:
                clues = self._clues(stage, solution, ran)
            if not goes_on(stage, results[-1][0]):
                break
        grade = grade_of(self.task.stages, results, self.task.config.multi_step_reward_strategy)
        return grade.model_copy(update={"notes": tuple(notes), **clues})

    def _clues(self, stage: Stage, solution: Ran, verifier: Ran) -> dict[str, object]:
        """Why a trial that fell short may not be the candidate's fault, or the task's."""
        environment, clues = self.trial.environment, dict[str, object]()
        if found := offline(stage.script, verifier, solution, has_network=bool(environment.network)):
            clues = {"network_error": found[0], "offline": found[1]}
        stood_in = any(image.substituted for image in environment.images)
        if solution.status is None:
            clues["doubt"] = "solve.sh ran out of time, which may be this machine's doing"
        elif stood_in and (MISSING.search(solution.output) or "command not found" in verifier.output):
            clues["doubt"] = "a program or a module is missing, which may be the doing of the stand-in base image"
        return clues


def _notes(candidate: Candidate, stage: Stage, solution: Ran) -> list[str]:
    if solution.status == 0:
        return []
    how = "ran out of time" if solution.status is None else f"exited with status {solution.status}"
    script = next((file.data for file in candidate.files if file.path == "solve.sh"), b"").decode(errors="replace")
    return [f"{stage.name} solve.sh {how}{solution.tail}{_crlf(script, 'solve.sh')}".lstrip()]


def _crlf(script: str, name: str) -> str:
    return f"\n{name} has CRLF line ends, which break it under Harbor too; save it with LF" * ("\r\n" in script)


@contextmanager
def started(task: "HarborTask", candidate: Candidate, trial: Trial) -> Iterator[Runner]:
    environment, shares = trial.environment, any(not stage.separate for stage in task.stages)
    assert environment.image is not None
    with opened(task.site, environment.image, environment, verifies=shares) as place:
        if check := task.site.settings.healthcheck:
            place.await_health(check)
        yield Runner(task, candidate, trial, place)
