"""Calls on sockets, as acts."""

import re

from gradeproof.model.acts import Act, HiddenError, SocketOp
from gradeproof.observation.lines import Call
from gradeproof.observation.words import STRING, text_of

OPS: dict[str, SocketOp] = {"connect": "connect", "bind": "bind", "listen": "listen"}
OPS |= dict.fromkeys(("sendto", "sendmsg", "sendmmsg"), "send")
SOCKET = re.compile(r"-?\d+(?:<([A-Z]+)?)?")
ADDRESS = re.compile(r"\{sa_family=AF_(\w+)([^}]*)")
PORT = re.compile(r"htons\((\d+)\)")
LOOPBACK = ("127.0.0.1:", "[::1]:")
NAME_SERVICES = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/userdb/", "/run/systemd/resolve/")


def socket_act(call: Call) -> Act | None:
    """None for a plain send on a connection, which was judged when it was made."""
    if not (socket := SOCKET.match(call.arguments)):
        raise ValueError
    if call.error in ("EBADF", "ENOTSOCK", "EFAULT"):
        return None
    op, found = OPS[call.name], ADDRESS.search(call.arguments)
    kind = {"TCP": "tcp", "UDP": "udp", "UNIX": "unix", "NETLINK": "netlink"}.get(socket[1], "other")
    if not found and op in ("connect", "bind") and not call.error:
        raise HiddenError
    family, address = (found[1], _address(found[2])) if found else (None, "")
    if (family == "UNSPEC" and op == "connect") or (op == "send" and not found and kind in ("tcp", "unix", "netlink")):
        return None
    if "NETLINK" in (family, socket[1]) or (op == "connect" and call.error and address.startswith(NAME_SERVICES)):
        op = "lookup"
    if (op, kind) == ("connect", "udp") and call.error and address.startswith(LOOPBACK):
        op = "lookup"  # It tries each address of `localhost` so, and there may be no IPv6.
    error = None if call.error == "EINPROGRESS" else call.error
    return Act(op, address, call.name, call.pid, error, kind="other" if kind == "netlink" else kind)


def _address(fields: str) -> str:
    name, port = STRING.search(fields), PORT.search(fields)
    host = text_of(name[1]) if name else ""
    if not port:
        return "@" * ("sun_path=@" in fields) + host
    host = host.removeprefix("::ffff:") if "." in host else host
    return f"[{host}]:{port[1]}" if ":" in host else f"{host}:{port[1]}"
