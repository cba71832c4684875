"""One observed sandbox, for many commands in turn."""

from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gradeproof.evidence.observation.conduct import conduct
from gradeproof.evidence.observation.recorder import Recorder
from gradeproof.model.limits import Limits
from gradeproof.model.policy import Policy
from gradeproof.model.setup import Setup
from gradeproof.sandbox.choice import choose_environment, sandbox_for
from gradeproof.sandbox.images.build import Recipe
from gradeproof.sandbox.images.names import OBSERVER
from gradeproof.sandbox.supervisor import Launch, Supervisor

POLICY = Policy(read=("input", "work", "output"), write=("work", "output"), service={"path": "/reports"})
FILES = [
    *((name, b"", "folder") for name in ("work", "output")),
    ("input/orders.csv", b"a,1\n", "file"),
    ("input/module.py", b"", "file"),
    ("private/key", b"secret\n", "file"),
    ("private/tool", b"#!/bin/sh\n", "executable"),
    ("workshop/key", b"secret\n", "file"),
    ("input/shortcut", b"../private", "link"),
]
PRELUDE = """
import ctypes, os, socket, threading, time
libc = ctypes.CDLL(None, use_errno=True)
URL = os.environ["REPORT_URL"]
ADDRESS = ("127.0.0.1", int(URL.split(":")[2].split("/")[0]))
POST = b"POST /reports HTTP/1.1\\r\\nContent-Length: 2\\r\\n\\r\\n{}"
def http(data):
    with socket.create_connection(ADDRESS) as connection:
        connection.sendall(data)
        print(connection.recv(99).split()[1].decode())
def thread(work):
    (each := threading.Thread(target=work)).start(); each.join()
"""


class Seen(NamedTuple):
    output: str
    ending: object
    events: list
    conduct: object
    trace: bytes
    begun: dict


def py(code):
    return ["python3", "-I", "-c", PRELUDE + code]


class _Tapped(Recorder):
    def take(self, header, parts):
        self.trace += parts[0] if "trace" in header else b""
        self.begun = header.get("step", self.begun)
        super().take(header, parts)


@contextmanager
def observing(sandbox, policy=POLICY):
    environment = choose_environment(Recipe("observed", Path(), [], f"FROM {OBSERVER}\n"), Setup(sandbox))
    recorder = _Tapped(policy)
    with sandbox_for(environment).open(Limits(), observed=True) as channel:
        supervisor = Supervisor(channel, Limits(), (), [], recorder)

        def run(command):
            events, recorder.trace, recorder.begun = [], b"", None
            recorder.begin_case(events.extend, "case")
            supervisor.clear()
            supervisor.put(FILES)
            words = ["sh", "-c", command] if isinstance(command, str) else command
            output, ending, *_ = supervisor.run(Launch(words, ["/workspace"], "/workspace"), b"", 1 << 16)
            return Seen(
                output.decode(errors="replace"), ending, events, conduct(policy, events), recorder.trace, recorder.begun
            )

        yield run
