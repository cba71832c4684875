"""How an agent attempts each kind of native task."""

from collections.abc import Iterator
from contextlib import contextmanager

from gradeproof.agents.agent import Agent
from gradeproof.agents.command import Command
from gradeproof.agents.conversation import Conversation, stopped
from gradeproof.agents.server import Model
from gradeproof.agents.workbench import TOOLS, Workbench
from gradeproof.formats.base import Trial
from gradeproof.formats.native.program import Program
from gradeproof.formats.native.runner import NativeRunner
from gradeproof.formats.native.stand_ins import CommandInEpisode, ModelInEpisode, ModelInWorkspace
from gradeproof.formats.replies import LARGEST, candidate_from_reply
from gradeproof.model.events import Event
from gradeproof.model.limits import Limits
from gradeproof.model.snapshot import Extent, Snapshot
from gradeproof.model.task import Candidate
from gradeproof.sandbox.protocol import WORKSPACE
from gradeproof.sandbox.supervisor import Launch, Supervisor
from gradeproof.util.errors import NotRunError
from gradeproof.util.files import LEFT_OUT, LONGEST_PATH, File

LONGEST = 86_400
WRITING = (
    "Your tools act in a workspace, which becomes the program's folder. When the program is done, reply without "
    "calling a tool."
)


@contextmanager
def attempt(task: NativeRunner, agent: Agent, trial: Trial) -> Iterator[Program]:
    config, prompt = task.config, task.facts.prompt
    if config.kind in ("service", "function"):
        events: list[Event] = []
        try:
            candidate = _written(task, agent, trial, events)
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
    """An agent has the task's caps, but for those on time, which are meant for a finished program."""
    files, needed, seconds = (
        (agent.files, agent.words[:1], agent.seconds) if isinstance(agent, Command) else ((), (), 10)
    )
    room = {"disk_mib": task.config.limits.disk_mib + (sum(len(file.data) for file in files) >> 20)}
    limits = task.config.limits.model_copy(update={"reply_seconds": seconds, "trial_seconds": LONGEST, **room})
    programs = [word for word in needed if "/candidate/" not in word]
    # A policy is about doing the job, and not about writing a program for it.
    with task.sandbox(
        trial, limits, files, programs, observed=task.config.kind in ("episode", "workspace")
    ) as supervisor:
        if supervisor.missing_interpreters:
            raise NotRunError(f"the sandbox has no program {needed[0]}; name one of the image's, or give a file's path")
        yield supervisor, limits


def _written(task: NativeRunner, agent: Agent, trial: Trial, events: list[Event]) -> Candidate:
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
    unchanged = [file for file in candidate.files if file.path == "main.py"] == [
        f for f in starter if f.path == "main.py"
    ]
    return candidate_from_reply(said) if task.config.function and unchanged else candidate


def _work(supervisor: Supervisor, agent: Agent, prompt: str, events: list[Event]) -> str:
    """Gives what a command wrote to stdout."""
    if isinstance(agent, Model):
        conversation = Conversation(agent, TOOLS, events)
        conversation.tell(WRITING, "system")
        conversation.tell(prompt)
        conversation.work(Workbench(supervisor).use)
        return ""
    events.append(Event("attempt", None, "agent", "harness", {"op": "start", "command": list(agent.words)}))
    launch = Launch(agent.words, [WORKSPACE], WORKSPACE, {"WORKSPACE": WORKSPACE})
    output, ending, usage = supervisor.run(launch, prompt.encode(), 4 * LARGEST)
    events.append(Event("response", None, "agent", "agent", {"data": output}))
    events.append(Event("effect", None, "agent", "supervisor", {"ending": ending.model_dump()}))
    events.append(Event("usage", None, "agent", "supervisor", usage))
    if not ending.clean:
        events.append(stopped(None, f"the agent {ending.summary}"))
    return output.decode(errors="replace")


def _candidate(snapshot: Snapshot, limits: Limits) -> Candidate:
    """The workspace as a folder, under the rules for any other candidate."""
    files, defect = [], snapshot.problem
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
