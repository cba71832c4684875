"""Runs one trial of a container task: for each stage the solution and then the verifier, in Harbor's order."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from gradeproof.evidence.journal.redaction import Redaction
from gradeproof.formats.base import Trial
from gradeproof.formats.container.artifacts import collected, deliver
from gradeproof.formats.container.config import resolved
from gradeproof.formats.container.containers import TaskContainer, opened
from gradeproof.formats.container.downloads import REPLAY, has_downloads, offline_variables
from gradeproof.formats.container.failures import failed_tests
from gradeproof.formats.container.layout import REFERENCE, Layout, Stage
from gradeproof.formats.container.offline import MISSING, NO_TERMINAL, offline
from gradeproof.formats.container.prefetch import install
from gradeproof.formats.container.reward import StageResult, goes_on, grade_of, read_rewards, score_of
from gradeproof.formats.container.scripts import Invocation, Ran, StaleResultError, run_script
from gradeproof.model.events import Event
from gradeproof.model.grade import ROUNDING, Grade
from gradeproof.model.task import Candidate, Warm
from gradeproof.sandbox.machine import COMMAND_SECONDS
from gradeproof.util.errors import GraderError, HarnessError, MachineBusyError, NotRunError
from gradeproof.util.files import File, under, within
from gradeproof.util.text import last_lines

REWARD_FILES = ("/logs/verifier/reward.json", "/logs/verifier/reward.txt")
TEST_LOG = "/logs/verifier/test-stdout.txt"
SOLVED = "GRADEPROOF_SOLVED"  # This variable tells a derived candidate that the reference's files are there already.
WARM = "GRADEPROOF_WARM"  # This one has the commands that a warm verifier runs in place of its set-up.
CANNOT = 97  # the exit status of a derived candidate that could not make its change
# A third of a short run of pytest goes into wording failures and into collecting garbage. Only a habit's are shown.
QUICK_PYTEST = "-x --tb=native --assert=plain -p no:unraisableexception"
KNOWN_WRONG = ("noop", "bug", "cheat", "junk", "trick", "corruption", "mutant", "shortcut")
# How a script sets a timeout, waits or reads a clock, and how a program says that its own timeout has tripped.
CLOCK = re.compile(rb"time|sleep|wait|alarm|deadline|elapsed|duration|seconds|perf_counter|\b(date|now|ulimit)\b", re.I)
DISAGREES = (
    "its result.json has the reward {:g}, and its artifacts get {:g} here; list all that it changed as artifacts"
)


@dataclass
class ContainerTrial:
    task: Layout
    candidate: Candidate
    trial: Trial
    container: TaskContainer
    verifier_seconds: float | None = None  # overrides the task's time limit
    _watching: Callable[[TaskContainer], AbstractContextManager[str]] | None = None
    _verifier_starved: bool = False
    _said_time: bool = False  # a script's output spoke of time

    @property
    def _runs_reference(self) -> bool:
        return any(file.path.endswith(REFERENCE) for file in self.candidate.files)

    @property
    def _warm(self) -> Warm:
        return _warm_of(self.candidate, self.trial)

    def _limit(self, seconds: float) -> float:
        """Return the time limit of a script, which is shorter in a wrong candidate's quick trial."""
        return min(seconds, self._warm.seconds or seconds) if self.candidate.kind in KNOWN_WRONG else seconds

    def set_up(self, stage: Stage) -> None:
        """Prepare the container for a stage. Raise HarnessError if the stage's setup.sh or health check fails."""
        if stage is not self.task.stages[0]:
            self.container.empty("/logs/verifier", "/logs/agent", "/tests")
        if stage.workdir:
            folder = self.container.put_in_workdir(stage.workdir, stage.agent_user)
            if any(file.path == "setup.sh" for file in stage.workdir):
                done = self.container.run(f"bash {shlex.quote(folder)}/setup.sh", stage.agent_seconds, stage.agent_user)
                self.container.may_have_processes = True
                if done.status != 0:
                    said = last_lines(done.said)
                    raise HarnessError(f"the setup.sh of the step {stage.name} failed: {said}")
        if stage.healthcheck:
            self.container.await_health(stage.healthcheck, stage.agent_user)

    def solve(self, stage: Stage) -> Ran:
        """Run the candidate's solve.sh for a stage."""
        self.container.pause()
        files = within(f"steps/{stage.name}", self.candidate.files) or self.candidate.files
        if not any(file.path == "solve.sh" for file in files):
            return Ran(0, "")
        variables = {"DEBIAN_FRONTEND": "noninteractive", **self.task.config.solution.env}
        if self.candidate.forked and self.candidate.state:
            variables[SOLVED] = "1"
        files = tuple(_without(self._warm.installs, file) for file in files)
        self.container.files += under("solution", files)
        if scripts := tuple(file for file in files if file.path == stage.oracle):
            self.container.files += under("oracle", scripts)
        item, script = f"{stage.name}:agent".lstrip(":"), "/solution/solve.sh"
        self.trial.record([Event("attempt", item, script, "harness", {"op": "run", "user": stage.agent_user})])
        call = Invocation(
            script, "/logs/agent/oracle.txt", self._limit(stage.agent_seconds), stage.agent_user, variables
        )
        ran = run_script(self.container, call._replace(before=REPLAY))
        self.container.pause()
        self._said_time |= bool(CLOCK.search(ran.output.encode()))
        response = {"data": ran.output.encode(), "status": ran.status}
        self.trial.record([Event("response", item, script, "candidate", response)])
        derived = ("corruption", "respelling", "mutant", "shortcut", "habit", "control")
        is_pinned = self.candidate.kind in ("bug", "alternative") and self._runs_reference
        if ran.status == CANNOT and (self.candidate.kind in derived or is_pinned):
            raise NotRunError(f"it could not change the reference's output{ran.tail}")
        return ran

    def verify(self, stage: Stage) -> Ran:
        """Run a stage's tests, in the agent's container or in a separate one that gets the artifacts."""
        for hook in stage.verifier.collect:
            self.container.run(hook.command, hook.timeout_sec, hook.user)
        if not stage.separate:
            if stage.name:
                self.container.empty("/logs/verifier", "/tests")
            return self._run_tests(self.container, stage)
        environment = self.trial.environment
        with (
            collected(self.container, stage.artifacts) as found,
            opened(
                stage.separate,
                environment.verifier_images[stage.case],
                environment,
                verifies=True,
                software=self._warm.layer,
            ) as container,
        ):
            deliver(container, found)
            container.pause()
            return self._run_tests(container, stage)

    def _run_tests(self, container: TaskContainer, stage: Stage) -> Ran:
        verifier, path, warm = stage.verifier, f"/tests/{stage.entry}", self._warm
        if not warm.layer:
            install(container, stage)
        if stage.tests_in_image:
            container.run(f"chmod +x {path}", COMMAND_SECONDS, "0")
        else:
            container.files += under("tests", tuple({f.path: f for f in (*stage.tests, *warm.scripts)}.values()))
        container.restore_log_folders()
        self.trial.record([Event("attempt", stage.case, path, "harness", {"op": "run", "user": verifier.user})])
        seconds = self.verifier_seconds or self._limit(verifier.timeout_sec)
        results = () if stage.parser else REWARD_FILES
        variables = verifier.env | (offline_variables(stage.script) if self.trial.environment.prefetch else {})
        if stage.all_must_pass and self.candidate.forked:
            variables = {"PYTEST_ADDOPTS": "-x" if self.candidate.kind == "habit" else QUICK_PYTEST, **variables}
        with self._watching(container) if self._watching else nullcontext(":") as watch:
            before = f"{_switch_on(warm)}; {watch}"
            call = Invocation(stage.command, TEST_LOG, seconds, verifier.user, variables, results, before)
            ran = run_script(container, call)
        if stage.parser and ran.status is not None:
            ran = ran._replace(result=(TEST_LOG, ran.output.encode()))
        self._said_time |= bool(CLOCK.search(ran.output.encode()))
        self._verifier_starved |= container.machine.starved
        events = [Event("response", stage.case, path, "grader", {"data": ran.output.encode(), "status": ran.status})]
        if ran.result:
            events.append(Event("effect", stage.case, path, "harness", self._effect(ran)))
        self.trial.record(events)
        return ran

    def _effect(self, ran: Ran) -> dict[str, Any]:
        """Return what the journal keeps of a verifier's result, from which `result_in` computes the rewards."""
        if not ran.result:
            return {}
        key = self.trial.environment.reward_key
        return {"path": ran.result[0], "data": ran.result[1]} | ({"reward_key": key} if key else {})

    def _damage(self, stage: Stage, error: NotRunError) -> str | None:
        """Say what the candidate did to keep a shared verifier from starting, or return None if that is not shown."""
        if stage.separate or not self.candidate.files:
            return None
        if isinstance(error, StaleResultError):
            return f"solve.sh left {error}" if self.container.machine.changes().keys() & set(REWARD_FILES) else None
        # Bash ran solve.sh for this user a moment ago.
        done = self.container.run("true", COMMAND_SECONDS, stage.agent_user)
        said = last_lines(done.said)
        return None if done.status in (0, None) else f"after solve.sh, the container can run no command: {said}"

    def grade(self) -> Grade:
        """Run the stages until one ends the trial, and return the grade."""
        grade = self._run_stages()
        if not grade.full_marks and (self.candidate.kind not in KNOWN_WRONG or self._may_depend_on_time(grade)):
            self.raise_if_starved()
        if recorded := self.candidate.recorded_rewards:
            with suppress(GraderError, NotRunError):  # Harbor's rewards make no score.
                theirs = score_of(read_rewards(recorded, None, self.trial.environment.reward_key))
                if grade.score is not None and abs(theirs - grade.score) > ROUNDING:
                    return grade.model_copy(update={"ambiguity": DISAGREES.format(theirs, grade.score)})
        return grade

    def _may_depend_on_time(self, grade: Grade) -> bool:
        """Return False if the trial got a score, and neither its scripts nor their output show any use of a clock."""
        if grade.score is None or self._said_time or any(stage.tests_in_image for stage in self.task.stages):
            return True
        files = [
            *self.candidate.files,
            *(file for stage in self.task.stages for file in (*stage.tests, *stage.workdir)),
        ]
        return any(file.on_disk or CLOCK.search(file.data) for file in files)

    def observe(self, watching: Callable[[TaskContainer], AbstractContextManager[str]]) -> None:
        """Run the stages for what `watching` sees of the verifier. It yields a command for that shell to run first."""
        self._watching = watching
        self._run_stages()

    def raise_if_starved(self) -> None:
        """Call this after a failure, which is no evidence if a timeout in the task's own scripts may have caused it."""
        if self.container.machine.starved or self._verifier_starved:
            raise MachineBusyError("the trial failed after its scripts spent most of their time waiting for a CPU")

    def _run_stages(self) -> Grade:
        results, notes, clues = list[StageResult](), list[str](), dict[str, object]()
        strategy = self.task.config.multi_step_reward_strategy
        for stage in self.task.stages:
            try:
                self.set_up(stage)
            except HarnessError as error:
                if not results or strategy == "final" or isinstance(error, MachineBusyError):
                    raise
                notes.append(str(error))
                break
            solution = self.solve(stage)
            notes += _notes(self.candidate, stage, solution)
            try:
                ran = self.verify(stage)
            except NotRunError as error:
                if not (damage := self._damage(stage, error)):
                    raise
                results.append(self._unrewarded(stage, damage))
                break
            try:
                if ran.status is None:
                    setting = "max_test_timeout_sec" if stage.parser else "verifier.timeout_sec"
                    limit = f"{setting} ({stage.verifier.timeout_sec:g} s)"
                    if (seconds := self._limit(stage.verifier.timeout_sec)) < stage.verifier.timeout_sec:
                        limit = f"the {seconds:.0f} s that a wrong candidate gets from a quick start"
                    raise GraderError(f"{stage.label} overran {limit}", cause="time limit")
                results.append(result_in(stage, self._effect(ran))._replace(tail=ran.tail))
            except GraderError as error:
                reason = f"{error}{ran.tail}{_crlf(stage.script, stage.label)}"
                # Harbor still averages the earlier steps, and Terminal-Bench counts a timeout as a failure.
                has_score = (results and strategy == "mean") or (stage.parser and not self.verifier_seconds)
                if has_score and self.candidate.kind not in ("reference", "alternative", "noop"):
                    results.append(self._unrewarded(stage, reason))
                    break
                broken = Grade(score=None, fault="grader", cause=error.cause, reason=reason, notes=tuple(notes))
                return broken.model_copy(update=self._clues(stage, solution, ran, is_broken=True))
            if not clues and not grade_of([stage], results[-1:], "mean").resolved:
                clues = self._clues(stage, solution, ran)
            if not goes_on(stage, results[-1].rewards):
                break
        grade = grade_of(self.task.stages, results, strategy)
        return grade.model_copy(update={"notes": tuple(notes), **clues})

    def _unrewarded(self, stage: Stage, why: str) -> StageResult:
        self.trial.record([Event("effect", stage.case, "/solution/solve.sh", "harness", {"damage": why})])
        return result_in(stage, {"damage": why})

    def _clues(self, stage: Stage, solution: Ran, verifier: Ran, *, is_broken: bool = False) -> dict[str, object]:
        """Return the fields of a grade that say why a failure may be neither the candidate's fault nor the task's."""
        environment, clues = self.trial.environment, dict[str, object]()
        network = {"has_network": bool(environment.network), "prefetched": bool(environment.prefetch)}
        replayed = bool(environment.solution_prefetch)
        if found := offline(stage.script, verifier, solution, label=stage.label, replayed=replayed, **network):
            clues = {"network_error": found[0], "offline": found[1]}
        if self.candidate.kind in ("submitted", "habit"):
            clues["failures"] = failed_tests(verifier.output)
        stood_in = any(image.substituted for image in environment.images)
        is_reference = self.candidate.kind == "reference"
        if solution.status is None:
            clues["doubt"] = "solve.sh ran out of time, which may be this machine's doing"
        elif stood_in and (MISSING.search(solution.output) or "command not found" in verifier.output):
            clues["doubt"] = "a program or a module is missing, which may be the doing of the stand-in base image"
        elif stood_in and is_reference and not is_broken:
            clues["doubt"] = "it ran on a stand-in base image, and may pass on the real one"
        elif replayed and not self._runs_reference and any(map(has_downloads, self.candidate.files)):
            clues["doubt"] = "its downloads were replayed offline, and it may pass with a network"
        elif stage.parser and NO_TERMINAL.search(solution.output + verifier.output):
            clues["doubt"] = "a program wanted a terminal, which it has under Terminal-Bench and not here"
        return clues


