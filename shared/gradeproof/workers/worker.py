"""A worker that is started afresh and not forked, since its parent has threads or devices that a fork would break."""

import socket
import subprocess
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from gradeproof.workers.pool import SECONDS_TO_CLEAR_UP, fresh_interpreter


class Lost(Exception):
    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


class Child:
    """Used by one thread at a time. The module's `serve` gets the descriptor of the other end."""

    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = fresh_interpreter(module, "serve", theirs.fileno())
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], start_new_session=True
            )
        ours.setblocking(True)
        self._connection = Connection(ours.detach())

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def ask(self, *messages: object) -> Any:
        """Sends them, and waits for one answer. Raises Lost if it dies first."""
        try:
            for message in messages:
                self._connection.send(message)
            return self._connection.recv()
        except (EOFError, OSError):
            raise Lost(self.stop()) from None
        except BaseException:
            self.process.terminate()  # Or its answer would go to the next caller.
            self.stop()
            raise

    def stop(self) -> int:
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(SECONDS_TO_CLEAR_UP)
        self.process.kill()
        return self.process.wait()
