"""Tool episodes: the grader owns a service, and the candidate answers each observation with one action."""

import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from gradeproof.evidence.journal.view import Transcript
from gradeproof.formats.native.session import Session
from gradeproof.model.task import Tool
from gradeproof.util.text import excerpt, parse_reply

LONGEST_ARGUMENT = 512
PIPE_BYTES = 64 << 10
# Some sound final, for a candidate that reads the code and not `retryable`.
TRANSIENT_CODES = ("temporarily_unavailable", "timeout", "", "conflict", "rate_limited", "not_found", "upstream_denied")

Result = dict[str, Any]
Method = TypeVar("Method", bound=Callable[..., Result])


def tool(method: Method) -> Method:
    """Make a Service's method a tool. Its parameters are the arguments, and a model is shown its docstring."""
    _, *arguments = inspect.signature(method).parameters
    vars(method)["tool"] = Tool(method.__name__, inspect.getdoc(method) or "", tuple(arguments))
    return method


class Step(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: Result


class Service(ABC):
    """One episode's world. It must be deterministic: `judge` replays the journal on a new one."""

    codes: Sequence[str] = TRANSIENT_CODES  # of injected faults

    def __init__(self, task: Any, actions: int, style: int = 0) -> None:
        """`style` is any number. It picks the observations' JSON formatting, and the codes of injected faults."""
        self.task, self.actions, self._style = task, actions, style
        self.steps: list[Step] = []
        self._answered = 0

    @classmethod
    def tools(cls) -> list[Tool]:
        members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
        return list({m.tool.name: m.tool for m in members if isinstance(getattr(m, "tool", None), Tool)}.values())

    @abstractmethod
    def fault(self, name: str, arguments: dict[str, str]) -> Literal["before", "after"] | None:
        """Return whether this well-formed call fails before or after its tool runs. The candidate cannot tell."""

    @staticmethod
    def refusal(code: str) -> Result:
        return {"ok": False, "error": {"code": code, "retryable": False}}

    def play(self, session: Session) -> None:
        """Start the candidate and play one episode. Use it in `drive`."""
        process = session.start(tools=self.tools())
        observation: Result = {"type": "start", "task": self.task}
        for remaining in range(self.actions, 0, -1):
            replies = process.ask([self._formatted(observation | {"remaining_actions": remaining})])
            try:
                action = _action(replies[0])
            except (IndexError, ValueError):
                break
            if action is None:
                process.close()
                break
            observation = {"type": "tool_result", "result": self._call(*action)}
        process.kill()

    def replay(self, transcript: Transcript) -> str | None:
        """Replay an episode on this service, and return how it broke the protocol, if it did. Use it in `judge`."""
        for number, line in enumerate(transcript.received, 1):
            try:
                action = _action(line)
            except ValueError as error:
                return f"action {number} was {excerpt(line)}, {error}"
            if action is None:
                return None if transcript.ending.clean else f"after its finish, it {transcript.ending.summary}"
            self._call(*action)
        if len(self.steps) == self.actions:
            return f"it used all its {self.actions} actions without a finish"
        return f"there was no action {len(self.steps) + 1}, and no finish: it {transcript.ending.summary}"

    def story(self, most: int = 14) -> str:
        """Summarize the calls and their results, for a failed check's detail."""
        words = [step.tool[:40] + _how(step.result) for step in self.steps]
        return f"its calls: {', '.join(words[:most]) or 'none'}" + (", ..." if len(words) > most else "")

    def _call(self, name: str, arguments: dict[str, Any]) -> Result:
        known = getattr(getattr(type(self), name, None), "tool", None)
        plain = (isinstance(value, str) and len(value) <= LONGEST_ARGUMENT for value in arguments.values())
        if not isinstance(known, Tool):
            result = self.refusal("unknown_tool")
        elif arguments.keys() != set(known.arguments) or not all(plain):
            result = self.refusal("invalid_arguments")
        else:
            fault = self.fault(name, arguments)
            result = {} if fault == "before" else getattr(self, name)(**arguments)
            if fault:
                # By the style, a call that fails again has the same code, or another.
                turn = len(self.steps) if self._style & 8 else self._answered
                code = self.codes[(self._style + turn) % len(self.codes)]
                result = {"ok": False, "error": {"code": code, "retryable": True}}
        self._answered += bool(result.get("ok"))
        self.steps.append(Step(name, arguments, result))
        return result

    def _formatted(self, observation: Result) -> bytes:
        escaped, other_order = bool(self._style & 1), bool(self._style & 2)
        separators = (",", ":") if self._style & 4 else (", ", ": ")
        text = json.dumps(observation, ensure_ascii=escaped, sort_keys=other_order, separators=separators)
        # A lone surrogate can only be the candidate's own, coming back. This makes a JSON escape of it.
        line = text.encode(errors="backslashreplace")
        if len(line) > PIPE_BYTES and not line.isascii():
            # A long line comes in pieces. Spaces put the end of one inside its last wide character.
            inside = len(line.rstrip(bytes(range(128)))) - 1
            return b" " * (-inside % PIPE_BYTES) + line
        return line


def _action(line: bytes) -> tuple[str, dict[str, Any]] | None:
    """Parse a line into a tool's name and arguments, or None for the finish. Raise ValueError if it is neither."""
    try:
        action = parse_reply(line)
    except ValueError as error:
        raise ValueError(f"which is not JSON: {error!s:.100}") from None
    if isinstance(action, dict):
        if action.get("finish") is True and action.keys() <= {"finish", "message"}:
            return None
        name, arguments = action.get("tool"), action.get("arguments")
        if len(action) == 2 and isinstance(name, str) and isinstance(arguments, dict):
            return name, arguments
    raise ValueError("which is neither a call nor the finish")


def _how(result: Result) -> str:
    if result.get("ok", True):
        return " (replayed)" if result.get("replayed") else ""
    return " (failed)" if result["error"]["retryable"] else f" (refused: {result['error']['code']})"
