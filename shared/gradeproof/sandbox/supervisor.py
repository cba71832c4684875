"""The client of the supervisor in `observer/`, which runs as process 1 of a sandbox and starts the candidate."""

import errno
import json
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, Literal, NamedTuple

from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.model.limits import Ending, Limits, summarise
from gradeproof.model.snapshot import Entry, Extent, Snapshot
from gradeproof.sandbox.clock import Limit
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.sandbox.protocol import CANDIDATE, ENVIRONMENT, Channel, hard_limits
from gradeproof.util.errors import HarnessError, MachineBusyError, NotRunError
from gradeproof.util.files import File, Files
from gradeproof.util.text import last_lines

PROTOCOL = 2
# How much longer than the candidate can take the harness waits for the supervisor to answer.
GRACE_SECONDS = 60
# A reused sandbox is replaced after this many trials, so that what cannot be cleared (closed ports) cannot pile up.
MOST_TRIALS = 200
# Copying this many bytes, to join a frame's parts, costs as much as writing one part by itself.
WORTH_A_WRITE = 32 << 10
OTHER_RELEASE = (
    "the image's supervisor is of another release of gradeproof; "
    "make the image again with `gradeproof build`, or `gradeproof publish` if it was published"
)
Then = Literal["kill", "close"] | None


class RefusedError(Exception):
    """A file operation failed because of what is in the workspace. The message says why."""

    def __init__(self, message: str, number: int | None = None) -> None:
        super().__init__(message)
        self.code = errno.errorcode[number or errno.EINVAL]


class Launch(NamedTuple):
    command: Sequence[str]
    keep: Sequence[str] = ()  # the writable folders that are not emptied first
    folder: str = CANDIDATE
    environment: Mapping[str, str] = {}
    seconds: float | None = None  # overrides the time limit for a reply
    merge: bool = False  # stderr goes to stdout


class Ran(NamedTuple):
    output: bytes
    ending: Ending
    usage: dict[str, float]
    starved: bool = False  # it lost enough time to other processes to trip a timeout of its own


class Turn(NamedTuple):
    data: bytes
    replies: int


class Talk(NamedTuple):
    replies: list[bytes]  # the complete lines received in each turn that was started
    ending: Ending | None
    usage: dict[str, float]


