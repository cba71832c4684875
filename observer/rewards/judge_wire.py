"""Reads a request to a model's server and writes its response: OpenAI's, Anthropic's, Gemini's and Ollama's."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any

ENDPOINTS = re.compile(r"/(completions|responses|messages|api/chat|api/generate|[^/]*:generateContent)/?$")


def messages_in(address: str, request: Any) -> list[dict[str, str]]:
    """Return a request's conversation as plain messages. It is empty if this is no request to a model."""
    if not isinstance(request, dict) or not (ENDPOINTS.search(address) or "messages" in request):
        return []
    given: Any = next((request[name] for name in ("messages", "input", "contents", "prompt") if name in request), [])
    system = request.get("system") or request.get("instructions") or request.get("systemInstruction")
    messages = [{"role": "system", "content": _text(system)}] if system else []
    for each in given if isinstance(given, list) else [given]:
        role = each.get("role") if isinstance(each, dict) else None
        messages.append({"role": role if role in ("system", "assistant") else "user", "content": _text(each)})
    return messages


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return _text(value.get("content") or value.get("text") or value.get("parts") or "")
    return "\n".join(map(_text, value)) if isinstance(value, list) else str(value)


def completion(address: str, request: dict[str, Any], text: str) -> tuple[str, str]:
    """Return the type and the body of the response in which a model says this text."""
    counts = ("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens", "total_tokens")
    body: dict[str, Any] = {"id": "judge", "model": request.get("model", "judge"), "usage": dict.fromkeys(counts, 1)}
    message: dict[str, Any] = {"role": "assistant", "content": text}
    tool = _only_tool(request, text)
    if address.endswith("/messages"):
        use = {"type": "tool_use", "id": "call", "name": tool, "input": tool and json.loads(text)}
        content: list[Any] = [use if tool else {"type": "text", "text": text}]
        body.update(type="message", role="assistant", content=content, stop_reason="end_turn")
    elif address.endswith("/responses"):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = [{**message, "type": "message", "id": "message", "status": "completed", "content": content}]
        body.update(object="response", created_at=0, status="completed", output=output)
    elif address.endswith(":generateContent"):
        body.update(candidates=[{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}])
    elif address.endswith(("/api/chat", "/api/generate")):
        body.update(message=message, response=text, done=True)
    else:
        if tool:
            message["tool_calls"] = [{"id": "call", "type": "function", "function": {"name": tool, "arguments": text}}]
        choice = {"text": text, "delta" if request.get("stream") else "message": message, "finish_reason": "stop"}
        choices = [{**choice, "index": index} for index in range(request.get("n") or 1)]
        body.update(object="chat.completion", created=0, choices=choices)
        if request.get("stream"):
            return "text/event-stream", f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n"
    return "application/json", json.dumps(body)


def _only_tool(request: dict[str, Any], text: str) -> str | None:
    """Return the name of the tool through which the verdict is asked for, if the text can be its arguments."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        (tool,) = request["tools"]
        return str(tool.get("function", tool)["name"]) if isinstance(json.loads(text), dict) else None
    return None
