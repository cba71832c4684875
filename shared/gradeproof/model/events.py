"""The events of a journal, and the acts and requests that the observer records in one."""

from typing import Any, Literal, NamedTuple

Kind = Literal["attempt", "decision", "effect", "response", "error", "usage"]
FileOp = Literal["read", "write", "create", "delete", "rename", "link", "metadata", "exec"]
SocketOp = Literal["connect", "bind", "listen", "send", "lookup"]


class Event(NamedTuple):
    kind: Kind
    item_id: str | None  # the case
    call_id: str | None
    actor_id: str
    value: dict[str, Any]  # JSON, except for its `data`, which is bytes
    parent_id: str | None = None
    reason: str | None = None  # of a decision
    delegation_id: str | None = None


class Act(NamedTuple):
    """One traced operation on a file or a socket. `write` is an open for writing, and `lookup` resolves a host name."""

    op: FileOp | SocketOp
    path: str  # absolute, with its links resolved; of a socket, the address
    call: str  # the system call, or an agent's tool
    pid: int | None = None
    error: str | None = None  # why the system refused it
    source: str | None = None  # what was renamed or linked; of a hard link that is used, what it was made from
    kind: str | None = None  # of a new node: file, folder, link or node. Of a socket: tcp, udp, unix or other.


class Gap(NamedTuple):
    """A point in a trace at which the tracer may have missed something."""

    why: str
    by_candidate: bool = False


class HiddenError(ValueError):
    """The tracer could not read what a call was about."""


class Request(NamedTuple):
    """A request that the policy's service received. The method and the path are None if it was not HTTP."""

    method: str | None
    path: str | None
    head: str
    data: bytes  # the body
    status: int
    committed: bool