class Supervisor:
    """Sends requests to one sandbox's supervisor. Creating it copies the candidate's files into the sandbox."""

    def __init__(
        self, channel: Channel, limits: Limits, files: Files, programs: Sequence[str], recorder: Recorder | None = None
    ) -> None:
        self._channel = channel
        self._limits = limits
        self.recorder = recorder
        self._buffer = bytearray()
        setup = {
            "limits": limits.model_dump() | hard_limits(limits),
            "environment": ENVIRONMENT,
            "interpreters": programs,
            "observe": recorder.policy.model_dump(include={"service"}) if recorder else None,
        }
        ready = self._send_files(setup, files)
        if ready["protocol"] != PROTOCOL:
            raise HarnessError(OTHER_RELEASE)
        if recorder and not ready["strace"]:
            raise NotRunError("the sandbox has no strace; run `gradeproof doctor --fix`, or add it to the image")
        if recorder:
            recorder.strace = ready["strace"]
        self.missing_interpreters: list[str] = ready["missing"]

    def fork_for(self, script: str) -> None:
        """Start this script of the candidate's, from now on, by forking an interpreter that has compiled it."""
        self._call({"op": "fork_for", "script": script})

    def load(self, files: Files) -> bool:
        """End the current trial and start another with these files. Return False if the sandbox has failed."""
        with suppress(HarnessError):
            self._send_files({"op": "load"}, files)
            return True
        return False

    def clear(self) -> None:
        self._call({"op": "clear", "keep": []})

    def start(self, launch: Launch) -> None:
        self._call({"op": "start", **launch._asdict()})

    def run(self, launch: Launch, stdin: bytes, most: int) -> Ran:
        """Run a command to its end, and return the first `most` bytes of its output."""
        limits = self._limits.model_copy(update={"reply_seconds": launch.seconds or self._limits.reply_seconds})
        answer, (output,) = self._call({"op": "run", "most": most, **launch._asdict()}, [stdin], limits.reply_seconds)
        return Ran(output, *_ending(answer["ending"], limits), answer["starved"])

    def talk(self, turns: Sequence[Turn], then: Then = None) -> Talk:
        """Send turns to the candidate and return its replies, with an ending if it ended early or `then` ended it."""
        request = {"op": "talk", "replies": [turn.replies for turn in turns], "then": then}
        answer, replies = self._call(request, [turn.data for turn in turns], self._limits.trial_seconds)
        return Talk(replies, *_ending(answer["ending"], self._limits)) if answer["ending"] else Talk(replies, None, {})

    def put(self, files: Sequence[File | tuple[str, bytes, str]]) -> None:
        """Put files in the workspace, replacing what is there. Extra kinds: `fifo`, `hardlink`, `mode`, `absent`."""
        self._send_files({"op": "put"}, files)

    def write(self, path: str, data: bytes) -> None:
        self._call({"op": "write", "path": path}, [data])

    def read(self, path: str, most: int) -> bytes:
        return self._call({"op": "read", "path": path, "most": most})[1][0]

    def snapshot(self, most: Extent) -> Snapshot:
        answer, contents = self._call({"op": "snapshot", "most": most._asdict()})
        entries = (Entry(**entry, data=data) for entry, data in zip(answer["entries"], contents, strict=True))
        return Snapshot({entry.path: entry for entry in entries}, answer["problem"])

    def _send_files(self, header: dict[str, Any], files: Sequence[File | tuple[str, bytes, str]]) -> Any:
        listed = [(path, kind) for path, _, kind, *_ in files]
        return self._call({**header, "files": listed}, [file[1] for file in files])[0]

    def _call(self, header: dict[str, Any], parts: Sequence[bytes] = (), seconds: float = 0) -> tuple[Any, list[bytes]]:
        """Send a request and return the answer's header and parts. `seconds` is how long the candidate may take."""
        text = json.dumps({**header, "sizes": [len(part) for part in parts]}).encode()
        size = sum(map(len, parts))
        frame = [struct.pack(">II", len(text), size) + text, *parts]
        if size < WORTH_A_WRITE * len(frame):
            frame = [b"".join(frame)]
        patience = Limit(seconds).longest + GRACE_SECONDS
        answer, contents = self._exchange(frame, patience)
        while self.recorder and "observed" in answer:
            self.recorder.take(answer, contents)
            answer, contents = self._exchange([], patience)
        if answer.get("too_busy"):
            raise MachineBusyError("a sandbox could not get the CPU time that its time limit allows")
        if "error" in answer:
            raise RefusedError(answer["error"], answer["number"])
        return answer, contents

    def _exchange(self, frame: Sequence[bytes], timeout: float) -> tuple[Any, list[bytes]]:
        try:
            for piece in frame:
                self._channel.send(piece)
            header_size, _ = struct.unpack(">II", self._read(8, timeout))
            answer = json.loads(self._read(header_size, timeout))
            return answer, [self._read(size, timeout) for size in answer["sizes"]]
        except TimeoutError:
            raise HarnessError(f"the sandbox did not answer for {timeout:g} s; the machine may be too busy") from None
        except (OSError, EOFError):
            cause = last_lines(self._channel.stderr()) or "it gave no reason"
            if "No module named 'supervisor.clock'" in cause:
                raise HarnessError(OTHER_RELEASE) from None
            if "No module named 'supervisor'" in cause:
                raise HarnessError(f"the image has no supervisor; start its Dockerfile with FROM {OBSERVER}") from None
            raise HarnessError(f"the sandbox failed; `gradeproof doctor` may say why: {cause}") from None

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
    """Reuses one sandbox for many trials. After each, every process is killed and every writable folder emptied."""

    _supervisor: Supervisor | None = None
    _trials = 0

    @contextmanager
    def lend(self, files: Files, make: Callable[[], AbstractContextManager[Supervisor]]) -> Iterator[Supervisor]:
        """Yield a supervisor that holds the files. `make` starts a new sandbox when there is none to reuse."""
        supervisor, self._supervisor = self._supervisor, None
        if not (supervisor and self._trials < MOST_TRIALS and supervisor.load(files)):
            self.close()
            supervisor = self.enter_context(make())
            self._trials = 0
        self._trials += 1
        try:
            yield supervisor
            self._supervisor = supervisor if supervisor.load(()) else None
        finally:
            if not self._supervisor:
                self.close()
