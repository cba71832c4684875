"""One conversation with a model. All that is said lands in the journal."""

import json
import time
from collections.abc import Callable, Sequence
from typing import Any

from gradeproof.agents.server import Message, Model, Reply, ToolCall
from gradeproof.model.events import Event, Kind
from gradeproof.model.tool import Tool
from gradeproof.util.errors import ModelError


class Conversation:
    def __init__(
        self, model: Model, tools: Sequence[Tool], events: list[Event], case: str | None = None, actor: str = "agent"
    ) -> None:
        self._model, self._tools, self._events, self._case, self._actor = model, tools, events, case, actor
        self._messages: list[Message] = []

    def tell(self, text: str, role: str = "user") -> None:
        self._messages.append({"role": role, "content": text})
        self._note("attempt", "harness", {"op": "tell", "role": role, "data": text.encode()})

    def listen(self) -> Reply:
        started = time.monotonic()
        reply = self._model.complete(self._messages, self._tools)
        self._note("response", self._actor, {"data": reply.text.encode(), "cut_off": reply.cut_off})
        self._note("usage", self._actor, {"tokens": reply.usage, "seconds": round(time.monotonic() - started, 3)})
        if reply.cut_off:
            # Half a program or half a command must not run, and asking again would favour short replies.
            raise ModelError(
                f"the reply of {self._model.name} was cut off at its limit on tokens; "
                "raise --max-tokens, or the server's context size"
            )
        message: Message = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message["tool_calls"] = list(map(_repeated, reply.calls))
        self._messages.append(message)
        return reply

    def begin(self, call: ToolCall) -> None:
        self._note("attempt", self._actor, {"op": "tool", "name": call.name, "data": call.arguments.encode()}, call)

    def answer(self, call: ToolCall, result: str) -> None:
        self._messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        self._note("response", "tool", {"data": result.encode()}, call)

    def work(self, use: Callable[[ToolCall], str]) -> None:
        """Runs the model's calls until it makes none, or has had its turns."""
        for _ in range(self._model.max_turns):
            if not (calls := self.listen().calls):
                return
            for call in calls:
                self.begin(call)
                self.answer(call, use(call))
        self._events.append(stopped(self._case, f"the model was stopped after {self._model.max_turns} turns"))

    def _note(self, kind: Kind, actor: str, value: dict[str, Any], call: ToolCall | None = None) -> None:
        self._events.append(Event(kind, self._case, call.id if call else None, actor, value))


def stopped(case: str | None, why: str) -> Event:
    """An agent did not come to its own end. What it had done is still graded, with this as a note."""
    return Event("decision", case, None, "harness", {"stopped": True}, reason=why)


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _repeated(call: ToolCall) -> dict[str, Any]:
    """Servers parse the calls in a history, and would refuse a malformed one for ever after."""
    arguments = "{}" if arguments_of(call) is None else call.arguments
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