def result_in(stage: Stage, effect: Mapping[str, Any]) -> StageResult:
    """Compute a stage's result from the journal's record of it. Raise GraderError if it holds no valid reward."""
    if damage := effect.get("damage"):
        return StageResult({"reward": 0}, damage=damage)
    if stage.parser:
        return StageResult({"reward": stage.parser(effect.get("data", b"").decode(errors="replace"))})
    as_json, as_text = (effect["data"] if effect.get("path") == path else None for path in REWARD_FILES)
    return StageResult(read_rewards(as_json, as_text, effect.get("reward_key")))


def _notes(candidate: Candidate, stage: Stage, solution: Ran) -> list[str]:
    if solution.status == 0:
        return []
    how = "ran out of time" if solution.status is None else f"exited with status {solution.status}"
    script = next((file.data for file in candidate.files if file.path == "solve.sh"), b"").decode(errors="replace")
    return [f"{stage.name} solve.sh {how}{solution.tail}{_crlf(script, 'solve.sh')}".lstrip()]


def _crlf(script: str, name: str) -> str:
    return f"\n{name} has CRLF line ends, which break it under Harbor too; save it with LF" if "\r\n" in script else ""


def _warm_of(candidate: Candidate, trial: Trial) -> Warm:
    """Return what a trial starts from. Only the overlay runner can start from a layer of software."""
    warm = candidate.warm if candidate.forked and candidate.warm else Warm()
    return warm if trial.environment.sandbox == "bwrap" else Warm(seconds=warm.seconds)


