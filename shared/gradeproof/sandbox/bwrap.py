"""The back ends that run the supervisor as a child process: in bubblewrap, or in place in an exported task."""

import os
import re
import shutil
import socket
import stat
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.sandbox import protocol
from gradeproof.sandbox.protocol import ENVIRONMENT
from gradeproof.util import paths
from gradeproof.util.text import last_lines

MOUNT_POINTS = ("proc", "dev", "tmp", "candidate", "state", "workspace")
HOST_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
HOST_STAND_INS = {
    "/etc/passwd": f"nobody:x:{protocol.NOBODY}:{protocol.NOBODY}:nobody:/nonexistent:/usr/sbin/nologin\n",
    "/etc/group": f"nogroup:x:{protocol.NOBODY}:\n",
    "/etc/hosts": protocol.HOSTS,
}
# Each sysctl with its values that forbid and allow user namespaces: on Ubuntu, on older Debian, and anywhere.
SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
ISOLATION = [
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--as-pid-1"),
    *("--uid", str(protocol.NOBODY), "--gid", str(protocol.NOBODY), "--cap-drop", "ALL"),
    *("--hostname", protocol.HOSTNAME, "--chdir", "/"),
]


def _as_real_user() -> dict[str, Any]:
    """Return the Popen options that make root start bubblewrap as nobody, since `--uid` would only rename root."""
    return {"user": protocol.NOBODY, "group": protocol.NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def unavailable() -> str | None:
    """Return why bubblewrap cannot be used here and how to fix that, or None if it works."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux; on macOS and elsewhere, every trial runs on Docker"
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed; run `gradeproof doctor --fix`"
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [5, 14]:
        return "before Linux 5.14, processes cannot be limited for each sandbox; use --sandbox docker"
    trial = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--size", "4096", "--tmpfs", "/tmp"]
    try:
        done = subprocess.run([*trial, "/bin/true"], capture_output=True, text=True, cwd="/", **_as_real_user())
    except OSError as error:
        return f"bubblewrap cannot be started ({error}); use --sandbox docker"
    if "--size" in done.stderr:
        return "bubblewrap is older than 0.7 and cannot limit the disk; upgrade it, or use --sandbox docker"
    if done.returncode:
        cause = last_lines(done.stderr, 1)
        return f"bubblewrap cannot make user namespaces ({cause}); {_how_to_allow()}, or use --sandbox docker"
    return None


def _how_to_allow() -> str:
    for name, (forbids, allows) in SWITCHES.items():
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == forbids:
                return f"allow them with `sudo sysctl {name}={allows}`"
    return "allow them in the container or the security profile that this runs in"


def unavailable_for(setup: Setup) -> str | None:
    """Return `unavailable()`, which is tested only once in a run."""
    if unavailable not in setup.shared:
        setup.shared[unavailable] = unavailable()
    problem: str | None = setup.shared[unavailable]
    return problem


def out_of_reach(folder: Path) -> Path | None:
    """Return the folder, or the parent of it, that bubblewrap's user may not enter, if there is one."""
    closed = (path for path in (folder, *folder.parents) if not path.stat().st_mode & stat.S_IXOTH)
    return next(closed, None) if os.geteuid() == 0 else None


def host_program(name: str) -> str | None:
    """Return a program's path in an unpinned sandbox, or None. A link into a home folder is broken there."""
    for folder in ENVIRONMENT["PATH"].split(":"):
        if (path := shutil.which(name, path=folder)) and any(map(Path(path).resolve().is_relative_to, HOST_FOLDERS)):
            return path
    return None


@dataclass(frozen=True)
class SocketChannel:
    connection: socket.socket
    errors: IO[bytes]

    def send(self, data: bytes) -> None:
        self.connection.sendall(data)

    def receive(self, timeout: float) -> bytes:
        self.connection.settimeout(timeout)
        return self.connection.recv(1 << 18)

    def stderr(self) -> str:
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace")


@contextmanager
def _connect(command: Sequence[str], kill_after: float | None, **options: Any) -> Iterator[protocol.Channel]:
    """Run a command that starts the supervisor, and yield a channel to it."""
    ours, theirs = socket.socketpair()
    with ours, theirs, memory_file(b"") as errors:
        end = theirs.fileno()
        process = subprocess.Popen(command, stdin=end, stdout=end, stderr=errors, env=ENVIRONMENT, cwd="/", **options)
        theirs.close()
        try:
            yield SocketChannel(ours, errors)
        finally:
            ours.close()  # An idle supervisor exits at this, and bubblewrap only after every process is gone.
            with suppress(subprocess.TimeoutExpired):
                process.wait(kill_after)
            process.kill()
            process.wait()


class InPlace:
    """Runs the supervisor next to the harness, where an exported task's verifier container is the sandbox."""

    def open(self, limits: Limits, *, observed: bool = False) -> AbstractContextManager[protocol.Channel]:
        code = f"{protocol.FROM_OBSERVER}.server import main; main(in_place=True)"
        return _connect([*protocol.SUPERVISOR[:-1], code], kill_after=None)


@dataclass(frozen=True)
class Bubblewrap:
    rootfs: Path | None  # None: use the host's system folders
    hidden: Sequence[Path] = ()  # folders to hide even if they are inside the host's system folders

    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        command = [shutil.which("bwrap") or "bwrap", *ISOLATION]
        if observed:
            command += ["--cap-add", f"CAP_{protocol.TRACERS_CAPABILITY}"]
        command += ["--ro-bind", str(self.rootfs), "/"] if self.rootfs else self._host_mounts()
        with ExitStack() as stack:
            descriptors = []
            for path, data in () if self.rootfs else _host_files():
                descriptors.append(stack.enter_context(memory_file(data)).fileno())
                command += ["--file", str(descriptors[-1]), path]
            command += ["--proc", "/proc", "--dev", "/dev"]
            for folder in protocol.WRITABLE:
                command += ["--size", str(protocol.hard_limits(limits)["hard_disk_bytes"]), "--tmpfs", folder]
            command += ["--remount-ro", "/dev", "--remount-ro", "/", *protocol.SUPERVISOR]
            with _connect(command, 0.5, pass_fds=descriptors, start_new_session=True, **_as_real_user()) as channel:
                yield channel

    def _host_mounts(self) -> list[str]:
        mounts, shown = [], []
        for folder in map(Path, HOST_FOLDERS):
            if folder.is_symlink():
                mounts += ["--symlink", os.readlink(folder), str(folder)]
            elif folder.exists():
                mounts += ["--ro-bind", str(folder), str(folder)]
                shown.append(folder)
        private = {path.resolve() for path in (*self.hidden, paths.PACKAGE, paths.bundled(""), Path.home())}
        for folder in filter(Path.is_dir, private):
            if any(parent in shown for parent in folder.parents) and not private & set(folder.parents):
                mounts += ["--tmpfs", str(folder), "--remount-ro", str(folder)]
        return mounts


def _host_files() -> Iterator[tuple[str, bytes]]:
    """Yield the files that an unpinned sandbox needs in place of an image's."""
    for path in (paths.bundled("observer") / "supervisor").glob("*.py"):
        yield f"{protocol.OBSERVER_HOME}/supervisor/{path.name}", path.read_bytes()
    for name, text in HOST_STAND_INS.items():
        yield name, text.encode()


def memory_file(data: bytes) -> IO[bytes]:
    file = open(os.memfd_create("gradeproof"), "w+b", buffering=0)  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file
