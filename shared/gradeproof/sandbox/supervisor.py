"""The harness's end of the conversation with the supervisor in `observer/`."""

import errno
import json
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

from gradeproof.images.names import OBSERVER
from gradeproof.model.limits import Ending, Limits, summarise
from gradeproof.model.snapshot import Entry, Extent, Snapshot
from gradeproof.observation.recorder import Recorder
from gradeproof.sandbox.protocol import CANDIDATE, ENVIRONMENT, Channel, hard_memory_bytes, hard_processes
from gradeproof.util.errors import HarnessError, NotRunError
from gradeproof.util.files import File, Files
from gradeproof.util.text import last_lines

PROTOCOL = 2
# How much longer than the candidate may take the supervisor gets, before it counts as lost.
GRACE_SECONDS = 60

Then = Literal["kill", "close"] | None
# What cannot be cleared, such as closed ports that the kernel still holds, cannot pile up for longer than this.
MOST_TRIALS = 200


class RefusedError(Exception):
    """What lies in the workspace does not allow it. The message says why."""

    def __init__(self, message: str, number: int | None = None) -> None:
        super().__init__(message)
        self.code = errno.errorcode[number or errno.EINVAL]


class Launch(NamedTuple):
    command: Sequence[str]
    keep: Sequence[str] = ()  # the writable folders that are not made anew first
    folder: str = CANDIDATE
    environment: Mapping[str, str] = {}
    seconds: float | None = None  # in place of the time for a reply
    merge: bool = False  # stderr goes to stdout


class Ran(NamedTuple):
    output: bytes
    ending: Ending
    usage: dict[str, float]


class Turn(NamedTuple):
    data: bytes
    replies: int


class Talk(NamedTuple):
    replies: list[bytes]  # for each turn that was begun, the whole lines that came
    ending: Ending | None
    usage: dict[str, float]


