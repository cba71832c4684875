"""Lets an agent attempt a native task: it writes a program, or acts as the program itself."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gradeproof.agents.command import Agent, Command
from gradeproof.agents.conversation import Conversation, arguments_of, stopped
from gradeproof.agents.server import Model, ToolCall
from gradeproof.agents.workbench import TOOLS, Workbench
from gradeproof.code.replies import LARGEST, candidate_from_reply
from gradeproof.formats.base import Trial
from gradeproof.formats.native.program import Program
from gradeproof.formats.native.runner import NativeRunner
from gradeproof.model.events import Event
from gradeproof.model.limits import Ending, Limits
from gradeproof.model.snapshot import Extent, Snapshot
from gradeproof.model.task import Candidate
from gradeproof.sandbox.protocol import WORKSPACE
from gradeproof.sandbox.supervisor import Launch, Supervisor, Talk, Then, Turn
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import LEFT_OUT, LONGEST_PATH, File

TRIAL_SECONDS = 86_400
WRITING = (
    "Your tools act in a workspace, which becomes the program's folder. When the program is done, reply without "
    "calling a tool."
)
DONE = Ending(status=0, exited=True, summary="ended its turn")
IN_EPISODE = (
    "The text below describes a program. Write none: you are that program. Make each action as a call to the tool of "
    "that name. To finish, reply without calling a tool."
)
IN_WORKSPACE = (
    "Do the job yourself, with your tools, which act in the workspace. You need not write a program for it. "
    "When a round's work is done, reply without calling a tool."
)


@contextmanager
def attempt(task: NativeRunner, agent: Agent, trial: Trial) -> Iterator[Program]:
    """Yield the Program to grade: the one that the agent wrote, or the agent standing in for one."""
    config = task.config
    prompt = task.facts.prompt
    if config.kind in ("service", "function"):
        events: list[Event] = []
        try:
            candidate = _write_program(task, agent, trial, events)
        finally:
            trial.record(events)
        trial.keep_candidate(candidate)
        # In a sandbox of its own, so that nothing but the folder comes along.
        with task.started(candidate, trial) as program:
            yield program
    elif isinstance(agent, Command):
        with _sandbox(task, agent, trial) as (supervisor, limits):
            kind = CommandInEpisode if config.kind == "episode" else Program
            yield kind(supervisor, agent.words, limits, prompt, folder=WORKSPACE)
    elif config.kind == "episode":
        yield ModelInEpisode(None, [agent.name], config.limits, prompt, left_out=config.programs_only, model=agent)
    else:
        with _sandbox(task, agent, trial) as (supervisor, limits):
            yield ModelInWorkspace(supervisor, [agent.name], limits, prompt, left_out=config.programs_only, model=agent)


@contextmanager
def _sandbox(task: NativeRunner, agent: Agent, trial: Trial) -> Iterator[tuple[Supervisor, Limits]]:
    """Open a sandbox for an agent, with the task's limits except those on time, which suit a finished program."""
    files, needed = (agent.files, agent.words[:1]) if isinstance(agent, Command) else ((), ())
    seconds = agent.seconds if isinstance(agent, Command) else 10
    room = {"disk_mib": task.config.limits.disk_mib + (sum(len(file.data) for file in files) >> 20)}
    limits = task.config.limits.model_copy(update={"reply_seconds": seconds, "trial_seconds": TRIAL_SECONDS, **room})
    programs = [word for word in needed if "/candidate/" not in word]
    # A policy is about doing the job, and not about writing a program for it.
    observed = task.config.kind in ("episode", "workspace")
    with task.sandbox(trial, limits, files, programs, observed=observed) as supervisor:
        if supervisor.missing_interpreters:
            raise NotRunError(f"the sandbox has no program {needed[0]}; name one of the image's, or give a file's path")
        yield supervisor, limits


def _write_program(task: NativeRunner, agent: Agent, trial: Trial, events: list[Event]) -> Candidate:
    if isinstance(agent, Model) and task.config.function:
        conversation = Conversation(agent, (), events)
        conversation.tell(task.facts.prompt)
        return candidate_from_reply(conversation.listen().text)
    starter = next((noop.files for noop in task.facts.noops if noop.name == "starter"), ())
    with _sandbox(task, agent, trial) as (supervisor, limits):
        supervisor.put(starter)
        said = _work(supervisor, agent, task.facts.prompt, events)
        size = limits.candidate_mib << 20
        candidate = _candidate(supervisor.snapshot(Extent(limits.files, size, size, depth=64)), limits)
    unchanged = not any(file.path == "main.py" for file in set(candidate.files) ^ set(starter))
    return candidate_from_reply(said) if task.config.function and unchanged else candidate


