"""Debian's docker-registry, on loopback."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import requests

from support import eventually, free_port, listens, program, write


class Registry(NamedTuple):
    host: str
    process: subprocess.Popen
    folder: Path

    def repositories(self):
        return requests.get(f"http://{self.host}/v2/_catalog").json()["repositories"]


@contextmanager
def serving(engine, folder, password=None):
    port = free_port()
    settings = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}}}
    settings["http"] = {"addr": f"127.0.0.1:{port}"}
    if password:
        subprocess.run([program("htpasswd"), "-cbB", folder / "users", "me", password], check=True, capture_output=True)
        settings["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    command = [program("docker-registry"), "serve", write(folder / "config.yml", json.dumps(settings))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            assert eventually(lambda: listens(port))
            yield Registry(f"127.0.0.1:{port}", process, folder)
        finally:
            process.kill()
            forget(engine, f"127.0.0.1:{port}")


def forget(engine, host):
    for image in engine.api.images():
        for name in (*(image["RepoTags"] or ()), *(image["RepoDigests"] or ())):
            if name.startswith(host):
                engine.remove(name)
