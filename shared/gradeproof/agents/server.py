"""The client for an OpenAI-compatible server. It is the only module that imports `openai` or reads the API key."""

import functools
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from gradeproof.model.task import Tool
from gradeproof.util.errors import ModelError, UsageError
from gradeproof.util.text import counted, excerpt

if TYPE_CHECKING:
    import openai

DEFAULT_KEY_ENV = "OPENAI_API_KEY"
# A shorter key is a placeholder such as "EMPTY", and redacting it would damage replies.
MIN_KEY_CHARS = 8
FIXES = {
    401: "check the key in ${key}",
    403: "check that the key in ${key} may use this model",
    404: "check the model's name, and that the URL ends as the server's does, usually in /v1",
    429: "try again later, with fewer --jobs or more --retries",
}
# Finish reasons which mean that the server ended the reply before the model did. A reply with any other is complete.
INCOMPLETE = {
    **dict.fromkeys(
        ("length", "model_length", "max_tokens", "model_context_window_exceeded"),
        "was cut off at its limit on tokens; raise --max-tokens, or the server's context size",
    ),
    "content_filter": "was withheld by the provider's content filter; check the filter's settings",
    **dict.fromkeys(("abort", "error", "insufficient_system_resource"), "was ended by the server; see its log"),
}
# A reasoning model's state, on a message or a tool call. DeepSeek and Gemini answer 400 unless it is sent back.
ECHOED = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")

Message = dict[str, Any]
# The name of the token limit that each model last accepted. Most servers take max_tokens; OpenAI's newer models do not.
_limit_names: dict["Model", str] = {}


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # as the model wrote them, so perhaps not JSON
    echoed: Message


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    finish_reason: str
    usage: dict[str, Any] | None  # as the provider gave it
    echoed: Message
    may_cut_prompt: bool  # Ollama drops what does not fit its context, and reports no error.


