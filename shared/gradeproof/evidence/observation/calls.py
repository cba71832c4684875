"""Translates one traced system call on files or sockets into acts, the accesses that a policy judges."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gradeproof.evidence.observation.paths import FileTree, Processes
from gradeproof.evidence.observation.strace import (
    STRING,
    Call,
    from_hex,
    parse_annotation,
    parse_descriptor,
    parse_string,
)
from gradeproof.model.events import Act, FileOp, HiddenError, SocketOp

SOCKET_OPS: dict[str, SocketOp] = {"connect": "connect", "bind": "bind", "listen": "listen"}
SOCKET_OPS |= dict.fromkeys(("sendto", "sendmsg", "sendmmsg"), "send")
SOCKET_KIND = re.compile(r"-?\d+(?:<([A-Z]+)?)?")
ADDRESS = re.compile(r"\{sa_family=AF_(\w+)([^}]*)")
PORT = re.compile(r"htons\((\d+)\)")
LOOPBACK = ("127.0.0.1:", "[::1]:")
NAME_SERVICES = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/userdb/", "/run/systemd/resolve/")


class Signature(NamedTuple):
    op: FileOp | None
    # One letter for each argument. P: a path; N: a path whose last link is not followed; D: the descriptor that the
    # next path is relative to; O: an open descriptor; T: a link's target.
    roles: str
    kind: str | None = None


def _each(names: str, signature: Signature) -> dict[str, Signature]:
    return dict.fromkeys(names.split(), signature)


SIGNATURES = {
    **_each("open creat", Signature("read", "P")),
    **_each("openat openat2", Signature("read", "DP")),
    "mkdir": Signature("create", "N", "folder"),
    "mkdirat": Signature("create", "DN", "folder"),
    "mknod": Signature("create", "N", "node"),
    "mknodat": Signature("create", "DN", "node"),
    "symlink": Signature("create", "TN", "link"),
    "symlinkat": Signature("create", "TDN", "link"),
    "link": Signature("link", "NN"),
    "linkat": Signature("link", "DNDN"),
    **_each("unlink rmdir", Signature("delete", "N")),
    "unlinkat": Signature("delete", "DN"),
    "rename": Signature("rename", "NN"),
    **_each("renameat renameat2", Signature("rename", "DNDN")),
    "truncate": Signature("write", "P"),
    "ftruncate": Signature("write", "O"),
    **_each("chmod chown utime utimes setxattr removexattr", Signature("metadata", "P")),
    **_each("lchown lsetxattr lremovexattr", Signature("metadata", "N")),
    **_each("fchmod fchown fsetxattr fremovexattr", Signature("metadata", "O")),
    **_each("fchmodat fchownat utimensat futimesat", Signature("metadata", "DP")),
    "execve": Signature("exec", "P"),
    "execveat": Signature("exec", "DP"),
    "chdir": Signature(None, "P"),
    "fchdir": Signature(None, "O"),
}
# With these errors, the kernel never learnt which file the call meant.
NO_FILE_ERRORS = ("EFAULT", "EBADF")


@dataclass
class FileCalls:
    """Translates file calls into acts, and applies their effects to the model of the sandbox."""

    tree: FileTree
    processes: Processes

    def acts(self, call: Call) -> list[Act]:
        """Return the acts of one file call. Raises ValueError or IndexError if the call cannot be read."""
        signature = SIGNATURES[call.name]
        arguments = call.arguments.split(", ")  # Strings are in hexadecimal, so none holds a comma.
        if call.error in NO_FILE_ERRORS:
            return []
        if signature.op == "read":
            return self._open_acts(call, signature, arguments)
        if not (paths := self._paths(call, signature, arguments)):
            return []
        *source, path = paths
        if not call.error:
            self._apply(call, signature, arguments, path, *source)
        if signature.op is None:
            return []
        origin = next(iter(source), None)
        if signature.op not in ("rename", "delete"):
            origin = self.tree.aliases.get(origin or path, origin)
        act = Act(signature.op, path, call.name, call.pid, call.error, origin, signature.kind)
        return [act, act._replace(path=source[0], source=path)] if "RENAME_EXCHANGE" in arguments[-1] else [act]

    def _open_acts(self, call: Call, signature: Signature, arguments: list[str]) -> list[Act]:
        flags = "O_WRONLY|O_CREAT" if call.name == "creat" else arguments[len(signature.roles)]
        if not flags.removeprefix("{flags=").startswith("O_"):
            raise HiddenError
        # Prefer the path that the kernel reports for the new descriptor, which the candidate cannot swap.
        paths = [parse_annotation(call.opened)] if call.opened else self._paths(call, signature, arguments)
        if not paths or "O_PATH" in flags:
            return []
        (path,) = paths
        act = Act("read", path, call.name, call.pid, call.error, self.tree.aliases.get(path))
        lists = "O_DIRECTORY" in flags or "O_TMPFILE" in flags or self.tree.is_folder(path)
        acts = [] if "O_WRONLY" in flags or lists else [act]
        if "O_RDONLY" not in flags or "O_CREAT" in flags or "O_TRUNC" in flags:
            acts.append(act._replace(op="write", kind="file" if "O_CREAT" in flags else None))
        return acts

    def _paths(self, call: Call, signature: Signature, arguments: list[str]) -> list[str]:
        """Return the call's resolved paths, or none if they are hidden and the call found no file anyway."""
        try:
            return list(self._resolve(call, signature, arguments))
        except HiddenError:
            if call.error == "ENOENT":
                return []
            raise

    def _resolve(self, call: Call, signature: Signature, arguments: list[str]) -> Iterator[str]:
        process = self.processes[call.pid]
        base = process.folder[0]
        flags = ", ".join(arguments[len(signature.roles) :])
        for index, role in enumerate(signature.roles):
            word = arguments[index]
            if role in "DO":
                number, where = parse_descriptor(word)
                if number == "AT_FDCWD" and where:
                    process.folder[0] = where
                base = where or (process.folder[0] if number == "AT_FDCWD" else "")
            if role in "PNO":
                name = "" if role == "O" or word == "NULL" else parse_string(word)
                if not base and not name.startswith("/"):
                    raise HiddenError
                is_first = "N" not in signature.roles[:index]
                follow = "NOFOLLOW" not in flags if role == "P" else "AT_SYMLINK_FOLLOW" in flags and is_first
                proc_link = partial(self.processes.proc_link, call.pid)
                yield self.tree.resolve(name, base, proc_link, follow=follow) if name else base

    def _apply(self, call: Call, signature: Signature, arguments: list[str], path: str, source: str = "") -> None:
        """Update the file tree and the processes after a call that succeeded."""
        if source and source.split("/")[:2] != path.split("/")[:2]:
            raise HiddenError  # Each top folder is its own file system, so one path was resolved wrongly.
        if signature.op is None:
            self.processes[call.pid].folder[0] = path
        elif signature.kind in ("folder", "link"):
            self.tree.nodes[path] = parse_string(arguments[0]) if signature.kind == "link" else None
        elif signature.op == "delete":
            self.tree.remove(path)
        elif signature.op == "link":
            self.tree.link(source, path)
        elif signature.op == "rename":
            self.processes.move(self.tree.rename(source, path, exchange="RENAME_EXCHANGE" in arguments[-1]))


