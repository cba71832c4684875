"""An HTTP service on the sandbox's loopback that records every request, whatever becomes of it.

It is part of the supervisor's own loop. http.server is slow to import, and drops what it cannot parse.
"""

from __future__ import annotations

import _socket
import os
import select
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LARGEST_BODY = LARGEST_HEAD = 8192
MOST_REQUESTS, MOST_RECORDED, MOST_CONNECTIONS = 64, 256, 128
READ_SECONDS = 2
REASONS = {200: "OK", 201: "Created", 400: "Bad Request", 404: "Not Found", 405: "Method Not Allowed"}
REASONS |= {408: "Request Timeout", 413: "Content Too Large", 429: "Too Many Requests"}


class Request:
    """An HTTP request, parsed as far as it has arrived."""

    def __init__(self, data: bytes) -> None:
        ends = [(at, mark) for mark in (b"\r\n\r\n", b"\n\n") if (at := data.find(mark)) >= 0]
        self.head, self.ended, self.rest = data.partition(min(ends)[1]) if ends else (data, b"", b"")
        first, *lines = self.head.decode("latin-1").replace("\r\n", "\n").split("\n")
        words = first.split(" ")
        self.well_formed = (
            len(words) == 3 and words[2] in ("HTTP/1.0", "HTTP/1.1") and all(":" in line for line in lines)
        )
        is_http = len(words) == 3 and words[2].startswith("HTTP/")
        self.method: str | None = words[0] if is_http else None
        self.path: str | None = words[1] if is_http else None
        self.fields = [(name.lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]

    def values(self, name: str) -> list[str]:
        return [value for field, value in self.fields if field == name]

    def length(self, *, required: bool) -> int | None:
        """Return the body's length, or None if the headers do not give it plainly."""
        given = self.values("content-length") or ([] if required else ["0"])
        plain = len(given) == 1 and given[0].isascii() and given[0].isdigit() and len(given[0]) < 20
        return int(given[0]) if plain and not self.values("transfer-encoding") else None


class Connection:
    def __init__(self, socket: Any) -> None:
        self.socket = socket
        self.data = b""
        self.heard = time.monotonic()
        self.answered = self.refused = self.continued = False

    def send(self, data: bytes) -> None:
        try:  # noqa: SIM105 (importing contextlib would slow every trial)
            self.socket.send(data, _socket.MSG_DONTWAIT | _socket.MSG_NOSIGNAL)
        except OSError:
            pass


class Service:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.method = settings["method"]
        self.path = settings["path"]
        self.token = os.urandom(16).hex()
        self.listener: Any = _socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.listener.listen(1024)
        self.address = "{}:{}".format(*self.listener.getsockname())
        self.url = f"http://{self.address}{self.path}"
        self.connections: dict[int, Connection] = {}
        self.records: list[dict[str, Any]] = []
        self.bodies: list[bytes] = []
        self.count = 0

    def watched(self) -> list[int]:
        accepting = [self.listener.fileno()] if len(self.connections) < MOST_CONNECTIONS else []
        return [*self.connections, *accepting]

    def attend(self, readable: list[int]) -> None:
        for number, connection in list(self.connections.items()):
            if number in readable:
                self.read(connection)
            elif time.monotonic() - connection.heard > READ_SECONDS:
                self.close(connection, 408)
        if self.listener.fileno() in readable:
            number, _ = self.listener._accept()
            self.connections[number] = Connection(_socket.socket(fileno=number))

    def read(self, connection: Connection) -> None:
        try:
            data = connection.socket.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self.close(connection, 400)
        elif not connection.refused:
            connection.data += data
            connection.heard = time.monotonic()
            while not connection.refused and self.take_request(connection):
                pass

    def take_request(self, connection: Connection) -> bool:
        request = Request(connection.data.lstrip(b"\r\n"))
        writes = request.method in ("POST", self.method)
        length = request.length(required=writes and request.method not in ("GET", "HEAD", "DELETE"))
        if not request.ended and len(request.head) <= LARGEST_HEAD:
            return False
        if len(request.head) > LARGEST_HEAD or not request.well_formed or length is None or length > LARGEST_BODY:
            self.answer(connection, request, request.rest, 413 if (length or 0) > LARGEST_BODY else 400)
            connection.refused = True
            return False
        if len(request.rest) < length:
            if request.values("expect") and not connection.continued:
                connection.send(b"HTTP/1.1 100 Continue\r\n\r\n")
                connection.continued = True
            return False
        status = 201 if writes else 405 if request.path == self.path else 404
        self.answer(connection, request, request.rest[:length], status)
        connection.data = request.rest[length:]
        return True

    def answer(self, connection: Connection, request: Request, body: bytes, status: int) -> None:
        if request.values("observer-token") == [self.token]:
            status = 200
        else:
            self.count += 1
            status = 429 if self.count > MOST_REQUESTS else status
            if len(self.records) < MOST_RECORDED:
                seen = {"sequence": self.count, "time": time.time(), "method": request.method, "path": request.path}
                head = request.head[:LARGEST_HEAD].decode("latin-1")
                self.records.append({**seen, "head": head, "status": status, "committed": status == 201})
                self.bodies.append(body[:LARGEST_BODY])
        fields = "Content-Type: application/json\r\nContent-Length: 2\r\nConnection: close"
        connection.send(f"HTTP/1.1 {status} {REASONS[status]}\r\n{fields}\r\n\r\n{{}}".encode())
        connection.answered = True
        try:  # noqa: SIM105 (as above)
            connection.socket.shutdown(_socket.SHUT_WR)  # It reads on, since more requests may follow.
        except OSError:
            pass

    def close(self, connection: Connection, status: int) -> None:
        """Close a connection. An unfinished request is recorded, and so is a connection that never sent a byte."""
        if not connection.refused and (connection.data.strip() or not connection.answered):
            request = Request(connection.data.lstrip(b"\r\n"))
            self.answer(connection, request, request.rest, status)
        del self.connections[connection.socket.fileno()]
        connection.socket.close()

    def finish(self) -> tuple[list[dict[str, Any]], list[bytes], int]:
        """End a step, and return its requests, their bodies and how many were not recorded.

        The service's own health check joins the queue last, so its answer shows that no request is still waiting.
        """
        probe: Any = _socket.socket()
        probe.settimeout(10)
        self.settle()
        probe.connect(self.listener.getsockname())
        probe.sendall(f"GET /health HTTP/1.1\r\nObserver-Token: {self.token}\r\n\r\n".encode())
        while not select.select([probe.fileno()], (), (), 0)[0]:
            self.attend(select.select(self.watched(), (), (), 0.1)[0])
        assert probe.recv(100).startswith(b"HTTP/1.1 200")
        probe.close()
        self.settle()
        for connection in list(self.connections.values()):
            self.close(connection, 400)
        done = (self.records, self.bodies, self.count - len(self.records))
        self.records, self.bodies, self.count = [], [], 0
        return done

    def settle(self) -> None:
        while readable := select.select(self.watched(), (), (), 0)[0]:
            self.attend(readable)
