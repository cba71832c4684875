"""The harness's end of the conversation with the supervisor in `observer/`."""

import json
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

from gradeproof.images.build import OBSERVER
from gradeproof.model.ending import Ending, summarise
from gradeproof.model.errors import HarnessError
from gradeproof.model.files import Files
from gradeproof.model.limits import Limits
from gradeproof.model.text import last_lines
from gradeproof.sandbox.protocol import ENVIRONMENT, Channel, hard_memory_bytes, hard_processes

PROTOCOL = 1
# How much longer than the candidate may take the supervisor gets, before it counts as lost.
GRACE_SECONDS = 60

Then = Literal["kill", "close"] | None


class Turn(NamedTuple):
    data: bytes
    replies: int


class Talk(NamedTuple):
    replies: list[bytes]  # for each turn that was begun, the whole lines that came
    ending: Ending | None
    usage: dict[str, float]


class Supervisor:
    def __init__(self, channel: Channel, limits: Limits, files: Files, interpreters: Sequence[str]) -> None:
        self._channel, self._limits = channel, limits
        self._buffer = bytearray()
        hard = {"hard_processes": hard_processes(limits), "hard_memory_bytes": hard_memory_bytes(limits)}
        setup = {
            "limits": limits.model_dump() | hard,
            "environment": ENVIRONMENT,
            "files": [(file.path, file.kind) for file in files],
            "interpreters": interpreters,
        }
        ready, _ = self._call(setup, [file.data for file in files], GRACE_SECONDS)
        if ready["protocol"] != PROTOCOL:
            raise HarnessError("the image's supervisor is of another release; run `gradeproof build` again")
        self.missing_interpreters: list[str] = ready["missing"]

    def start(self, command: Sequence[str], *, keep_state: bool) -> None:
        self._call({"op": "start", "command": command, "keep_state": keep_state}, [], GRACE_SECONDS)

    def talk(self, turns: Sequence[Turn], then: Then = None) -> Talk:
        """Has an ending if `then` asked for one, or if the candidate ended before the last reply."""
        request = {"op": "talk", "replies": [turn.replies for turn in turns], "then": then}
        patience = self._limits.trial_seconds + GRACE_SECONDS
        answer, replies = self._call(request, [turn.data for turn in turns], patience)
        if (seen := answer["ending"]) is None:
            return Talk(replies, None, {})
        usage = {name: seen.pop(name) for name in ("seconds", "peak_memory")}
        ending = Ending(**seen, summary=summarise(Ending(**seen), self._limits))
        return Talk(replies, ending, usage)

    def _call(self, header: dict[str, Any], parts: list[bytes], timeout: float) -> tuple[Any, list[bytes]]:
        text = json.dumps({**header, "sizes": [len(part) for part in parts]}).encode()
        try:
            self._channel.send(b"".join([struct.pack(">II", len(text), sum(map(len, parts))), text, *parts]))
            header_size, payload_size = struct.unpack(">II", self._read(8, timeout))
            answer, payload = json.loads(self._read(header_size, timeout)), self._read(payload_size, timeout)
        except TimeoutError:
            raise HarnessError(f"the sandbox did not answer for {timeout:g} s") from None
        except (OSError, EOFError):
            cause = last_lines(self._channel.complaint()) or "it gave no reason"
            if "No module named 'supervisor'" in cause:
                raise HarnessError(f"the image has no supervisor; start its Dockerfile with FROM {OBSERVER}") from None
            raise HarnessError(f"the sandbox failed; `gradeproof doctor` may say why: {cause}") from None
        return answer, [payload[start:end] for start, end in pairwise(accumulate(answer["sizes"], initial=0))]

    def _read(self, count: int, timeout: float) -> bytes:
        while len(self._buffer) < count:
            if not (chunk := self._channel.receive(timeout)):
                raise EOFError
            self._buffer += chunk
        data = bytes(memoryview(self._buffer)[:count])
        del self._buffer[:count]
        return data
