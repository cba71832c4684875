"""The supervisor's main loop: reads the harness's requests from stdin, and answers each with one frame on stdout."""

from __future__ import annotations

import os
import sys

from . import confine, folders, frames, monitor, seccomp
from .clock import Limit
from .program import Program

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from types import CodeType
    from typing import Any

    from .frames import Frame
    from .tracer import Tracer
else:
    import _signal as signal  # without the enums, which are slow to import

PROTOCOL = 2


def watch_children() -> int:
    """Return a descriptor that becomes readable whenever a child ends or stops."""
    readable, writable = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    return readable


class Server:
    def __init__(self, setup: dict[str, Any], contents: list[bytes]) -> None:
        self.limits: dict[str, Any] = {**setup["limits"], "in_container": os.getuid() == 0}
        self.environment: dict[str, str] = setup["environment"]
        self.children = watch_children()
        self.program: Program | None = None
        self.unsent: list[Frame] = []
        self.answering = False
        self.trials = 0
        self.tracer: Tracer | None = None
        if setup["observe"] is None:
            confine.install_filter(seccomp.compile_filter(os.uname().machine))
        elif self.has_program("strace"):
            from . import tracer

            self.tracer = tracer.Tracer(setup["observe"]["service"], self.emit)
        self.load(setup, contents)

    def load(self, header: dict[str, Any], contents: list[bytes]) -> Frame:
        """Start a trial with these files, and remove everything that the previous trial left."""
        if self.program:
            self.program.end()
            self.ended(self.program)
        self.files = [(path, kind, data) for (path, kind), data in zip(header["files"], contents, strict=True)]
        self.trial_limit = Limit(self.limits["trial_seconds"])
        self.code: CodeType | None = None
        self.script: str | None = None
        self.trials += 1
        return ({}, []) if self.files else self.clear({"keep": []}, [])

    def has_program(self, name: str) -> bool:
        return any(os.access(os.path.join(folder, name), os.X_OK) for folder in os.get_exec_path(self.environment))

    def fork_for(self, header: dict[str, Any], _: list[bytes]) -> Frame:
        self.script = f"{folders.CANDIDATE}/{header['script']}"
        if not self.tracer:
            from . import forking

            self.clear({"keep": []}, [])
            self.code = forking.prepare(self.script)
        return {}, []

    def emit(self, header: dict[str, Any], parts: list[bytes]) -> None:
        """Send an observation as a frame of its own. It waits while the harness is not reading, or both could block."""
        self.unsent.append(({**header, "observed": True}, parts))
        self.flush()

    def flush(self) -> None:
        while self.unsent and self.answering:
            frames.write(*self.unsent.pop(0))

    def clear(self, header: dict[str, Any], _: list[bytes]) -> Frame:
        with confine.AsCandidate():
            folders.lay_out(self.files, header["keep"])
        return {}, []

    def start(self, header: dict[str, Any], parts: list[bytes]) -> Frame:
        self.clear(header, parts)
        launch = {
            **header,
            "environment": self.environment | header["environment"],
            "code": self.code,
            "script": self.script,
            "trial": self.trials,
        }
        limits = {**self.limits, "reply_seconds": header["seconds"] or self.limits["reply_seconds"]}
        self.program = Program(launch, limits, self.trial_limit, self.children, self.tracer)
        return {}, []

    def run(self, header: dict[str, Any], parts: list[bytes]) -> Frame:
        self.start(header, parts)
        assert self.program is not None
        output = self.program.run(parts[0], header["most"])
        return self.ended(self.program), [output]

    def talk(self, header: dict[str, Any], parts: list[bytes]) -> Frame:
        program = self.program
        assert program is not None
        blocks, complete = program.talk(parts, header["replies"], header["then"])
        if header["then"] is None and complete:
            return {"ending": None}, blocks
        return self.ended(program), blocks

    def ended(self, program: Program) -> dict[str, Any]:
        self.program = None
        return {"ending": program.report(), "too_busy": program.too_busy, "starved": program.meter.starved}

    def in_workspace(self, header: dict[str, Any], parts: list[bytes]) -> Frame:
        from . import workspace

        assert self.program is None
        try:
            with confine.AsCandidate():
                if header["op"] == "snapshot":
                    return workspace.snapshot(header["most"])
                if header["op"] == "read":
                    return {}, [workspace.read(header["path"], header["most"])]
                if header["op"] == "write":
                    workspace.write(header["path"], parts[0])
                else:
                    for (path, kind), data in zip(header["files"], parts, strict=True):
                        workspace.put(path, kind, data)
        except (OSError, ValueError) as error:
            return {
                "error": getattr(error, "strerror", None) or str(error),
                "number": getattr(error, "errno", None),
            }, []
        return {}, []

    def serve(self) -> None:
        answers = {
            "load": self.load,
            "fork_for": self.fork_for,
            "clear": self.clear,
            "start": self.start,
            "run": self.run,
            "talk": self.talk,
        }
        while True:
            if self.program:
                self.program.run_until_readable(0)
            header, parts = frames.read()
            self.answering = True
            self.flush()
            frames.write(*answers.get(header["op"], self.in_workspace)(header, parts))
            self.answering = False


def main(in_place: bool = False) -> None:
    # It signals every process that it can see, which is safe only in a namespace of its own.
    if in_place:
        monitor.settle_in_place()
    elif os.getpid() != 1:
        sys.exit("the supervisor runs only as process 1 of a sandbox")
    confine.shield_supervisor()
    confine.keep_freed_memory()
    setup, contents = frames.read()
    server = Server(setup, contents)
    missing = [name for name in setup["interpreters"] if not server.has_program(name)]
    frames.write({"protocol": PROTOCOL, "missing": missing, "strace": server.tracer and server.tracer.version}, [])
    if setup["observe"] is not None and not server.tracer:
        return
    try:
        server.serve()
    except confine.Forked as child:
        (launch,) = child.args
    from . import forking

    forking.run(launch["code"], launch)
