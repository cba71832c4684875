"""Starts overlay machines: bubblewrap, on an unpacked image with a tmpfs for its changes."""

import functools
import itertools
import multiprocessing.util
import os
import platform
import runpy
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gradeproof.sandbox.bwrap import memory_file
from gradeproof.sandbox.machine import COMMAND_SECONDS, HOSTNAME, Spec, restore
from gradeproof.sandbox.overlay import init, namespace
from gradeproof.sandbox.overlay.limits import Processes
from gradeproof.sandbox.overlay.machine import DEFAULT_PATH, OverlayMachine
from gradeproof.sandbox.overlay.namespace import SYSTEM_PATH, OverlayError, child_pid, pipe
from gradeproof.sandbox.overlay.unpacking import name_of, unpacked
from gradeproof.util import paths
from gradeproof.util.text import last_lines

# Docker's defaults. Here they count only within the namespace.
CAPABILITIES = (
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "NET_RAW"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
)
SHARED_BYTES, OUTPUT_BYTES = 64 << 20, 640 << 20
ENTRY_POINT_SECONDS = 1
MOST_LAYERS = 4
# Making and removing a machine's folders costs a tenth of a small trial, so it is done for many at once.
BATCH, MOST_LEFT_BYTES, MOST_LEFT_FILES = 32, 16 << 20, 10_000
ISOLATION = [
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--as-pid-1"),
    *("--hostname", HOSTNAME, "--proc", "/proc", "--dev", "/dev"),
    *("--perms", "1777", "--size", str(SHARED_BYTES), "--tmpfs", "/dev/shm"),
    *("--perms", "0700", "--size", str(OUTPUT_BYTES), "--tmpfs", init.OUTPUTS, "--remount-ro", "/dev"),
    *("--new-session", "--clearenv", "--setenv", "PATH", f"{SYSTEM_PATH}:{DEFAULT_PATH}", "--chdir", "/"),
    *("--cap-drop", "ALL", *(word for name in CAPABILITIES for word in ("--cap-add", f"CAP_{name}"))),
]


