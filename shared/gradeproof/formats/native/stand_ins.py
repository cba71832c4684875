"""Agents in the program's place, where the work is what they do and not what they write.

The grader drives them as it drives a program, so it judges the same journal.
"""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from gradeproof.agents.conversation import Conversation, arguments_of
from gradeproof.agents.server import Model, ToolCall
from gradeproof.agents.workbench import TOOLS, Workbench
from gradeproof.formats.native.program import Program
from gradeproof.model.ending import Ending
from gradeproof.sandbox.protocol import WORKSPACE
from gradeproof.sandbox.supervisor import Talk, Then, Turn

DONE = Ending(status=0, exited=True, summary="ended its turn")
IN_EPISODE = (
    "The text below describes a program. Write none: you are that program. Make each action as a call to the tool of "
    "that name. To finish, reply without calling a tool."
)
IN_WORKSPACE = (
    "Do the job yourself, with your tools, which act in the workspace. You need not write a program for it. "
    "When a round's work is done, reply without calling a tool."
)


@dataclass(kw_only=True)
class ModelInEpisode(Program):
    model: Model
    _conversation: Conversation = field(init=False)
    _queued: deque[ToolCall] = field(default_factory=deque)
    _under_way: ToolCall | None = None

    def start(self, keep: Sequence[str]) -> None:
        self._conversation = Conversation(self.model, self.tools, self.log.events, self.log.case)
        self._conversation.tell(f"{IN_EPISODE}\n\n{self.prompt}", "system")
        self._queued, self._under_way = deque(), None

    def talk(self, turns: Sequence[Turn], then: Then) -> Talk:
        with self.waiting():
            replies = [json.dumps(self._action(turn.data.decode().strip())).encode() + b"\n" for turn in turns]
        return Talk(replies, {"close": DONE, "kill": Ending(summary="was stopped"), None: None}[then], {})

    def _action(self, observation: str) -> dict[str, object]:
        if self._under_way:
            self._conversation.answer(self._under_way, observation)
        else:
            self._conversation.tell(observation)
        if not self._queued:
            reply = self._conversation.listen()
            self._queued.extend(reply.calls)
            if not reply.calls:
                return {"finish": True, "message": reply.text}
        self._under_way = call = self._queued.popleft()
        self._conversation.begin(call)
        arguments = arguments_of(call)
        # The service refuses a malformed call, which then costs an action as any refused call does.
        plain = arguments is not None and all(isinstance(value, str) for value in arguments.values())
        return {"tool": call.name, "arguments": arguments if plain else {"malformed": call.arguments}}


class CommandInEpisode(Program):
    """Its stdin is the line protocol, so the prompt comes within the first observation."""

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