class Supervisor:
    def __init__(
        self,
        channel: Channel,
        limits: Limits,
        files: Files,
        interpreters: Sequence[str],
        recorder: Recorder | None = None,
    ) -> None:
        self._channel, self._limits, self.recorder = channel, limits, recorder
        self._buffer = bytearray()
        hard = {"hard_processes": hard_processes(limits), "hard_memory_bytes": hard_memory_bytes(limits)}
        setup = {
            "limits": limits.model_dump() | hard,
            "environment": ENVIRONMENT,
            "files": [(file.path, file.kind) for file in files],
            "interpreters": interpreters,
            "observe": recorder.policy.model_dump(include={"service"}) if recorder else None,
        }
        ready, _ = self._call(setup, [file.data for file in files], GRACE_SECONDS)
        if ready["protocol"] != PROTOCOL:
            raise HarnessError("the image's supervisor is of another release; run `gradeproof build` again")
        if recorder and not ready["strace"]:
            raise NotRunError("the sandbox has no strace; run `gradeproof doctor --fix`, or add it to the image")
        if recorder:
            recorder.strace = ready["strace"]
        self.missing_interpreters: list[str] = ready["missing"]

    def load(self, files: Files) -> None:
        """Ends the trial, and begins another with these files."""
        listed = [(file.path, file.kind) for file in files]
        self._call({"op": "load", "files": listed}, [file.data for file in files], GRACE_SECONDS)

    def fork_for(self, script: str) -> None:
        """From now on a start of this file of the candidate's is a fork of an interpreter that is ready for it."""
        self._call({"op": "fork_for", "script": script}, [], GRACE_SECONDS)

    def clear(self) -> None:
        self._call({"op": "clear", "keep": []}, [], GRACE_SECONDS)

    def start(self, launch: Launch) -> None:
        self._call({"op": "start", **launch._asdict()}, [], GRACE_SECONDS)

    def run(self, launch: Launch, stdin: bytes, most: int) -> Ran:
        """Runs a command to its end, and takes the first `most` bytes of its output."""
        limits = self._limits.model_copy(update={"reply_seconds": launch.seconds or self._limits.reply_seconds})
        request = {"op": "run", "most": most, **launch._asdict()}
        answer, (output,) = self._call(request, [stdin], limits.reply_seconds + GRACE_SECONDS)
        return Ran(output, *_ending(answer["ending"], limits))

    def talk(self, turns: Sequence[Turn], then: Then = None) -> Talk:
        """Has an ending if `then` asked for one, or if the candidate ended before the last reply."""
        request = {"op": "talk", "replies": [turn.replies for turn in turns], "then": then}
        patience = self._limits.trial_seconds + GRACE_SECONDS
        answer, replies = self._call(request, [turn.data for turn in turns], patience)
        if answer["ending"] is None:
            return Talk(replies, None, {})
        return Talk(replies, *_ending(answer["ending"], self._limits))

    def put(self, files: Sequence[File | tuple[str, bytes, str]]) -> None:
        """Replaces whatever is in the way. Beyond a File's kinds there are `fifo`, `hardlink`, `mode` and `absent`."""
        listed = [(path, kind) for path, _, kind in files]
        self._in_workspace({"op": "put", "files": listed}, [data for _, data, _ in files])

    def write(self, path: str, data: bytes) -> None:
        self._in_workspace({"op": "write", "path": path}, [data])

    def read(self, path: str, most: int) -> bytes:
        return self._in_workspace({"op": "read", "path": path, "most": most}, [])[1][0]

    def snapshot(self, most: Extent) -> Snapshot:
        answer, contents = self._in_workspace({"op": "snapshot", "most": most._asdict()}, [])
        entries = (Entry(**entry, data=data) for entry, data in zip(answer["entries"], contents, strict=True))
        return Snapshot({entry.path: entry for entry in entries}, answer["problem"])

    def _in_workspace(self, header: dict[str, Any], parts: list[bytes]) -> tuple[Any, list[bytes]]:
        answer, contents = self._call(header, parts, GRACE_SECONDS)
        if "error" in answer:
            raise RefusedError(answer["error"], answer["number"])
        return answer, contents

    def _call(self, header: dict[str, Any], parts: list[bytes], timeout: float) -> tuple[Any, list[bytes]]:
        text = json.dumps({**header, "sizes": [len(part) for part in parts]}).encode()
        frame = b"".join([struct.pack(">II", len(text), sum(map(len, parts))), text, *parts])
        answer, contents = self._exchange(frame, timeout)
        while self.recorder and "observed" in answer:
            self.recorder.take(answer, contents)
            answer, contents = self._exchange(b"", timeout)
        return answer, contents

    def _exchange(self, frame: bytes, timeout: float) -> tuple[Any, list[bytes]]:
        try:
            if frame:
                self._channel.send(frame)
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


def _ending(seen: dict[str, Any], limits: Limits) -> tuple[Ending, dict[str, float]]:
    usage = {name: seen.pop(name) for name in ("seconds", "peak_memory")}
    return Ending(**seen, summary=summarise(Ending(**seen), limits)), usage


class Keeper(ExitStack):
    """After each trial, every process is killed and every writable folder emptied, as between two cases."""

    _supervisor: Supervisor | None = None
    _trials = 0

    @contextmanager
    def lend(self, files: Files, make: Callable[[], AbstractContextManager[Supervisor]]) -> Iterator[Supervisor]:
        """`make` gives a new sandbox that holds the files, when there is none to reuse."""
        supervisor, self._supervisor = self._supervisor, None
        if not (supervisor and self._trials < MOST_TRIALS and _loads(supervisor, files)):
            self.close()
            supervisor, self._trials = self.enter_context(make()), 0
        self._trials += 1
        try:
            yield supervisor
            self._supervisor = supervisor if _loads(supervisor, ()) else None
        finally:
            if not self._supervisor:
                self.close()


def _loads(supervisor: Supervisor, files: Files) -> bool:
    try:
        supervisor.load(files)
    except HarnessError:
        return False
    return True
