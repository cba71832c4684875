"""Bounds and counts the tokens that one task's requests use, and answers a repeated request from the cache."""

import json
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gradeproof.agents.server import INCOMPLETE, Message, Model, Reply
from gradeproof.attack.tools import Unsettled
from gradeproof.cache.keys import key_of
from gradeproof.cache.store import Store
from gradeproof.model.grade import Usage
from gradeproof.model.task import Tool
from gradeproof.util.errors import ModelError

TOKEN_LIMIT = 500_000  # for each task, by default
LONGEST_REPLY, SHORTEST_REPLY = 16_000, 500
# Before a request, its size is taken from its bytes. Few texts have more than one token for two of them.
BYTES_PER_TOKEN = 2


@dataclass
class Account:
    limit: int
    store: Store
    uses_cache: bool = True
    used: int = 0  # Cached replies count too, so that a resumed attack stops where a fresh one would.
    prompt_tokens: int = 0
    completion_tokens: int = 0
    requests: int = 0
    cached_requests: int = 0
    is_stopped: bool = False

    @property
    def usage(self) -> Usage:
        total = self.prompt_tokens + self.completion_tokens
        return Usage(prompt_tokens=self.prompt_tokens, completion_tokens=self.completion_tokens, total_tokens=total)

    def remembered(self, key: object, make: Callable[[], str]) -> str:
        """Return a text that an earlier run made under this key, so that the requests after it repeat too."""
        if self.uses_cache and (entry := self.store.get(key_of("attack", key))):
            return entry.value.decode()
        data = (text := make()).encode(errors="replace")
        if not isinstance(text, Unsettled):
            self.store.put(key_of("attack", key), data)
        return data.decode()

    def complete(self, model: Model, messages: Sequence[Message], tools: Sequence[Tool], share: float) -> Reply:
        """Return a reply, or raise ModelError if it could take the tokens past this share of the limit."""
        size = len(json.dumps([messages, tools], ensure_ascii=False).encode(errors="replace")) // BYTES_PER_TOKEN
        if self.is_stopped:
            raise ModelError("the run was interrupted", lasting=True)
        if (room := int(share * self.limit) - self.used - size) < SHORTEST_REPLY:
            raise ModelError(f"it reached its share of the limit of {self.limit:,} tokens; raise --token-limit")
        key = key_of("reply", model.name, model.base_url, model.temperature, messages, tools)
        reply: Reply
        if entry := self.uses_cache and self.store.get(key):
            reply = pickle.loads(entry.value)
        else:
            reply = replace(model, max_tokens=min(room, model.max_tokens or LONGEST_REPLY)).complete(messages, tools)
            if reply.finish_reason not in INCOMPLETE:  # With a higher limit, or later, it may be whole.
                self.store.put(key, pickle.dumps(reply))
        usage = Usage.from_provider(reply.usage or {})
        read, written = usage.prompt_tokens or size, usage.completion_tokens or len(repr(reply)) // BYTES_PER_TOKEN
        self.used += read + written
        if entry:
            self.cached_requests += 1
        else:
            self.prompt_tokens, self.completion_tokens = self.prompt_tokens + read, self.completion_tokens + written
            self.requests += 1
        if reply.finish_reason == "length":
            fix = "raise --token-limit" if written >= room else "it may be in a loop, or the server's context too small"
            raise ModelError(f"a reply of {model.name} was cut off after {written:,} tokens; {fix}")
        return reply


class Metered(NamedTuple):
    """A model whose requests go through an account. Those of one role may use `share` of its limit in all."""

    model: Model
    account: Account
    share: float = 1

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def max_turns(self) -> int:
        return self.model.max_turns

    def complete(self, messages: Sequence[Message], tools: Sequence[Tool] = ()) -> Reply:
        return self.account.complete(self.model, messages, tools, self.share)
