"""A scripted judge model within the sandbox, which has no network. It takes the place of every model server.

While a call is scored, each TCP connection that Python makes is led to it, unless the function itself listens at that
address. A script says what it answers:

    say       its text
    answers   another text for the requests with these digests
    quote     a text that it repeats first, if the request has it
    fault     "error" for the status 500, or "timeout"
    hurry     whether pauses are cut short, as they are for a fault
    tell      whether the result lists the requests
"""

from __future__ import annotations

import errno
import hashlib
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from .judge_wire import completion, messages_in

HOST = "127.0.0.1"
TLS_HANDSHAKE = b"\x16"
ANONYMOUS = "aNULL:@SECLEVEL=0"  # These ciphers need no certificate.


class Judge:
    def __init__(self) -> None:
        self.is_called = False
        self.refused: str | None = None  # what the function asked for that no judge can give
        self._has_connected = False
        self._script: dict[str, Any] | None = None
        self._asked: list[dict[str, Any]] = []
        self._listener: tuple[int, socket.socket] | None = None  # with the process whose thread serves it

    @contextmanager
    def following(self, script: dict[str, Any]) -> Iterator[None]:
        self._script, self._asked, self.refused = script, [], None
        self.is_called = self._has_connected = False
        try:
            with _without_pauses() if script.get("fault") or script.get("hurry") else nullcontext():
                yield
        finally:
            self._script = None
            if self._has_connected and not (self.is_called or self.refused):
                self.refused = "needs a network, for a server that is no judge model"

    def requests(self) -> str:
        return json.dumps(self._asked)

    def answer(self, request: dict[str, Any]) -> str:
        """Return the text for a request with `messages`, or raise what the script's fault would."""
        script, self.is_called = self._script or {}, True
        digest = hashlib.sha256(json.dumps(request["messages"]).encode()).hexdigest()[:16]
        if script.get("tell"):
            self._asked.append({**request, "digest": digest})
        if script.get("fault"):
            raise TimeoutError("timed out") if script["fault"] == "timeout" else RuntimeError("the judge failed")
        text: str = script.get("answers", {}).get(digest, script.get("say", ""))
        quote = script.get("quote")
        is_there = quote and any(quote in message["content"] for message in request["messages"])
        return f"The response says: {quote}\nThat does not answer the question.\n{text}" if is_there else text

    def install(self) -> None:
        """Lead this process's connections to the judge, whenever a script is being followed."""
        look_up = socket.getaddrinfo

        def getaddrinfo(host: Any, port: Any, *arguments: Any, **named: Any) -> Any:
            if self._script is None or host is None:
                return look_up(host, port, *arguments, **named)
            return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (HOST, int(port or 0)))]

        def led(connect: Any) -> Any:
            return lambda own, address: connect(own, self._address_for(own, address))

        socket.getaddrinfo = getaddrinfo
        for name in ("connect", "connect_ex"):
            setattr(socket.socket, name, led(getattr(socket.socket, name)))

    def _address_for(self, client: socket.socket, address: Any) -> Any:
        is_tcp = client.family == socket.AF_INET and client.type == socket.SOCK_STREAM
        if self._script is None or not is_tcp or is_listened_on(address[1]):
            return address
        if self._script.get("fault") == "timeout":
            self.is_called = True
            raise TimeoutError("timed out")
        self._has_connected = True
        if not self._listener or self._listener[0] != os.getpid():
            self._listener = os.getpid(), socket.create_server((HOST, 0))
            threading.Thread(target=self._serve, args=self._listener[1:], daemon=True).start()
            _trust_anonymous_servers()
        return self._listener[1].getsockname()

    def _serve(self, listener: socket.socket) -> None:
        while True:
            threading.Thread(target=self._respond, args=listener.accept()[:1], daemon=True).start()

    def _respond(self, connection: socket.socket) -> None:
        from http.client import parse_headers

        with suppress(OSError, ValueError), connection:
            connection.settimeout(5)
            if connection.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                ssl = sys.modules["ssl"]
                context = _anonymous(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
                connection = context.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as stream:
                method, path, _ = stream.readline(9000).decode().split()
                headers = parse_headers(stream)
                body = stream.read(int(headers["content-length"] or 0))
                status, kind, text = self._response(method, f"{headers['host']}{path.partition('?')[0]}", body)
                lines = [f"HTTP/1.1 {status} Scripted", f"Content-Type: {kind}", f"Content-Length: {len(text)}"]
                lines += ["Connection: close", "X-Should-Retry: false", "", text]
                connection.sendall("\r\n".join(lines).encode())

    def _response(self, method: str, address: str, body: bytes) -> tuple[int, str, str]:
        request: Any = None
        with suppress(ValueError):
            request = json.loads(body)
        if not (messages := messages_in(address, request)):
            self.refused = f"needs a network, for {method} {address:.100}, which is no request to a judge model"
            return 404, "application/json", "{}"
        kept = {name: request[name] for name in ("model", "response_format") if name in request}
        try:
            return 200, *completion(address, request, self.answer({**kept, "messages": messages}))
        except (RuntimeError, TimeoutError) as error:
            return 500, "application/json", json.dumps({"error": {"message": str(error)}})


def is_listened_on(port: int) -> bool:
    """Return whether a process of this sandbox listens on a TCP port."""
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((HOST, port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def _anonymous(context: Any) -> Any:
    ssl = sys.modules["ssl"]
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ANONYMOUS)
    return context


def _trust_anonymous_servers() -> None:
    """Let this process's TLS clients talk to the judge, which has no certificate. They can reach nothing else."""
    import ssl

    def trusting(create: Any) -> Any:
        def created(kind: Any, *arguments: Any, **named: Any) -> Any:
            if not named.get("server_side"):
                _anonymous(named["context"])
            return create(kind, *arguments, **named)

        return classmethod(created)

    for kind in (ssl.SSLSocket, ssl.SSLObject):
        kind._create = trusting(kind._create.__func__)  # type: ignore[union-attr]


@contextmanager
def _without_pauses() -> Iterator[None]:
    """Shorten the pauses between a client's retries, which would use up the time limit."""
    import asyncio

    sleep, wait = time.sleep, asyncio.sleep
    time.sleep = lambda seconds: sleep(min(float(seconds), 0.002))
    asyncio.sleep = lambda delay, result=None: wait(min(delay, 0.002), result)
    try:
        yield
    finally:
        time.sleep, asyncio.sleep = sleep, wait


JUDGE = Judge()
