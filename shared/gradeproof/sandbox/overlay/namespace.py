"""Holds the user namespace in which images are unpacked and overlay machines run.

Its root is an unprivileged user of the host. It sees the host's programs, the unpacked images at /images, and a
size-limited tmpfs at /scratch. Its process 1 exits when this process does, and the kernel then removes all the rest.
"""

import functools
import getpass
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from gradeproof.sandbox import bwrap
from gradeproof.util import paths
from gradeproof.util.errors import HarnessError
from gradeproof.util.text import last_lines

IDS = 65_536
# When root runs gradeproof, the namespace's users are the host's from here on. No distribution assigns this range.
FIRST_ID = 1_879_048_192
SCRATCH_BYTES = 2 << 30
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class OverlayError(HarnessError):
    """The overlay runner cannot run something that Docker may."""


class Ids(NamedTuple):
    """The host's user ids, or group ids, behind the namespace's."""

    root: int
    first_other: int | None  # None: the namespace has only root

    @property
    def ranges(self) -> list[int]:
        return [0, self.root, 1, *([] if self.first_other is None else [1, self.first_other, IDS - 1])]


@functools.cache
def host_ids() -> tuple[Ids, Ids]:
    """Return the user ids and the group ids. An ordinary user has many only with subordinate ids and `newuidmap`."""
    if os.geteuid() == 0:
        return Ids(FIRST_ID, FIRST_ID + 1), Ids(FIRST_ID, FIRST_ID + 1)
    users, groups = _subordinate("/etc/subuid"), _subordinate("/etc/subgid")
    if not (users and groups and shutil.which("newuidmap") and shutil.which("newgidmap")):
        users = groups = None
    return Ids(os.geteuid(), users), Ids(os.getegid(), groups)


def has_users() -> bool:
    return host_ids()[0].first_other is not None


def _subordinate(path: str) -> int | None:
    with suppress(OSError, KeyError, ValueError):
        for line in Path(path).read_text().split():
            owner, first, count = line.split(":")
            if owner in (getpass.getuser(), str(os.geteuid())) and int(count) >= IDS - 1:
                return int(first)
    return None


def images_folder() -> Path:
    """Return the folder of unpacked images. Only the namespace's root may enter, since they hold set-id programs."""
    if not (folder := paths.made_cache() / "overlay").is_dir():
        folder.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() == 0 and folder.stat().st_uid != FIRST_ID:
        os.chown(folder, FIRST_ID, FIRST_ID)
    return folder


def program(name: str) -> str:
    if not (path := shutil.which(name)):
        raise OverlayError(f"{name} is not installed")
    return os.path.realpath(path)


