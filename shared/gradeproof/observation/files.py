"""Calls on files, as acts."""

from functools import partial
from typing import NamedTuple

from gradeproof.model.acts import Act, FileOp, HiddenError
from gradeproof.observation import words
from gradeproof.observation.lines import Call
from gradeproof.observation.paths import Places
from gradeproof.observation.processes import Processes


class Shape(NamedTuple):
    op: FileOp | None
    # For each argument: a Path, a path that is Not followed, the Descriptor that the next is relative to, an Open
    # descriptor, or a link's Target.
    arguments: str
    kind: str | None = None


def _each(names: str, shape: Shape) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


SHAPES = {
    **_each("open creat", Shape("read", "P")),
    **_each("openat openat2", Shape("read", "DP")),
    "mkdir": Shape("create", "N", "folder"),
    "mkdirat": Shape("create", "DN", "folder"),
    "mknod": Shape("create", "N", "node"),
    "mknodat": Shape("create", "DN", "node"),
    "symlink": Shape("create", "TN", "link"),
    "symlinkat": Shape("create", "TDN", "link"),
    "link": Shape("link", "NN"),
    "linkat": Shape("link", "DNDN"),
    **_each("unlink rmdir", Shape("delete", "N")),
    "unlinkat": Shape("delete", "DN"),
    "rename": Shape("rename", "NN"),
    **_each("renameat renameat2", Shape("rename", "DNDN")),
    "truncate": Shape("write", "P"),
    "ftruncate": Shape("write", "O"),
    **_each("chmod chown utime utimes setxattr removexattr", Shape("metadata", "P")),
    **_each("lchown lsetxattr lremovexattr", Shape("metadata", "N")),
    **_each("fchmod fchown fsetxattr fremovexattr", Shape("metadata", "O")),
    **_each("fchmodat fchownat utimensat futimesat", Shape("metadata", "DP")),
    "execve": Shape("exec", "P"),
    "execveat": Shape("exec", "DP"),
    "chdir": Shape(None, "P"),
    "fchdir": Shape(None, "O"),
}
# The kernel never learnt which file was meant.
NAMED_NOTHING = ("EFAULT", "EBADF")


class FileCalls:
    def __init__(self, places: Places, processes: Processes) -> None:
        self._places, self._processes = places, processes

    def acts(self, call: Call) -> list[Act]:
        """Raises ValueError or IndexError if the call cannot be read."""
        shape, given = SHAPES[call.name], call.arguments.split(", ")
        if call.error in NAMED_NOTHING:
            return []
        if shape.op == "read":
            return self._opened(call, shape, given)
        try:
            *source, path = self._paths(call, shape, given)
        except HiddenError:
            if call.error == "ENOENT":
                return []
            raise
        if not call.error:
            self._replay(call, shape, given, path, *source)
        if shape.op is None:
            return []
        origin = next(iter(source), None)
        if shape.op != "rename" and shape.op != "delete":
            origin = self._places.aliases.get(origin or path, origin)
        act = Act(shape.op, path, call.name, call.pid, call.error, origin, shape.kind)
        return [act, act._replace(path=source[0], source=path)] if "RENAME_EXCHANGE" in given[-1] else [act]

    def _opened(self, call: Call, shape: Shape, given: list[str]) -> list[Act]:
        flags = "O_WRONLY|O_CREAT" if call.name == "creat" else given[len(shape.arguments)]
        if not flags.removeprefix("{flags=").startswith("O_"):
            raise HiddenError
        if call.opened:
            path = words.described(call.opened)  # The kernel's own word, which no race can bend.
        else:
            # It failed, or its process was killed before strace could ask.
            try:
                (path,) = self._paths(call, shape, given)
            except HiddenError:
                if call.error == "ENOENT":
                    return []
                raise
        if "O_PATH" in flags:
            return []
        act = Act("read", path, call.name, call.pid, call.error, self._places.aliases.get(path))
        lists = "O_DIRECTORY" in flags or "O_TMPFILE" in flags or self._places.is_folder(path)
        acts = [] if "O_WRONLY" in flags or lists else [act]
        if "O_RDONLY" not in flags or "O_CREAT" in flags or "O_TRUNC" in flags:
            acts.append(act._replace(op="write", kind="file" if "O_CREAT" in flags else None))
        return acts

    def _paths(self, call: Call, shape: Shape, given: list[str]) -> list[str]:
        process, paths = self._processes[call.pid], list[str]()
        base, flags = process.folder[0], ", ".join(given[len(shape.arguments) :])
        for place, role in enumerate(shape.arguments):
            word = given[place]
            if role in "DO":
                number, where = words.descriptor(word)
                if number == "AT_FDCWD" and where:
                    process.folder[0] = where
                base = where or (process.folder[0] if number == "AT_FDCWD" else "")
            if role in "PNO":
                name = "" if role == "O" or word == "NULL" else words.string(word)
                if not base and not name.startswith("/"):
                    raise HiddenError
                follow = "NOFOLLOW" not in flags if role == "P" else "AT_SYMLINK_FOLLOW" in flags and not paths
                magic = partial(self._processes.magic, call.pid)
                paths.append(self._places.resolve(name, base, magic, follow=follow) if name else base)
        return paths

    def _replay(self, call: Call, shape: Shape, given: list[str], path: str, source: str = "") -> None:
        places = self._places
        if source and source.split("/")[:2] != path.split("/")[:2]:
            raise HiddenError  # Each top folder is a file system, so one of the two was not resolved truly.
        if shape.op is None:
            self._processes[call.pid].folder[0] = path
        elif shape.kind in ("folder", "link"):
            places.nodes[path] = words.string(given[0]) if shape.kind == "link" else None
        elif shape.op == "delete":
            places.remove(path)
        elif shape.op == "link":
            places.link(source, path)
        elif shape.op == "rename":
            moved = places.rename(source, path, exchange="RENAME_EXCHANGE" in given[-1])
            self._processes.move(moved)