@dataclass(frozen=True)
class Model:
    """A model on an OpenAI-compatible server, with the settings for each request."""

    name: str
    base_url: str
    key_env: str | None = None  # the variable that holds the key. None: $OPENAI_API_KEY, which may be unset
    max_tokens: int | None = None
    temperature: float | None = None
    timeout: float = 600
    retries: int = 4
    max_turns: int = 50

    def check(self) -> None:
        """Raise UsageError if the settings are invalid. It also imports the SDK, so that forked workers need not."""
        try:
            import openai  # noqa: F401
        except ImportError:
            raise UsageError("a model needs the openai extra; in a checkout, `pip install '.[openai]'`") from None
        try:
            url = urlsplit(self.base_url)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise UsageError("the base URL is not an address; write it as http://127.0.0.1:8000/v1")
        if url.username or url.password or url.query:
            raise UsageError("the base URL is stored with the run; take its password or query out, and use an API key")
        if self.key_env is not None and not self._key():
            # The message omits the name, which may be the key itself, passed by mistake.
            raise UsageError("the API key's variable is not set; pass the name of an exported variable, not the key")
        if not (self._key().isascii() and self._key().isprintable()):
            raise UsageError(f"${self.key_env or DEFAULT_KEY_ENV} holds characters that no key has; set it again")
        if min(self.timeout, self.max_turns, self.retries + 1, 1 if self.max_tokens is None else self.max_tokens) <= 0:
            raise UsageError("the timeout, the turns and the tokens must be above 0, and the retries 0 or more")

    def complete(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> Reply:
        """Return the model's next reply, or raise ModelError.

        The SDK retries a failed request; this method retries a response that is not a chat completion. Both are safe,
        since no tool runs before a whole reply has arrived.
        """
        for attempt in range(self.retries + 1):
            time.sleep(min(attempt / 2, 4))
            body = self._redacted(self._request(messages, tools))
            try:
                return _reply(json.loads(body), f"call_{len(messages)}")
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
        shown = excerpt(body.encode())
        raise ModelError(f"{self._where()} answered {self._tries()} with what is not a whole chat completion: {shown}")

    def _request(self, messages: Sequence[Message], tools: Sequence[Tool]) -> str:
        """Send one chat request and return the response body. The SDK's errors become ModelError with a fix."""
        import openai

        try:
            try:
                return self._post(messages, tools, _limit_names.get(self, "max_tokens"))
            except openai.BadRequestError as error:
                if not self.max_tokens or "max_completion_tokens" not in error.response.text:
                    raise
                return self._post(messages, tools, "max_completion_tokens")
        except openai.APITimeoutError:
            problem = f"gave no answer in {self.timeout:g} s, {self._tries()}; raise --timeout"
            raise ModelError(f"{self._where()} {problem}") from None
        except openai.APIConnectionError as error:
            cause = self._redacted(str(error.__cause__ or error))
            problem = f"was not reached, or broke off, {self._tries()} ({cause}); check the server and the URL"
            never_connected = "Connect" in type(error.__cause__).__name__
            raise ModelError(f"{self._where()} {problem}", lasting=never_connected) from None
        except openai.APIStatusError as error:
            status = error.status_code
            said = excerpt(self._redacted(error.response.text).encode(), 400)
            tries = f" {self._tries()}" if status in (408, 409, 429) or status >= 500 else ""
            fix = FIXES.get(status, "see the server's log").format(key=self.key_env or DEFAULT_KEY_ENV)
            message = f"{self._where()} answered {status}{tries} ({said}); {fix}"
            raise ModelError(message, lasting=status in (401, 403, 404)) from None

    def _post(self, messages: Sequence[Message], tools: Sequence[Tool], limit: str) -> str:
        options = {limit: self.max_tokens, "temperature": self.temperature, "tools": list(map(_schema, tools)) or None}
        sent: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        chat = _client(self.base_url, self._key() or "none", self.timeout, self.retries).chat.completions
        response = chat.with_raw_response.create(model=self.name, messages=list(messages), **sent)  # type: ignore[arg-type]
        _limit_names[self] = limit
        return str(response.text)

    def _key(self) -> str:
        return os.environ.get(self.key_env or DEFAULT_KEY_ENV, "").strip()

    def _redacted(self, text: str) -> str:
        """Replace the API key in `text` with `[key]`, since servers quote a key that they refuse."""
        key = self._key()
        for form in (key, json.dumps(key)[1:-1], key.replace("/", "\\/")) if len(key) >= MIN_KEY_CHARS else ():
            text = text.replace(form, "[key]")
        return text

    def _where(self) -> str:
        return f"{self.name} at {self.base_url}"

    def _tries(self) -> str:
        return f"on {counted(self.retries + 1, 'try', 'tries')}"


@functools.cache
def _client(base_url: str, key: str, timeout: float, retries: int) -> "openai.OpenAI":
    import openai

    return openai.OpenAI(base_url=base_url, api_key=key, timeout=timeout, max_retries=retries)


def _schema(tool: Tool) -> dict[str, Any]:
    properties = {name: {"type": "string"} for name in tool.arguments}
    parameters = {"type": "object", "properties": properties, "required": list(tool.arguments)}
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _reply(document: Any, id_prefix: str) -> Reply:
    """Parse a chat completion. Servers vary: content may come in parts, arguments as an object, a call with no id."""
    choice = document["choices"][0]
    content = choice["message"].get("content") or choice["message"].get("refusal") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    calls = []
    for number, call in enumerate(choice["message"].get("tool_calls") or []):
        function = call.get("function") or {}
        arguments = function.get("arguments")
        as_text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call_id = _valid_utf8(str(call.get("id") or f"{id_prefix}_{number}"))
        name = _valid_utf8(str(function.get("name") or "unnamed"))
        calls.append(ToolCall(call_id, name, _valid_utf8(as_text), _echoed(call)))
    usage = document["usage"] if isinstance(document.get("usage"), dict) else None
    is_ollama = document.get("system_fingerprint") == "fp_ollama"
    return Reply(
        _valid_utf8(text), calls, str(choice.get("finish_reason")), usage, _echoed(choice["message"]), is_ollama
    )


def _echoed(fields: Message) -> Any:
    """Return the ECHOED fields of a message or call. A lone surrogate is replaced, since it could not be sent."""
    kept = {name: fields[name] for name in ECHOED if fields.get(name) is not None}
    return json.loads(json.dumps(kept, ensure_ascii=False).encode(errors="replace"))


def _valid_utf8(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
