"""Confines one of the user's own Python interpreters with bubblewrap.

The process sees the system's folders and the ones that it is given, all read-only. It has no network. It may use Unix
sockets of its own, as `multiprocessing` does. A read-only mount would not stop it from connecting to one of the host's,
so the command refuses that with Landlock, and on a kernel that cannot, the host's sockets are covered. It runs as the
calling user, who alone may be able to read the interpreter, and with no capability.
"""

import ctypes
import errno
import os
import runpy
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gradeproof.sandbox import protocol
from gradeproof.sandbox.bwrap import HOST_FOLDERS, SocketChannel
from gradeproof.util.paths import bundled
from gradeproof.util.stamps import once_per_command

SCRATCH = "/run/scratch"
WRITABLE = ("/tmp", SCRATCH, "/dev/shm")
CACHES = "/run/caches"  # Writable too, and never cleared.
STATE_FOLDERS = ("/usr/var", "/usr/local/var")  # where a server that is installed under /usr has its socket
DISK_BYTES = 1 << 30
SYSTEM_FILES = ("/etc/localtime", "/etc/mime.types", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/os-release")
# Each pair is (x86_64, aarch64), with None where there is no such call.
SOCKETPAIR = (53, 199)
CHMODS = ((90, None), (91, 52), (268, 53), (452, 452))
SOCKET_TYPE_BITS = b"\x54\0\0\0\x0f\0\0\0"  # BPF for `A &= 0xf`, which drops the flags from a socket's type
LANDLOCK_CREATE_RULESET, LANDLOCK_WITH_SOCKETS = 444, 9  # the system call, and the first version that knows sockets


def has_landlock() -> bool:
    """Return whether the kernel can keep a process from the Unix sockets that were made outside its sandbox."""
    version: int = ctypes.CDLL(None).syscall(*map(ctypes.c_long, (LANDLOCK_CREATE_RULESET, 0, 0, 1)))
    return version >= LANDLOCK_WITH_SOCKETS


@once_per_command
def _sockets_in(top: Path) -> list[Path]:
    found, pending = [], [str(top)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif not (entry.is_symlink() or entry.is_file()) and Path(entry).is_socket():
                    found.append(Path(entry))
    return found


def _filter() -> bytes:
    """Return the seccomp program. It forbids less than a candidate's does, as libraries need more."""
    bpf = runpy.run_path(str(bundled("observer") / "supervisor/seccomp.py"))
    load, when, answer, equals = bpf["load"], bpf["when"], bpf["answer"], bpf["EQUALS"]
    column = bpf["MACHINES"].index(os.uname().machine)
    allow, ignore = answer(0x7FFF0000), answer(0x50000)
    absent, deny = answer(0x50000 | errno.ENOSYS), answer(0x50000 | errno.EPERM)
    first, second = load(bpf["FIRST_ARGUMENT"]), load(bpf["SECOND_ARGUMENT"])
    families = (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
    rules = {numbers: absent for name, numbers in bpf["ABSENT"].items() if name != "memfd_create"}
    rules[bpf["CLONE"]] = first + when(bpf["HAS_BITS"], bpf["CLONE_NEWUSER"], deny) + allow
    # A datagram socket could send to any path, with no listener that accepts it.
    rules[SOCKETPAIR] = second + SOCKET_TYPE_BITS + when(equals, socket.SOCK_STREAM, allow) + deny
    allowed = b"".join(when(equals, family, allow) for family in families)
    rules[bpf["SOCKET"]] = first + allowed + when(equals, socket.AF_UNIX, rules[SOCKETPAIR]) + deny
    if os.geteuid() == 0:  # Root owns the host's /dev/null, which cannot be mounted read-only.
        rules |= dict.fromkeys(CHMODS, ignore)
    parts = [
        load(bpf["ARCH"]) + bpf["unless"](equals, bpf["AUDIT_ARCH"][column], absent),
        load(bpf["NUMBER"]) + when(bpf["HAS_BITS"], bpf["X32_CALL"], absent),
        *(when(equals, numbers[column], rule) for numbers, rule in rules.items() if numbers[column] is not None),
        allow,
    ]
    return b"".join(parts)


def _mounts(given: Mapping[Path, Path | None], folder: Path) -> list[str]:
    words = ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
    for writable in (*WRITABLE, CACHES):
        words += ["--size", str(DISK_BYTES), "--tmpfs", writable]
    done: dict[Path, Path | None] = {}
    for path in map(Path, HOST_FOLDERS):
        if path.is_symlink():
            words += ["--symlink", os.readlink(path), str(path)]
            done[path] = path
    wanted: dict[Path, Path | None] = {path: path for path in map(Path, (*HOST_FOLDERS, *SYSTEM_FILES))}
    if Path.home().resolve().is_relative_to("/usr") and Path.home().is_dir():
        wanted[Path.home().resolve()] = None
    wanted |= {path: None for path in map(Path, STATE_FOLDERS) if path.is_dir()}
    covers = []  # folders that stay writable until what belongs in them is mounted
    sockets = []
    for path, source in sorted((wanted | dict(given)).items()):
        above = next((parent for parent in (path, *path.parents) if parent in done), None)
        if source == path and (not os.path.exists(path) or (above and done[above] == above)):
            continue
        if source == path:
            words += ["--ro-bind", str(path), str(path)]
            sockets += [] if has_landlock() else [(path, each) for each in _sockets_in(path)]
        else:
            words += ["--bind", str(source), str(path)] if source else ["--tmpfs", str(path)]
            covers.append(str(path))
        done[path] = source
    for top, path in sockets:
        if top == next(parent for parent in path.parents if parent in done) and path.is_socket():
            words += ["--ro-bind", os.devnull, str(path)]
    return [*words, "--dir", str(folder), *(word for cover in covers for word in ("--remount-ro", cover))]


@contextmanager
def confined(
    command: Sequence[str], mounts: Mapping[Path, Path | None], variables: Mapping[str, str], folder: Path
) -> Iterator[SocketChannel]:
    """Run a command as process 1 of a new sandbox, and yield a channel to its stdin and stdout.

    `mounts` has the host's path for each path in the sandbox, or None for an empty folder, and `folder` is the working
    folder. If `has_landlock`, the command must first call `refuse_outside_sockets` of observer/rewards. That cannot be
    done before the mounts.
    """
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
    words += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", protocol.HOSTNAME]
    words += _mounts(mounts, folder)
    files = {
        "/etc/hosts": protocol.HOSTS.encode(),
        "/etc/passwd": f"user:x:{os.getuid()}:{os.getgid()}::{SCRATCH}:/bin/sh\n".encode(),
    }
    with ExitStack() as stack:
        descriptors = []
        for path, data in (*files.items(), (None, _filter())):
            file = stack.enter_context(open(os.memfd_create("gradeproof"), "w+b", buffering=0))
            file.write(data)
            file.seek(0)
            descriptors.append(file.fileno())
            words += ["--file", str(file.fileno()), path] if path else ["--seccomp", str(file.fileno())]
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(folder), *command]
        errors = stack.enter_context(tempfile.TemporaryFile())
        connection, theirs = socket.socketpair()
        stack.enter_context(connection)
        environment = {**protocol.ENVIRONMENT, "HOME": SCRATCH, "TMPDIR": SCRATCH, **variables}
        with theirs:
            end = theirs.fileno()
            process = subprocess.Popen(
                words, stdin=end, stdout=end, stderr=errors, env=environment, pass_fds=descriptors, process_group=0
            )
        stack.callback(process.wait)
        stack.callback(process.kill)
        yield SocketChannel(connection, errors)
