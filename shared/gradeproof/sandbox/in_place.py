"""The supervisor as a child of this process, where that already runs as root in a container made for one grading."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from gradeproof.model.limits import Limits
from gradeproof.sandbox import protocol
from gradeproof.sandbox.bwrap import SocketChannel


class InPlace:
    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        ours, theirs = socket.socketpair()
        command = [*protocol.SUPERVISOR[:-1], f"{protocol.FROM_OBSERVER}.server import main; main(in_place=True)"]
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=errors, env=protocol.ENVIRONMENT, cwd="/"
            ),
            ours,  # Closing it ends the supervisor.
        ):
            theirs.close()
            yield SocketChannel(ours, errors)
