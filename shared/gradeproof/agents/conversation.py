"""A chat with a model, in which every message and tool call is also recorded as a journal event."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from gradeproof.agents.server import INCOMPLETE, Message, Reply, ToolCall
from gradeproof.model.events import Event, Kind
from gradeproof.model.grade import Usage
from gradeproof.model.task import Tool
from gradeproof.util.errors import ModelError


class Completer(Protocol):
    """A model, or something that stands between a conversation and one."""

    @property
    def name(self) -> str: ...

    @property
    def max_turns(self) -> int: ...

    def complete(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> Reply: ...


@dataclass
class Conversation:
    """Holds the message history sent to the model, and appends an event to `events` for each message."""

    model: Completer
    tools: Sequence[Tool]
    events: list[Event]
    case: str | None = None
    actor: str = "agent"
    _messages: list[Message] = field(default_factory=list)
    _fewest_tokens: int = 0  # that the next prompt can have

    def tell(self, text: str, role: str = "user") -> None:
        self._messages.append({"role": role, "content": text})
        # A new turn may drop earlier reasoning from the prompt, so the last count is no bound.
        self._fewest_tokens = sum(len(message["content"].split()) for message in self._messages)
        self._record("attempt", "harness", {"op": "tell", "role": role, "data": text.encode()})

    def listen(self) -> Reply:
        """Request the model's next reply and add it to the history. Raises ModelError for an incomplete reply."""
        started = time.monotonic()
        reply = self.model.complete(self._messages, self.tools)
        problem = INCOMPLETE.get(reply.finish_reason)
        self._record("response", self.actor, {"data": reply.text.encode(), "cut_off": bool(problem)})
        self._record("usage", self.actor, {"tokens": reply.usage, "seconds": round(time.monotonic() - started, 3)})
        if problem:
            # Half a program or half a command must not run, and asking again would favour short replies.
            raise ModelError(f"the reply of {self.model.name} (finish reason {reply.finish_reason}) {problem}")
        if reply.may_cut_prompt and (read := Usage.from_provider(reply.usage or {}).prompt_tokens):
            if read < self._fewest_tokens:
                fix = "start it with a larger context, such as OLLAMA_CONTEXT_LENGTH=64000"
                raise ModelError(f"Ollama cut the prompt of {self.model.name} to {read:,} tokens; {fix}")
            self._fewest_tokens = read
        message: Message = {"role": "assistant", "content": reply.text, **reply.echoed}
        if reply.calls:
            message["tool_calls"] = list(map(_for_history, reply.calls))
        self._messages.append(message)
        return reply

    def begin(self, call: ToolCall) -> None:
        self._record("attempt", self.actor, {"op": "tool", "name": call.name, "data": call.arguments.encode()}, call)

    def answer(self, call: ToolCall, result: str) -> None:
        self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        self._fewest_tokens += 1 + len(result.split())
        self._record("response", "tool", {"data": result.encode()}, call)

    def work(self, use: Callable[[ToolCall], str]) -> None:
        """Run the model's tool calls with `use`, until a reply has no call or `max_turns` is reached."""
        for _ in range(self.model.max_turns):
            if not (calls := self.listen().calls):
                return
            for call in calls:
                self.begin(call)
                self.answer(call, use(call))
        self.events.append(stopped(self.case, f"the model was stopped after {self.model.max_turns} turns"))

    def _record(self, kind: Kind, actor: str, value: dict[str, Any], call: ToolCall | None = None) -> None:
        self.events.append(Event(kind, self.case, call.id if call else None, actor, value))


def stopped(case: str | None, why: str) -> Event:
    """Return the event which says that an agent was stopped early. Its work so far is still graded."""
    return Event("decision", case, None, "harness", {"stopped": True}, reason=why)


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """Return a tool call's arguments, or None if they are not a JSON object."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _for_history(call: ToolCall) -> dict[str, Any]:
    """Format a tool call for the history. Malformed arguments become `{}`, or servers refuse every later request."""
    arguments = "{}" if arguments_of(call) is None else call.arguments
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}} | call.echoed
