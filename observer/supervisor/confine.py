"""Drops the candidate's privileges, and keeps the supervisor out of its reach."""

from __future__ import annotations

import ctypes
import os
import resource
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from typing import Any, NoReturn
else:
    import _signal as signal  # without the enums, which are slow to import

NOBODY = 65534
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 4, 22, 38
PR_SET_KEEPCAPS, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 8, 47, 2
CAP_NET_BROADCAST, CAPABILITIES_VERSION = 11, 0x20080522
SECCOMP_MODE_FILTER = 2
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LIBC = ctypes.CDLL(None, use_errno=True)


class FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("code", ctypes.c_char_p))


def prctl(*arguments: int) -> None:
    padded = [ctypes.c_ulong(argument) for argument in (*arguments, 0, 0, 0, 0)[:5]]
    if LIBC.prctl(*padded):
        raise OSError(ctypes.get_errno(), f"prctl({arguments[0]}): {os.strerror(ctypes.get_errno())}")


def shield_supervisor() -> None:
    """Protect the supervisor from the candidate, which is the same user under bubblewrap.

    The kernel drops the signals for which process 1 has no handler, a process that is not dumpable hides
    its memory and descriptors, and the filter refuses the calls that are left.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    prctl(PR_SET_DUMPABLE, 0)
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    os.umask(0o022)


def keep_freed_memory() -> None:
    """Make malloc keep freed memory. Otherwise the page faults for each long line cost more than copying it."""
    if mallopt := getattr(LIBC, "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 8 << 20)
        mallopt(M_TRIM_THRESHOLD, 16 << 20)


def install_filter(code: bytes) -> None:
    program = FilterProgram(len(code) // 8, code)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


def keep_capability(keep: bool) -> None:
    """Become the candidate's user, and keep or drop one capability that allows nothing.

    The kernel lets no process into the memory or descriptors of one that has a capability which it lacks.
    """
    if os.getuid() == 0:
        prctl(PR_SET_KEEPCAPS, 1)
        become_nobody()
    bits = keep << CAP_NET_BROADCAST
    header, sets = (ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)(bits, bits, bits)
    if LIBC.capset(header, sets):
        raise OSError(ctypes.get_errno(), f"capset: {os.strerror(ctypes.get_errno())}")
    if keep:
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BROADCAST)


def become_nobody() -> None:
    os.setgroups([])
    os.setresgid(NOBODY, NOBODY, NOBODY)
    os.setresuid(NOBODY, NOBODY, NOBODY)


class AsCandidate:
    """A context in which new files and pipes belong to the candidate's user."""

    def __enter__(self) -> None:
        if os.getuid() == 0:
            os.setegid(NOBODY)
            os.seteuid(NOBODY)

    def __exit__(self, *_: object) -> None:
        if os.getuid() == 0:
            os.seteuid(0)
            os.setegid(0)


def lower(kind: int, limit: int) -> None:
    hard = resource.getrlimit(kind)[1]
    limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
    resource.setrlimit(kind, (limit, limit))


def drop_privileges(limits: dict[str, Any]) -> None:
    if limits["in_container"]:
        # Should its cgroup run out of memory, the candidate goes first. The cgroup also counts processes,
        # since RLIMIT_NPROC would count those of every container with this user.
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
        if os.getuid() == 0:
            become_nobody()
    else:
        lower(resource.RLIMIT_NPROC, limits["hard_processes"])
    lower(resource.RLIMIT_DATA, limits["hard_memory_bytes"])
    lower(resource.RLIMIT_NOFILE, limits["open_files"])
    lower(resource.RLIMIT_STACK, 8 << 20)
    lower(resource.RLIMIT_CORE, 0)


class Forked(BaseException):
    """Unwinds the stack of a forked child that will run its script without an exec."""


def become_candidate(
    launch: dict[str, Any], limits: dict[str, Any], streams: list[int], when_confined: Callable[[], None] = lambda: None
) -> NoReturn:
    """Confine a forked child, and run the candidate's command in it."""
    command = launch["command"]
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.setsid()
        drop_privileges(limits)
        os.chdir(launch["folder"])
        when_confined()
        if launch["code"]:
            raise Forked(launch)
        # Python ignores these two, and exec would pass that on.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.execvpe(command[0], command, launch["environment"])
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"cannot start {command[0]!r}: {getattr(error, 'strerror', error)}\n"))
    finally:
        if not isinstance(sys.exc_info()[1], Forked):
            os._exit(127)
    os._exit(127)
