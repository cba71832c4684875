"""An OpenAI-compatible server on loopback, which answers from a script."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


def says(text="", *calls, usage=USAGE, finish="stop"):
    """Each call is a name and its arguments, which go as they are if they are a string."""
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": as_text(arguments)}}
            for n, (name, arguments) in enumerate(calls)
        ]
    return {"id": "x", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, key = self.server, self.headers["Authorization"]
        server.requests.append(request | {"authorization": key})
        answer = server.script(request) if callable(server.script) else server.script.pop(0)
        if answer == "hang":
            server.over.wait(120)
            return
        status = answer if isinstance(answer, int) else 200
        if isinstance(answer, tuple):
            status, answer = answer
        elif status != 200:
            answer = {"error": {"message": f"no, {key}"}}
        body = json.dumps(answer).encode()
        if answer in ("broken off", "half"):
            body = json.dumps(says("whole")).encode()[:40]
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body) + 100 * (answer == "broken off")))
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(script):
    """The script is a list of answers, or a function from a request to one.

    An answer is a completion, a status, a status with its body, "hang", "broken off" (the connection)
    or "half" (the JSON).
    """
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script, server.requests, server.over = script, [], threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.over.set()
        server.shutdown()
        server.server_close()
