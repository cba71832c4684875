"""The Docker back end: one container for each trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gradeproof.model.limits import Limits
from gradeproof.sandbox import protocol
from gradeproof.sandbox.container import launch


@dataclass(frozen=True)
class Docker:
    image: str

    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        disk = protocol.hard_disk_bytes(limits)
        writable = f"rw,exec,nosuid,nodev,size={disk},uid={protocol.NOBODY},gid={protocol.NOBODY},mode=755"
        # Only a backstop: a cgroup kills where bubblewrap's rlimit refuses, and it counts the tmpfs too.
        memory = 2 * protocol.hard_memory_bytes(limits) + 2 * disk
        host = {
            "read_only": True,
            "init": False,
            "extra_hosts": {protocol.HOSTNAME: "127.0.0.1"},
            "tmpfs": dict.fromkeys(protocol.WRITABLE, writable) | {"/dev/mqueue": "ro"},
            # The supervisor is root, with just what it takes to start and kill another user's processes.
            "cap_drop": ["ALL"],
            "cap_add": ["SETUID", "SETGID", "KILL", *[protocol.TRACERS_CAPABILITY] * observed],
            "security_opt": ["no-new-privileges"],
            "pids_limit": protocol.hard_processes(limits),
            "mem_limit": memory,
            "memswap_limit": memory,
        }
        with launch(
            self.image,
            protocol.SUPERVISOR[1:],
            host,
            entrypoint=protocol.SUPERVISOR[:1],
            user="0:0",
            working_dir="/",
            hostname=protocol.HOSTNAME,
            environment=protocol.ENVIRONMENT,
            healthcheck={"test": ["NONE"]},
        ) as container:
            yield container.stream