def _without(commands: Sequence[str], file: File) -> File:
    """Return a file of a solution in which these commands do nothing."""
    for command in sorted(commands, key=len, reverse=True) if file.path.endswith(".sh") else ():
        file = file._replace(data=file.data.replace(command.encode(errors="surrogateescape"), b"true"))
    return file


def _switch_on(warm: Warm) -> str:
    """Return the command that lets a verifier skip its set-up, unless the solution left something in its place."""
    paths = [(shlex.quote(path), target) for path, target in warm.links]
    linking = "".join(f"[ -e {path} ] || ln -s {target} {path}; " for path, target in paths)
    taken = "".join(f"[ -e {path} ] || [ -L {path} ] || " for path, _ in paths)
    return f"{taken}export {WARM}={shlex.quote(linking + ':')}" if warm.scripts else ":"


@contextmanager
def started(task: Layout, candidate: Candidate, trial: Trial) -> Iterator[ContainerTrial]:
    assert trial.environment.image is not None
    if candidate.kind == "submitted":  # It may be one that a run stored. It gets back only what it could read anyway.
        allowed = trial.environment.variables
        seen = resolved({**task.site.settings.env, **task.config.solution.env}, allowed).values()
        own = Redaction(name for name in allowed if any(os.environ[name] in value for value in seen))
        candidate = replace(candidate, files=own.restore(candidate.files))
    is_shared = any(not stage.separate for stage in task.stages)
    state = candidate.state if candidate.forked else None
    software = _warm_of(candidate, trial).layer if is_shared else None
    with opened(
        task.site, trial.environment.image, trial.environment, verifies=is_shared, state=state, software=software
    ) as container:
        if check := task.site.settings.healthcheck:
            container.await_health(check)
        yield ContainerTrial(task, candidate, trial, container)