class Runner:
    """Starts the overlay machines of one process, and keeps their saved states as layers."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self.space = self._stack.enter_context(namespace.opened())
        self._layers: dict[Path, str] = {}
        self._names = (f"/scratch/{number}" for number in itertools.count())
        self._unused: list[str] = []
        self._finished: list[str] = []
        multiprocessing.util.Finalize(None, self._stack.close, exitpriority=0)  # A forked worker skips `atexit`.

    @contextmanager
    def open(self, spec: Spec) -> Iterator[OverlayMachine]:
        with unpacked(spec.image, spec.bases) as config:
            layers = [self._layer(spec, config, state) for state in (spec.state, spec.software) if state]
            with self._folder() as own, self._started(spec, config, [own, *layers]) as machine:
                if spec.workdir:
                    machine.execute(["mkdir", "-p", spec.workdir], timeout=COMMAND_SECONDS, user="0", workdir="/")
                # Docker would pass the entry point a command that waits. What it starts outlives this one too.
                if entry_point := config.get("Entrypoint"):
                    done = machine.execute([*entry_point, "sh", "-c", ":"], timeout=ENTRY_POINT_SECONDS)
                    if done.status:
                        raise OverlayError(f"the image's entry point failed: {last_lines(done.said, 2)}")
                yield machine

    def _new_folder(self) -> str:
        if not self._unused:
            self._unused = list(itertools.islice(self._names, BATCH))
            parts = (f"{folder}{part}" for folder in self._unused for part in ("", "/upper", "/work"))
            self.space.run(["mkdir", "-m", "755", *parts])
        return self._unused.pop()

    @contextmanager
    def _folder(self) -> Iterator[str]:
        """Yield a folder for a machine's changes. It is removed soon afterwards, and at once if they are large."""
        folder = self._new_folder()
        try:
            yield folder
        finally:
            self._finished.append(folder)
            with suppress(OSError, OverlayError):  # The namespace may be gone, and its folders with it.
                self._remove_finished()

    def _remove_finished(self) -> None:
        disk = os.statvfs(self.space.path("/scratch"))
        is_large = (disk.f_blocks - disk.f_bfree) * disk.f_frsize > MOST_LEFT_BYTES
        if is_large or disk.f_files - disk.f_ffree > MOST_LEFT_FILES or len(self._finished) >= BATCH:
            self.space.run(["rm", "-rf", *self._finished])
            self._finished = []

    def _layer(self, spec: Spec, config: Mapping[str, Any], state: Path) -> str:
        """Return the folder of a machine to which a saved state was applied. Its changes are a layer for others."""
        if state not in self._layers:
            if len(self._layers) >= MOST_LAYERS:
                self.space.run(["rm", "-rf", self._layers.pop(next(iter(self._layers)))])
            with self._started(
                replace(spec, state=None, software=None), config, [folder := self._new_folder()]
            ) as machine:
                restore(machine, state)
            self._layers[state] = folder
        self._layers[state] = self._layers.pop(state)  # The one that was used longest ago goes first.
        return self._layers[state]

    @contextmanager
    def _started(self, spec: Spec, config: Mapping[str, Any], folders: Sequence[str]) -> Iterator[OverlayMachine]:
        own, *layers = folders
        lower = [f"/images/{name_of(spec.image)}/root", *(f"{layer}/upper" for layer in reversed(layers))]
        with ExitStack() as stack:
            with ExitStack() as theirs:
                stdin, (info, info_end) = pipe(stack, stack), pipe(stack, theirs)
                rules, errors = theirs.enter_context(memory_file(_filter())), stack.enter_context(memory_file(b""))
                command = [
                    _bubblewrap(),
                    *(word for folder in lower for word in ("--overlay-src", folder)),
                    *("--overlay", f"{own}/upper", f"{own}/work", "/", *ISOLATION),
                    *("--seccomp", str(rules.fileno()), "--info-fd", str(info_end.fileno()), "bash", "-c", init.LOOP),
                ]
                passed = [each.fileno() for each in (stdin[0], info_end, rules)]
                process = self.space.start(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, pass_fds=passed
                )
            assert process.stdin and process.stdout
            stack.callback(_wait_for, process)
            reports = open(process.stdout.fileno(), "rb", 0, closefd=False)  # noqa: SIM115
            with suppress(BrokenPipeError):
                process.stdin.write(init.request(f"{init.FUNCTIONS}exec 2> /dev/null; echo"))
                process.stdin.flush()
            if not (pid := child_pid(info)) or reports.read(1) != b"\n":
                process.wait()
                errors.seek(0)
                raise OverlayError(
                    f"the overlay did not start: {last_lines(errors.read().decode(errors='replace'), 2)}"
                )
            root = self.space.path(f"/proc/{pid}/root")
            proc, outputs = (_open_folder(f"{root}{path}", stack) for path in ("/proc", init.OUTPUTS))
            processes = Processes(proc, spec.memory_mb, self.space.path("/scratch"))
            stack.callback(processes.signal_init, signal.SIGKILL)
            os.set_blocking(stdin[1].fileno(), False)
            yield OverlayMachine(config, spec, self.space, folders, processes, process.stdin, reports, stdin, outputs)


def _wait_for(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:  # Leaving this closes its pipes, and waits.
        pass


def _open_folder(path: str, stack: ExitStack) -> int:
    descriptor = os.open(path, os.O_DIRECTORY)
    stack.callback(os.close, descriptor)
    return descriptor


@functools.cache
def _bubblewrap() -> str:
    return namespace.program("bwrap")


@functools.cache
def _filter() -> bytes:
    """Return the seccomp filter of the other sandboxes. The file is bundled as data, so it cannot be imported."""
    return bytes(
        runpy.run_path(str(paths.bundled("observer") / "supervisor/seccomp.py"))["compile_filter"](platform.machine())
    )


_runners: dict[tuple[int, Path], Runner] = {}  # by process and cache folder, as a forked worker needs its own


def open_overlay(spec: Spec) -> AbstractContextManager[OverlayMachine]:
    """Start a machine. Raise OverlayError if that takes something that only Docker has."""
    key = (os.getpid(), paths.cache())
    if key not in _runners or not _runners[key].space.is_alive:
        _runners[key] = Runner()
    return _runners[key].open(spec)
