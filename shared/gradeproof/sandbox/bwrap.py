"""The embedded back end: one bubblewrap sandbox for each trial."""

import os
import re
import shutil
import socket
import stat
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gradeproof.model.limits import Limits
from gradeproof.model.setup import Setup
from gradeproof.sandbox import protocol
from gradeproof.util import paths
from gradeproof.util.text import last_lines

MOUNT_POINTS = ("proc", "dev", "tmp", "candidate", "state", "workspace")
HOST_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
HOST_STAND_INS = {
    "/etc/passwd": f"nobody:x:{protocol.NOBODY}:{protocol.NOBODY}:nobody:/nonexistent:/usr/sbin/nologin\n",
    "/etc/group": f"nogroup:x:{protocol.NOBODY}:\n",
    "/etc/hosts": protocol.HOSTS,
}
# The values that forbid user namespaces and that allow them: on Ubuntu, on older Debian, and anywhere.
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
    """Run as root, `--uid` would only rename root."""
    if os.geteuid() != 0:
        return {}
    return {"user": protocol.NOBODY, "group": protocol.NOBODY, "extra_groups": []}


def unavailable() -> str | None:
    """Why bubblewrap cannot be used here, with the fix."""
    if sys.platform != "linux":
        return "bubblewrap runs only on Linux; on macOS and elsewhere, every trial runs on Docker"
    if not (program := shutil.which("bwrap")):
        return "bubblewrap is not installed; run `gradeproof doctor --fix`"
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] < [5, 14]:
        return "before Linux 5.14, processes cannot be capped for each sandbox; use --sandbox docker"
    trial = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--size", "4096", "--tmpfs", "/tmp"]
    try:
        done = subprocess.run([*trial, "/bin/true"], capture_output=True, text=True, cwd="/", **_as_real_user())
    except OSError as error:
        return f"bubblewrap cannot be started ({error}); use --sandbox docker"
    if "--size" in done.stderr:
        return "bubblewrap is older than 0.7 and cannot cap the disk; upgrade it, or use --sandbox docker"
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
    """Tried once for a run."""
    if unavailable not in setup.shared:
        setup.shared[unavailable] = unavailable()
    problem: str | None = setup.shared[unavailable]
    return problem


def out_of_reach(folder: Path) -> Path | None:
    """The folder on the way there that bubblewrap's user may not enter."""
    closed = (path for path in (folder, *folder.parents) if not path.stat().st_mode & stat.S_IXOTH)
    return next(closed, None) if os.geteuid() == 0 else None


def host_program(name: str) -> str | None:
    """Where an unpinned sandbox would find it. A link into a home folder leads nowhere there."""
    for folder in protocol.ENVIRONMENT["PATH"].split(":"):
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

    def complaint(self) -> str:
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace")


@dataclass(frozen=True)
class Bubblewrap:
    rootfs: Path | None  # None: the host's system folders
    hidden: Sequence[Path] = ()  # folders to keep out of view even if they lie among those

    @contextmanager
    def open(self, limits: Limits, *, observed: bool = False) -> Iterator[protocol.Channel]:
        with ExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            errors = _memory_file(stack, b"")
            files = {} if self.rootfs else {path: _memory_file(stack, data) for path, data in _host_files()}
            process = subprocess.Popen(
                [
                    shutil.which("bwrap") or "bwrap",
                    *ISOLATION,
                    *["--cap-add", f"CAP_{protocol.TRACERS_CAPABILITY}"] * observed,
                    *self._mounts(limits, files),
                    *protocol.SUPERVISOR,
                ],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=errors,
                pass_fds=[file.fileno() for file in files.values()],
                env=protocol.ENVIRONMENT,
                cwd="/",
                start_new_session=True,
                **_as_real_user(),
            )
            theirs.close()
            try:
                yield SocketChannel(ours, errors)
            finally:
                # An idle supervisor exits at this, and bubblewrap only after every process is gone.
                ours.close()
                try:
                    process.wait(0.5)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()

    def _mounts(self, limits: Limits, files: dict[str, IO[bytes]]) -> list[str]:
        mounts = ["--ro-bind", str(self.rootfs), "/"] if self.rootfs else self._host_mounts()
        for path, file in files.items():
            mounts += ["--file", str(file.fileno()), path]
        mounts += ["--proc", "/proc", "--dev", "/dev"]
        for folder in protocol.WRITABLE:
            mounts += ["--size", str(protocol.hard_disk_bytes(limits)), "--tmpfs", folder]
        return [*mounts, "--remount-ro", "/dev", "--remount-ro", "/"]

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
    """What the image would have held."""
    for path in (paths.bundled("observer") / "supervisor").glob("*.py"):
        yield f"{protocol.OBSERVER_HOME}/supervisor/{path.name}", path.read_bytes()
    for name, text in HOST_STAND_INS.items():
        yield name, text.encode()


def _memory_file(stack: ExitStack, data: bytes) -> IO[bytes]:
    file = stack.enter_context(open(os.memfd_create("gradeproof"), "w+b", buffering=0))  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file
