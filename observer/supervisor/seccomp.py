"""The system calls that no sandbox allows, as a classic BPF program. libseccomp is not in every image."""

from __future__ import annotations

import errno
import struct

# Each pair is (x86_64, aarch64).
MACHINES = ("x86_64", "aarch64")
AUDIT_ARCH = (0xC000003E, 0xC00000B7)
ABSENT = {
    # They reach into other processes, or deep into the kernel.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    # They make namespaces, and so privileges. The C library falls back from clone3 to clone.
    "unshare": (272, 97),
    "setns": (308, 268),
    "clone3": (435, 435),
    # They store data that outlives a process, or that no limit counts.
    "keyctl": (250, 219),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    "mq_open": (240, 180),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
}
NOT_ON_SUPERVISOR = {
    # The kernel would drop these signals anyway, but silently. Refusing them is what Docker's root does.
    "kill": (62, 129),
    "tkill": (200, 130),
    "tgkill": (234, 131),
    "prlimit64": (302, 261),
    "sched_setaffinity": (203, 122),
    "sched_setparam": (142, 118),
}
# These succeed and do nothing, like setpriority. Waiting for a CPU is off the clock, so no candidate may choose to.
SCHEDULING = {"sched_setscheduler": (144, 119), "sched_setattr": (314, 274)}
SCHED_YIELD = (24, 124)
# More for an observed candidate. They would bypass the trace, or signal the tracer by another name.
UNOBSERVABLE = {
    "seccomp": (317, 277),
    "pidfd_send_signal": (424, 424),
    "pidfd_open": (434, 434),
    "pidfd_getfd": (438, 438),
}
QUEUED_SIGNALS = {"rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240)}
FCNTL, IOCTL, PRCTL = (72, 25), (16, 29), (157, 167)
F_SETOWN, F_SETOWN_EX, PR_SET_DUMPABLE, CLONE_UNTRACED = 8, 15, 4, 0x00800000
# FIOSETOWN, SIOCSPGRP, and the two that set a file's flags.
HIDDEN_IOCTLS = (0x8901, 0x8902, 0x40086602, 0x401C5820)
# The newest call that strace 6.1 knows. Some after it change files, such as fchmodat2.
NEWEST_CALL = 450
CLONE, SETPRIORITY, SOCKET = (56, 220), (141, 140), (41, 198)
CLONE_NEWUSER, X32_CALL = 0x10000000, 0x40000000
# Unix, IPv4, IPv6 and netlink. A network namespace does not contain every other family: vsock, for one.
FAMILIES = (1, 2, 10, 16)

NUMBER, ARCH, FIRST_ARGUMENT, SECOND_ARGUMENT, THIRD_ARGUMENT = 0, 4, 16, 24, 32
EQUALS, ABOVE, HAS_BITS = 0x15, 0x25, 0x45


def load(offset: int) -> bytes:
    return struct.pack("HBBI", 0x20, 0, 0, offset)


def answer(action: int) -> bytes:
    return struct.pack("HBBI", 0x06, 0, 0, action)


def when(test: int, value: int, body: bytes) -> bytes:
    return struct.pack("HBBI", test, 0, len(body) // 8, value) + body


def unless(test: int, value: int, body: bytes) -> bytes:
    return struct.pack("HBBI", test, len(body) // 8, 0, value) + body


def compile_filter(machine: str, observers: tuple[int, ...] = ()) -> bytes:
    """Build the filter. For an observed candidate, `observers` holds the ids of the tracer and the launcher."""
    if machine not in MACHINES:
        raise SystemExit(f"the sandbox knows the system calls of {' and '.join(MACHINES)}, not of {machine}")
    column = MACHINES.index(machine)
    allow, absent, deny = answer(0x7FFF0000), answer(0x50000 | errno.ENOSYS), answer(0x50000 | errno.EPERM)
    # The negative ones are the tracer's process group, and every process.
    spared = (1, *observers, -observers[0], -1) if observers else (1,)
    first, second = load(FIRST_ARGUMENT), load(SECOND_ARGUMENT)
    ignore = answer(0x50000)
    deny_spared = b"".join(when(EQUALS, pid & 0xFFFFFFFF, deny) for pid in spared)
    not_supervisor = deny_spared + allow
    rules = {
        **dict.fromkeys(ABSENT.values(), absent),
        **dict.fromkeys(NOT_ON_SUPERVISOR.values(), first + not_supervisor),
        **dict.fromkeys(SCHEDULING.values(), first + deny_spared + ignore),
        SETPRIORITY: first + unless(EQUALS, 0, deny) + second + deny_spared + ignore,
        SCHED_YIELD: ignore,
        CLONE: first + when(HAS_BITS, CLONE_NEWUSER | CLONE_UNTRACED, deny) + allow,
        SOCKET: first + b"".join(when(EQUALS, family, allow) for family in FAMILIES) + deny,
    }
    if observers:
        owner = when(EQUALS, F_SETOWN, load(THIRD_ARGUMENT) + not_supervisor)
        rules |= {
            **dict.fromkeys(UNOBSERVABLE.values(), absent),
            **dict.fromkeys(QUEUED_SIGNALS.values(), first + not_supervisor),
            FCNTL: second + owner + when(EQUALS, F_SETOWN_EX, deny) + allow,
            IOCTL: second + b"".join(when(EQUALS, request, deny) for request in HIDDEN_IOCTLS) + allow,
            # It would blind the tracer. It seems to succeed, since programs that hold keys insist on it.
            PRCTL: first + when(EQUALS, PR_SET_DUMPABLE, ignore) + allow,
        }
    return b"".join(
        [
            load(ARCH) + unless(EQUALS, AUDIT_ARCH[column], absent),
            load(NUMBER) + when(HAS_BITS, X32_CALL, absent),
            when(ABOVE, NEWEST_CALL, absent) if observers else b"",
            *(when(EQUALS, numbers[column], rule) for numbers, rule in rules.items()),
            allow,
        ]
    )