class Namespace:
    def __init__(self, process: "subprocess.Popen[bytes]", pid: int) -> None:
        self._process = process
        self._pid = pid
        self._enter = [program("nsenter"), "--target", str(pid), "--user", "--mount", "--pid"]
        if not has_users():
            self._enter.append("--preserve-credentials")

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def path(self, inside: str) -> str:
        """Return how this process reaches a path of the namespace."""
        return f"/proc/{self._pid}/root{inside}"

    def start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        """Start one of the host's programs as the namespace's root. `options` are those of Popen."""
        if not self.is_alive:
            raise OverlayError("the overlay runner's namespace was ended")
        variables = {"PATH": f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}"}
        return subprocess.Popen([*self._enter, *command], env=variables, cwd="/", start_new_session=True, **options)

    def run(self, command: Sequence[str], given: IO[bytes] | None = None) -> bytes:
        """Run one of the host's programs as the namespace's root, and return its output."""
        process = self.start(command, stdin=given or subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        if process.returncode:
            raise OverlayError(last_lines(errors.decode(errors="replace"), 2) or f"{command[0]} failed")
        return output


@contextmanager
def opened(*, writable: bool = False, discard: str = "") -> Iterator[Namespace]:
    """Make a namespace. However it ends, it first removes `discard`, a path within it."""
    users, groups = host_ids()
    as_user = {"user": users.root, "group": groups.root, "extra_groups": []} if os.geteuid() == 0 else {}
    command = [
        *(program("bwrap"), "--unshare-user", "--unshare-pid", "--unshare-ipc", "--as-pid-1", "--cap-add", "ALL"),
        *("--uid", "0", "--gid", "0", *_host_mounts(), "--proc", "/proc", "--dev", "/dev", "--dir", "/tmp"),
        *("--bind" if writable else "--ro-bind", str(images_folder().resolve()), "/images"),
        *("--size", str(SCRATCH_BYTES), "--tmpfs", "/scratch"),
    ]
    waiting = ["sh", "-c", 'echo; read -r _; kill -9 -1; wait; [ -z "$0" ] || rm -rf "$0" || rm -rf "$0"', discard]
    with ExitStack() as stack:
        with ExitStack() as theirs:
            info, info_end = pipe(stack, theirs)
            mapped_end, mapped = pipe(theirs, stack)
            command += ["--info-fd", str(info_end.fileno())]
            if has_users():
                command += ["--userns-block-fd", str(mapped_end.fileno())]
            process = subprocess.Popen(
                [*command, *waiting],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[info_end.fileno(), mapped_end.fileno()],
                env={"PATH": SYSTEM_PATH},
                cwd="/",
                start_new_session=True,
                **as_user,  # type: ignore[call-overload]
            )
        stack.callback(_end, process)
        stack.callback(mapped.close)
        if (pid := child_pid(info)) and has_users():
            _map_ids(pid)
            mapped.write(b"1")
        if (said := process.stdout.readline()) != b"\n" or not pid:
            raise OverlayError(f"bubblewrap cannot make its namespace ({said.decode(errors='replace').strip()})")
        yield Namespace(process, pid)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.communicate(b"\n")  # A line, and not just the end of input, since a forked process may hold the pipe too.


def pipe(reader: ExitStack, writer: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    """Make a pipe, each of whose ends is closed with its own stack."""
    source, sink = os.pipe()
    return reader.enter_context(open(source, "rb", 0)), writer.enter_context(open(sink, "wb", 0))


def child_pid(info: IO[bytes]) -> int | None:
    """Read the id of a sandbox's first process from bubblewrap's --info-fd. Return None if it did not start."""
    document = b""
    while b"}" not in document and (chunk := info.read(4096)):
        document += chunk
    return int(json.loads(document)["child-pid"]) if document else None


def _map_ids(pid: int) -> None:
    for kind, ids in zip(("uid", "gid"), host_ids(), strict=True):
        if os.geteuid() == 0:
            try:
                Path(f"/proc/{pid}/{kind}_map").write_text(f"0 {ids.root} {IDS}\n")
            except OSError as error:
                raise OverlayError(f"user ids cannot be mapped here ({error.strerror})") from None
        elif (
            done := subprocess.run([f"new{kind}map", str(pid), *map(str, ids.ranges)], capture_output=True)
        ).returncode:
            raise OverlayError(done.stderr.decode(errors="replace").strip())


def _host_mounts() -> list[str]:
    """Return bubblewrap's arguments for the host's programs. They are few, since each machine copies the mounts."""
    mounts = []
    prefix = Path(program("bwrap")).parent.parent  # It may come from conda, with libraries of its own.
    for path in map(Path, dict.fromkeys([*bwrap.HOST_FOLDERS, *([] if prefix == Path("/") else [str(prefix)])])):
        if path.is_symlink():
            mounts += ["--symlink", os.readlink(path), str(path)]
        elif path.exists():
            mounts += ["--ro-bind", str(path), str(path)]
    return mounts


@functools.cache
def unavailable() -> str | None:
    """Return why the overlay runner cannot be used on this machine, or None if it works."""
    if sys.platform != "linux" or not shutil.which("bwrap"):
        return bwrap.unavailable()
    try:
        if closed := bwrap.out_of_reach(paths.made_cache()):
            return f"the overlay's root may not enter {closed}; set GRADEPROOF_CACHE to another folder"
        with opened() as namespace:
            namespace.run(["sh", "-c", paths.shell_source("machine/overlay_test.sh"), program("bwrap")])
    except (OverlayError, OSError) as error:
        if "Unknown option" in str(error):
            return "bubblewrap is older than 0.11, and has no overlays; upgrade it"
        return bwrap.unavailable() or f"overlays need Linux 6.6 and user namespaces, and a test failed: {error}"
    return None