def socket_act(call: Call) -> Act | None:
    """Return the act of a socket call. A send on a connection is no act, since the connect was judged already."""
    if not (socket := SOCKET_KIND.match(call.arguments)):
        raise ValueError
    if call.error in ("EBADF", "ENOTSOCK", "EFAULT"):
        return None
    op = SOCKET_OPS[call.name]
    found = ADDRESS.search(call.arguments)
    kind = {"TCP": "tcp", "UDP": "udp", "UNIX": "unix", "NETLINK": "netlink"}.get(socket[1], "other")
    if not found and op in ("connect", "bind") and not call.error:
        raise HiddenError
    family, address = (found[1], _address(found[2])) if found else (None, "")
    if (family == "UNSPEC" and op == "connect") or (op == "send" and not found and kind in ("tcp", "unix", "netlink")):
        return None
    if "NETLINK" in (family, socket[1]) or (op == "connect" and call.error and address.startswith(NAME_SERVICES)):
        op = "lookup"
    if (op, kind) == ("connect", "udp") and call.error and address.startswith(LOOPBACK):
        op = "lookup"  # The C library tests each address of `localhost` this way, and IPv6 may be absent.
    error = None if call.error == "EINPROGRESS" else call.error
    return Act(op, address, call.name, call.pid, error, kind="other" if kind == "netlink" else kind)


def _address(fields: str) -> str:
    host = from_hex(name[1]) if (name := STRING.search(fields)) else ""
    if not (port := PORT.search(fields)):
        return f"@{host}" if "sun_path=@" in fields else host
    host = host.removeprefix("::ffff:") if "." in host else host
    return f"[{host}]:{port[1]}" if ":" in host else f"{host}:{port[1]}"