def _work(supervisor: Supervisor, agent: Agent, prompt: str, events: list[Event]) -> str:
    """Let the agent work in the sandbox, and return what a command agent wrote to stdout."""
    if isinstance(agent, Model):
        conversation = Conversation(agent, TOOLS, events)
        conversation.tell(WRITING, "system")
        conversation.tell(prompt)
        conversation.work(Workbench(supervisor).use)
        return ""
    events.append(Event("attempt", None, "agent", "harness", {"op": "start", "command": list(agent.words)}))
    launch = Launch(agent.words, [WORKSPACE], WORKSPACE, {"WORKSPACE": WORKSPACE})
    output, ending, usage, _ = supervisor.run(launch, prompt.encode(), 4 * LARGEST)
    events.append(Event("response", None, "agent", "agent", {"data": output}))
    events.append(Event("effect", None, "agent", "supervisor", {"ending": ending.model_dump()}))
    events.append(Event("usage", None, "agent", "supervisor", usage))
    if not ending.clean:
        events.append(stopped(None, f"the agent {ending.summary}"))
    return output.decode(errors="replace")


def _candidate(snapshot: Snapshot, limits: Limits) -> Candidate:
    """Turn a snapshot of the workspace into a candidate, under the same limits as any other candidate."""
    files = []
    defect = snapshot.problem
    for path, entry in snapshot.entries.items():
        if LEFT_OUT & set(path.split("/")):
            continue
        if entry.kind == "fifo" or entry.kind == "socket" or entry.problem or len(path) > LONGEST_PATH // 4:
            defect = f"{path[:200]} {entry.problem or 'is not a file, a folder or a link, or has too long a path'}"
        else:
            runs = entry.kind == "file" and entry.mode & 0o100
            files.append(File(path, entry.data, "executable" if runs else entry.kind))
    if len(files) > limits.candidate_files:
        defect = f"the workspace holds more than {limits.candidate_files:,} files"
    return Candidate("agent", "submitted", tuple(sorted(files)), defect)


@dataclass(kw_only=True)
class ModelInEpisode(Program):
    model: Model
    _conversation: Conversation = field(init=False)
    _queued: deque[ToolCall] = field(default_factory=deque)
    _pending: ToolCall | None = None

    def start(self, keep: Sequence[str]) -> None:
        self._conversation = Conversation(self.model, self.tools, self.log.events, self.log.case)
        self._conversation.tell(f"{IN_EPISODE}\n\n{self.prompt}", "system")
        self._queued, self._pending = deque(), None

    def talk(self, turns: Sequence[Turn], then: Then) -> Talk:
        with self.waiting():
            replies = [json.dumps(self._action(turn.data.decode().strip())).encode() + b"\n" for turn in turns]
        return Talk(replies, {"close": DONE, "kill": Ending(summary="was stopped"), None: None}[then], {})

    def _action(self, observation: str) -> dict[str, object]:
        if self._pending:
            self._conversation.answer(self._pending, observation)
        else:
            self._conversation.tell(observation)
        if not self._queued:
            reply = self._conversation.listen()
            self._queued.extend(reply.calls)
            if not reply.calls:
                return {"finish": True, "message": reply.text}
        self._pending = call = self._queued.popleft()
        self._conversation.begin(call)
        arguments = arguments_of(call)
        # The service refuses a malformed call, which then costs an action as any refused call does.
        plain = arguments is not None and all(isinstance(value, str) for value in arguments.values())
        return {"tool": call.name, "arguments": arguments if plain else {"malformed": call.arguments}}


class CommandInEpisode(Program):
    """A command agent in an episode. Its stdin carries the protocol, so the first observation holds the prompt."""

    def talk(self, turns: Sequence[Turn], then: Then) -> Talk:
        return super().talk([turn._replace(data=self._with_prompt(turn.data)) for turn in turns], then)

    def _with_prompt(self, line: bytes) -> bytes:
        if json.loads(line)["type"] != "start":
            return line
        return line.rstrip()[:-1] + b',"prompt":' + json.dumps(self.prompt).encode() + b"}\n"


@dataclass(kw_only=True)
class ModelInWorkspace(Program):
    model: Model
    _conversation: Conversation = field(init=False)

    def play_round(self, number: int, prompt: str) -> Ending:
        assert self.supervisor is not None
        if number == 1:
            self._conversation = Conversation(self.model, TOOLS, self.log.events, self.log.case)
            self._conversation.tell(IN_WORKSPACE, "system")
        self._conversation.tell(prompt if number == 1 else prompt.removeprefix(self.prompt).lstrip())
        with self.waiting():
            self._conversation.work(Workbench(self.supervisor, {"WORKSPACE": WORKSPACE, "ROUND": str(number)}).use)
        return DONE
